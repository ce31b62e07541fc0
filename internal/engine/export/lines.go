package export

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Lines reads stretches of the ledger as the lines of an export.
type Lines struct {
	Store        *store.Store
	WithPayloads func(entry []byte) bool
	Visit        func(evidence.Line) error
}

// Entries visits each entry of a stretch.
func (l Lines) Entries(ctx context.Context, from, to int64) error {
	for from < to {
		rows, err := l.rows(ctx, from, min(to-from, 1000))
		if err != nil {
			return err
		}
		for _, row := range rows {
			line := evidence.Line{Entry: row.Entry}
			if l.WithPayloads(row.Entry) {
				if line.Payloads, err = l.Store.SaltedPayloads(ctx, row.Index); err != nil {
					return err
				}
			}
			if err := l.Visit(line); err != nil {
				return err
			}
			from = row.Index + 1
		}
	}
	return nil
}

// Skip visits the fewest hashes that stand for a stretch. Each is stored with
// the last entry that it covers.
func (l Lines) Skip(ctx context.Context, from, to int64) error {
	for from < to {
		level := evidence.Level(from, to)
		from += 1 << level
		rows, err := l.rows(ctx, from-1, 1)
		if err != nil {
			return err
		}
		if len(rows[0].Hashes) < (level+1)*tlog.HashSize {
			return evidence.Flaw("entry %d has lost its hashes", from-1)
		}
		if err := l.Visit(evidence.Line{Skip: 1 << level, Hash: tlog.Hash(rows[0].Hashes[level*tlog.HashSize:])}); err != nil {
			return err
		}
	}
	return nil
}

func (l Lines) rows(ctx context.Context, from, n int64) ([]ledger.Row, error) {
	rows, err := l.Store.Rows(ctx, from, int(n))
	if err == nil && len(rows) == 0 {
		err = evidence.Flaw("entry %d is missing", from)
	}
	if err != nil {
		return nil, err
	}
	return rows, ctx.Err()
}
