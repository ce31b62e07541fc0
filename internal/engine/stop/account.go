package stop

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// ErrNoReport means that no stop of the mandate made the report that was asked for.
var ErrNoReport = errors.New("no such report")

// account is a report that the ledger has the makings of. Nothing else is kept
// of one, so any process can give it, and an erased note leaves no copy.
type account struct {
	*Stopper
	id     mandate.ID
	entry  int64
	grants []int64
	head   head
}

// find takes the entry zero for the latest report.
func (s *Stopper) find(ctx context.Context, id mandate.ID, entry int64) (a account, err error) {
	a = account{Stopper: s, id: id, entry: entry}
	if a.grants, err = s.Store.Grants(ctx, id); err == nil && entry == 0 {
		a.entry, err = s.Store.LastReport(ctx, id)
	}
	if err != nil {
		return a, err
	}
	if a.entry == 0 {
		return a, fmt.Errorf("%w: `proviso stop %s` makes one", ErrNoReport, id)
	}
	found, err := s.Store.Entries(ctx, a.entry, 1)
	if err != nil {
		return a, err
	}
	if len(found) == 0 || found[0].Index != a.entry || found[0].Kind != ledger.Report || found[0].Mandate != id {
		return a, fmt.Errorf("%w: ledger entry %d is not a report on %s", ErrNoReport, a.entry, id)
	}
	a.head, err = s.head(ctx)
	return a, err
}

// fold makes the report, and writes the ledger's part of the evidence as it goes.
// That reaches the present checkpoint, so it needs only the present key.
func (a account) fold(ctx context.Context, w io.Writer) (*report.Report, map[string][]byte, error) {
	f := report.NewFold(a.head.Checkpoint, a.id, a.entry)
	var text []byte
	l := lines{a.Stopper, ctx, func(entry []byte) bool {
		if !bytes.Contains(entry, []byte(`"by":`)) && !bytes.Contains(entry, []byte(`"`+ledger.Scans+`":`)) { // spares reading most entries twice
			return false
		}
		e, err := ledger.Decode(entry)
		return err == nil && f.Quotes(&e)
	}, func(line evidence.Line) error {
		text = line.Append(text[:0])
		_, err := w.Write(text)
		return errors.Join(err, f.Add(line))
	}}

	_, err := w.Write(evidence.Header(a.head.signed))
	var next int64
	for i, grant := range a.grants {
		end := grant + 1
		if i == len(a.grants)-1 {
			end = a.entry + 1
		}
		if err == nil {
			err = l.skip(next, grant)
		}
		if next = end; err == nil {
			err = l.entries(grant, end)
		}
	}
	if err == nil {
		err = l.skip(next, a.head.Size)
	}
	if err != nil {
		return nil, nil, damaged(err)
	}
	r, files, err := f.Finish()
	return r, files, damaged(err)
}

func damaged(err error) error {
	if _, flawed := errors.AsType[*ledger.FlawError](err); flawed {
		return fmt.Errorf("the ledger cannot be trusted, and `proviso ledger verify` says more: %w", err)
	}
	return err
}

// Report returns, as JSON, the report that has an entry, or with zero the latest.
func (s *Stopper) Report(ctx context.Context, id mandate.ID, entry int64) ([]byte, error) {
	a, err := s.find(ctx, id, entry)
	if err != nil {
		return nil, err
	}
	_, files, err := a.fold(ctx, io.Discard)
	return files[evidence.ReportFile], err
}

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
