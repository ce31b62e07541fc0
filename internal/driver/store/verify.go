package store

import (
	"context"
	"errors"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Verify audits the whole ledger against its own head and any checkpoints that
// were kept elsewhere. Evidence of tampering is a [*ledger.FlawError].
func (s *Store) Verify(ctx context.Context, key ledger.PublicKey, kept ...ledger.Checkpoint) (summary ledger.Summary, err error) {
	err = s.read(ctx, func(q *session) error {
		// One statement, so that rows which are appended meanwhile are left out.
		const query = `SELECT size, peaks, checkpoint,
			coalesce((SELECT min(idx) FROM ledger), 0), coalesce((SELECT max(idx) FROM ledger), -1) FROM head`
		var h head
		var first, last int64
		if !q.row(query, nil, &h.size, &h.peaks, &h.signed, &first, &last) {
			return &ledger.FlawError{Problem: "the ledger's head is missing"}
		}
		own, err := h.open(key)
		if err != nil {
			return &ledger.FlawError{Problem: "the ledger's own checkpoint cannot be trusted: " + err.Error()}
		}
		audit := ledger.NewAudit(append(slices.Clip(kept), own)...)
		if err := q.audit(ctx, audit, first, last); err != nil {
			return err
		}
		summary, err = audit.Finish()
		return err
	})
	return summary, err
}

// head is the row that says how long the ledger is and what it hashes to.
type head struct {
	size          int64
	peaks, signed []byte
}

// open returns the head's checkpoint, if the key has signed just that.
func (h head) open(key ledger.PublicKey) (ledger.Checkpoint, error) {
	tree, err := ledger.NewTree(h.size, h.peaks)
	if err != nil || h.size == 0 {
		return tree.Checkpoint(), err
	}
	vouched, err := key.Open(h.signed)
	if err == nil && vouched != tree.Checkpoint() {
		err = errors.New("it was signed for other entries")
	}
	return vouched, err
}

func (q *session) audit(ctx context.Context, audit *ledger.Audit, from, last int64) error {
	for from <= last && ctx.Err() == nil {
		var page []ledger.Row
		var row ledger.Row
		q.each(`SELECT idx, coalesce(action, ''), entry, hashes FROM ledger WHERE idx BETWEEN $1 AND $2 ORDER BY idx LIMIT 1000`,
			args{from, last}, []any{&row.Index, &row.Action, &row.Entry, &row.Hashes}, func() { page = append(page, row) })
		if len(page) == 0 {
			break
		}
		for _, row := range page {
			row.Payloads = q.payloads(row.Index)
			if err := audit.Add(row); err != nil {
				return err
			}
			from = row.Index + 1
		}
	}
	return ctx.Err()
}
