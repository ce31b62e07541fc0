package store

import (
	"context"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
)

// Revocation is what a cut found under a mandate and its descendants.
type Revocation struct {
	Mandate mandate.ID `json:"id"`
	Cut     int64      `json:"cut"`
	// Already is set if the cut is an earlier one, of this mandate or an ancestor.
	Already   bool        `json:"already"`
	Mandates  int         `json:"mandates"`  // the size of the subtree
	Cancelled []action.ID `json:"cancelled"` // were queued or under review, and will never run
	Open      []action.ID `json:"open"`      // were committed before the cut, and have no certain outcome
	// Unreported counts those besides, which someone else was allowed to perform.
	Unreported int `json:"unreported,omitzero"`
}

// Revoke returns nil only once no process can commit another action under the
// mandate or a descendant. After an error it may or may not be revoked;
// calling again is safe.
func (s *Store) Revoke(ctx context.Context, id mandate.ID, by, note string) (Revocation, error) {
	r := Revocation{Mandate: id}
	words := sealNote(note)
	err := s.writeFirst(func(t *tx) error {
		chain := t.chain(id)
		if chain == nil {
			return unknownMandate(id)
		}
		if cut := chain.Cut(); cut != nil {
			r.Cut, r.Already = *cut, true
			t.keepAgain(r.Cut)
		} else {
			r.Cut = t.cut(id, by, words)
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	if err := s.clear(ctx, &r); err != nil {
		return r, fmt.Errorf("the cut is ledger entry %d, but what waited is not all marked as cancelled: %w", r.Cut, err)
	}
	return r, nil
}

// cut revokes a live mandate, and queues the word of it.
func (t *tx) cut(id mandate.ID, by string, note payload) (entry int64) {
	entry = t.append(ledger.Entry{Kind: ledger.Cut, Mandate: id, By: by}, note)
	t.exec(`UPDATE mandates SET cut = $2 WHERE id = $1`, string(id), entry)
	t.announce(notice.MandateRevoked, entry, id)
	t.cuts++
	return entry
}

// clear cancels the work that waits under a cut. The cut alone keeps it from
// running, so this can take its time, however much there is.
func (s *Store) clear(ctx context.Context, revocation *Revocation) error {
	var open []action.ID
	err := s.read(ctx, func(q *session) error {
		q.row(subtree+`SELECT count(*) FROM subtree`, args{string(revocation.Mandate)}, &revocation.Mandates)
		q.row(subtree+`SELECT count(*) FROM outside WHERE in_doubt AND mandate IN (SELECT id FROM subtree)`, args{string(revocation.Mandate)}, &revocation.Unreported)
		for _, r := range q.open(revocation.Mandate) {
			open = append(open, r.id)
		}
		// If the mandate is a run's own, that run's action lies above it.
		if run := q.runWith(revocation.Mandate); run != "" {
			open = append(open, run)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = s.update(open, func(t *tx, r *row) {
		if t.refresh(r); r.state.Waiting() {
			if t.cancel(r, action.MandateRevoked, ""); r.state == action.Cancelled {
				revocation.Cancelled = append(revocation.Cancelled, r.id)
			}
		}
		if r.state.InDoubt() {
			revocation.Open = append(revocation.Open, r.id)
		}
	})
	if err != nil {
		return err
	}
	return s.writeFirst(func(t *tx) error {
		t.exec(`UPDATE mandates SET cleared = TRUE WHERE id = $1`, string(revocation.Mandate))
		return nil
	})
}
