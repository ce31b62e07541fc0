package stop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/engine/export"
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
	l := export.Lines{Store: a.Store, WithPayloads: func(entry []byte) bool {
		if !bytes.Contains(entry, []byte(`"by":`)) && !bytes.Contains(entry, []byte(`"`+ledger.Scans+`":`)) { // spares reading most entries twice
			return false
		}
		e, err := ledger.Decode(entry)
		return err == nil && f.Quotes(&e)
	}, Visit: func(line evidence.Line) error {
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
			err = l.Skip(ctx, next, grant)
		}
		if next = end; err == nil {
			err = l.Entries(ctx, grant, end)
		}
	}
	if err == nil {
		err = l.Skip(ctx, next, a.head.Size)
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

// head is the ledger as it stands, with the key that signed it.
type head struct {
	ledger.Checkpoint
	signed []byte
	key    *ledger.Key
}

func (s *Stopper) head(ctx context.Context) (h head, err error) {
	if h.key, h.signed, err = s.Store.Key(ctx); err != nil {
		return h, err
	}
	if len(h.signed) == 0 {
		return h, errors.New("the ledger is empty")
	}
	h.Checkpoint, err = h.key.Open(h.signed)
	return h, err
}
