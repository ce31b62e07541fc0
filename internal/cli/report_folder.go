package cli

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// saveEvidence fills a folder that is new or empty, or that holds nothing but an
// earlier report on the same mandate, which the ledger can give again.
func saveEvidence(ctx context.Context, op *client.Operator, id string, entry int64, dir string) error {
	if dir == "" {
		return errors.New("--out cannot be empty")
	}
	if namedZip(dir) {
		return fmt.Errorf("--out makes a folder, and %s would pass for an archive; name a folder, and zip that", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	earlier, err := earlierReport(dir, id)
	if err != nil {
		return err
	}
	body, err := op.Evidence(ctx, id, entry)
	if err != nil {
		return err
	}
	defer body.Close()
	draft, err := os.CreateTemp(dir, ".download-*")
	if err != nil {
		return err
	}
	defer func() { _, _ = draft.Close(), os.Remove(draft.Name()) }()
	size, err := io.Copy(draft, body)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(draft, size)
	if err != nil {
		return err
	}
	for _, name := range earlier { // only now that the new one is whole
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.CopyFS(dir, archive) // which writes nothing outside dir
}

// earlierReport returns the files to be replaced.
func earlierReport(dir, id string) (files []string, err error) {
	signed, _ := gateway.ReadFile("manifest", filepath.Join(dir, evidence.ManifestFile)) // without one, every file is a stranger
	text, _, _ := strings.Cut(string(signed), "\n\n")
	manifest, _ := evidence.ParseManifest(text + "\n")
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || evidence.Litter(path.Base(name)) {
			return err
		}
		if _, listed := manifest.Files[name]; string(manifest.Mandate) != id || !listed && name != evidence.ManifestFile {
			return fmt.Errorf("%s holds %s, which is no part of a report on %s; name a new or empty folder", dir, name, id)
		}
		if name != evidence.ManifestFile {
			if sum, err := hashFile(filepath.Join(dir, name), file); err != nil || sum != manifest.Files[name] {
				return cmp.Or(err, fmt.Errorf("%s in %s was changed after it was saved, and would be lost; move it out, or name a new folder", name, dir))
			}
		}
		files = append(files, name)
		return nil
	})
	return files, err
}

func hashFile(name string, entry fs.DirEntry) (sum [sha256.Size]byte, _ error) {
	if !entry.Type().IsRegular() { // a pipe might never end
		return sum, fmt.Errorf("%s is not a plain file; move it out, or name a new folder", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return sum, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return [sha256.Size]byte(hash.Sum(nil)), errors.Join(err, file.Close())
}
