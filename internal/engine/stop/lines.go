package stop

import (
	"bufio"
	"context"
	"errors"
	"io"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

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

// Export returns what writes the whole ledger, up to its present checkpoint. It
// needs no private key and judges nothing, so a damaged ledger can be handed over too.
func (s *Stopper) Export(ctx context.Context, payloads bool) (write func(io.Writer) error, err error) {
	signed, err := s.Store.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	size, ok := ledger.ClaimedSize(signed)
	if !ok {
		return nil, errors.New("the ledger is empty, so there is nothing to export")
	}
	return func(to io.Writer) error {
		w := bufio.NewWriterSize(to, 64<<10)
		_, _ = w.Write(evidence.Header(signed)) // Flush reports it
		return errors.Join(s.linesTo(ctx, w, payloads).entries(0, size), w.Flush())
	}, nil
}

func (s *Stopper) linesTo(ctx context.Context, w *bufio.Writer, payloads bool) lines {
	return lines{s, ctx, func([]byte) bool { return payloads }, func(line evidence.Line) error {
		_, err := w.Write(line.Append(w.AvailableBuffer()))
		return err
	}}
}

// lines reads stretches of the ledger as the lines of an export.
type lines struct {
	*Stopper
	ctx          context.Context
	withPayloads func(entry []byte) bool
	visit        func(evidence.Line) error
}

func (l lines) entries(from, to int64) error {
	for from < to {
		rows, err := l.rows(from, min(to-from, 1000))
		if err != nil {
			return err
		}
		for _, row := range rows {
			line := evidence.Line{Entry: row.Entry}
			if l.withPayloads(row.Entry) {
				if line.Payloads, err = l.Store.SaltedPayloads(l.ctx, row.Index); err != nil {
					return err
				}
			}
			if err := l.visit(line); err != nil {
				return err
			}
			from = row.Index + 1
		}
	}
	return nil
}

// skip gives the fewest hashes that stand for a stretch. Each is stored with
// the last entry that it covers.
func (l lines) skip(from, to int64) error {
	for from < to {
		level := evidence.Level(from, to)
		from += 1 << level
		rows, err := l.rows(from-1, 1)
		if err != nil {
			return err
		}
		if len(rows[0].Hashes) < (level+1)*tlog.HashSize {
			return evidence.Flaw("entry %d has lost its hashes", from-1)
		}
		if err := l.visit(evidence.Line{Skip: 1 << level, Hash: tlog.Hash(rows[0].Hashes[level*tlog.HashSize:])}); err != nil {
			return err
		}
	}
	return nil
}

func (l lines) rows(from, n int64) ([]ledger.Row, error) {
	rows, err := l.Store.Rows(l.ctx, from, int(n))
	if err == nil && len(rows) == 0 {
		err = evidence.Flaw("entry %d is missing", from)
	}
	if err != nil {
		return nil, err
	}
	return rows, l.ctx.Err()
}
