package stop

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// Evidence returns what writes that report's files, as a ZIP archive. The
// manifest comes last, and is signed only if the ledger proved sound.
func (s *Stopper) Evidence(ctx context.Context, id mandate.ID, entry int64) (write func(io.Writer) error, err error) {
	a, err := s.find(ctx, id, entry)
	return func(w io.Writer) error { return a.archive(ctx, zip.NewWriter(w)) }, err
}

func (a account) archive(ctx context.Context, archive *zip.Writer) error {
	manifest := evidence.Manifest{Mandate: a.id, Entry: a.entry, Files: map[string][sha256.Size]byte{}}
	add := func(name string, write func(io.Writer) error) error {
		w, err := archive.Create(name)
		if err != nil {
			return err
		}
		hash := sha256.New()
		err = write(io.MultiWriter(w, hash))
		manifest.Files[name] = [sha256.Size]byte(hash.Sum(nil))
		return err
	}
	addBytes := func(name string, data []byte) error {
		return add(name, func(w io.Writer) error { _, err := w.Write(data); return err })
	}

	var r *report.Report
	var files map[string][]byte
	if err := add(evidence.LedgerFile, func(w io.Writer) (err error) { r, files, err = a.fold(ctx, w); return err }); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addBytes(name, files[name]); err != nil {
			return err
		}
	}
	if err := add(evidence.PageFile, func(w io.Writer) error { return writePage(w, r) }); err != nil {
		return err
	}
	signed, err := a.head.key.SignText(manifest.Text())
	if err == nil {
		err = addBytes(evidence.ManifestFile, signed)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}
