package evidence

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// The files of a report. The answers of sources lie beside them.
const (
	ManifestFile = "manifest.txt"
	LedgerFile   = "ledger.jsonl"
	ReportFile   = "report.json"
	PageFile     = "report.html"
	BundleFile   = "bundle.json"
)

// MaxManifest is the most bytes in a manifest.
const MaxManifest = 1 << 20

// A key's name has no space, so no manifest can pass for a checkpoint.
const (
	manifestFormat  = "proviso stop report "
	manifestVersion = 1
	manifestHead    = manifestFormat + "%d\nmandate %s\nentry %d\n"
)

// Manifest binds the files of one report.
type Manifest struct {
	Mandate mandate.ID
	Entry   int64 // the report's own, in the ledger
	Files   map[string][sha256.Size]byte
}

// Text is what is signed. Its lines of files are those that sha256sum reads.
func (m Manifest) Text() string {
	text := fmt.Appendf(nil, manifestHead, manifestVersion, m.Mandate, m.Entry)
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		text = fmt.Appendf(text, "%x  %s\n", m.Files[name], name)
	}
	return string(text)
}

// ParseManifest reads the one spelling that [Manifest.Text] gives. It checks no signature.
func ParseManifest(text string) (Manifest, error) {
	m := Manifest{Files: map[string][sha256.Size]byte{}}
	var version int
	_, _ = fmt.Sscanf(text, manifestHead, &version, &m.Mandate, &m.Entry) // what is misread is not spelt back
	if version > manifestVersion {
		return Manifest{}, ErrNewer
	}
	for line := range strings.Lines(text) {
		sum, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		if hash, _ := hex.DecodeString(sum); len(hash) == sha256.Size && fs.ValidPath(name) {
			m.Files[name] = [sha256.Size]byte(hash)
		}
	}
	if m.Text() != text {
		return Manifest{}, Flaw("%s is not the manifest of a stop report", ManifestFile)
	}
	return m, nil
}

// OpenManifest returns a manifest, and which of the keys signed it.
func OpenManifest(signed []byte, keys ...ledger.PublicKey) (Manifest, ledger.PublicKey, error) {
	text, signer, err := ledger.OpenExact("manifest", signed, keys...)
	if err != nil {
		return Manifest{}, signer, untrusted(ManifestFile, signed, keys, err)
	}
	m, err := ParseManifest(text)
	return m, signer, err
}

func untrusted(what string, signed []byte, keys []ledger.PublicKey, why error) error {
	if slices.ContainsFunc(keys, func(k ledger.PublicKey) bool { return bytes.Contains(signed, []byte("— "+k.Name()+" ")) }) {
		return Flaw("%s cannot be trusted: %v", what, why)
	}
	return Flaw("%s cannot be trusted: %v; if the key has been rotated, `proviso ledger key --all` prints the older ones too", what, why)
}

// Litter reports whether a file is one that a desktop leaves in folders.
func Litter(name string) bool {
	return name == ".DS_Store" || name == "Thumbs.db" || name == "desktop.ini" || strings.HasPrefix(name, "._")
}
