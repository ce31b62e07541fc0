package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Verify audits the whole ledger against its own head and any signed
// checkpoints that were kept elsewhere. It trusts the keys given, or without
// any, the state's own. Evidence of tampering is a [*ledger.FlawError].
func (s *Store) Verify(ctx context.Context, trusted []ledger.PublicKey, kept ...[]byte) (summary ledger.Summary, err error) {
	err = s.scan(ctx, func(q *session) error {
		// One statement, so that rows which are appended meanwhile are left out.
		const query = `SELECT size, peaks, checkpoint,
			coalesce((SELECT min(idx) FROM ledger), 0), coalesce((SELECT max(idx) FROM ledger), -1) FROM head`
		var h head
		var first, last int64
		if !q.row(query, nil, &h.size, &h.peaks, &h.signed, &first, &last) {
			return &ledger.FlawError{Problem: "the ledger's head is missing"}
		}
		checkpoints, err := s.vouched(h, trusted, kept)
		if err != nil {
			return err
		}
		audit := ledger.NewAudit(checkpoints...)
		if err := q.audit(ctx, audit, first, last); err != nil {
			return err
		}
		summary, err = audit.Finish()
		return err
	})
	return summary, err
}

// vouched opens the head and the kept checkpoints. Of the state's own keys, a
// retired one vouches only for the latter: it may have been retired for a leak.
func (s *Store) vouched(h head, trusted []ledger.PublicKey, kept [][]byte) ([]ledger.Checkpoint, error) {
	forHead := trusted
	if len(trusted) == 0 {
		key, err := s.keys.Signer(h.signed)
		if err != nil {
			return nil, err
		}
		if trusted, err = s.keys.Retired(); err != nil {
			return nil, err
		}
		forHead, trusted = []ledger.PublicKey{key.PublicKey}, append(trusted, key.PublicKey)
	}
	own, err := h.open(forHead...)
	if err != nil {
		return nil, &ledger.FlawError{Problem: "the ledger's own checkpoint cannot be trusted: " + err.Error()}
	}
	checkpoints := []ledger.Checkpoint{own}
	for i, signed := range kept {
		c, err := ledger.OpenCheckpoint(signed, trusted...)
		if err != nil {
			return nil, &ledger.FlawError{Problem: fmt.Sprintf("kept checkpoint %d does not vouch for this ledger: %v", i+1, err)}
		}
		checkpoints = append(checkpoints, c)
	}
	return checkpoints, nil
}

// head is the row that says how long the ledger is and what it hashes to.
type head struct {
	size          int64
	peaks, signed []byte
}

// open returns the head's checkpoint, if one of the keys has signed just that.
func (h head) open(keys ...ledger.PublicKey) (ledger.Checkpoint, error) {
	tree, err := ledger.NewTree(h.size, h.peaks)
	if err != nil || h.size == 0 {
		return tree.Checkpoint(), err
	}
	vouched, err := ledger.OpenCheckpoint(h.signed, keys...)
	if err == nil && vouched != tree.Checkpoint() {
		err = errors.New("it was signed for other entries")
	}
	return vouched, err
}

func (q *session) audit(ctx context.Context, audit *ledger.Audit, from, last int64) error {
	tables := agreement{session: q}
	for from <= last && ctx.Err() == nil {
		page := q.ledgerRows(from, 1000)
		if len(page) == 0 {
			break
		}
		for _, row := range page {
			if row.Index > last {
				return nil
			}
			row.Payloads = q.payloads(row.Index, "")
			if err := audit.Add(row); err != nil {
				return err
			}
			if err := tables.check(row); err != nil {
				return err
			}
			from = row.Index + 1
		}
	}
	return ctx.Err()
}
