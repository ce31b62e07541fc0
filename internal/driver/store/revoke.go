package store

import (
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Revocation is what a cut found under a mandate and its descendants.
type Revocation struct {
	Mandate mandate.ID `json:"id"`
	Cut     int64      `json:"cut"`
	// Already is set if the cut is an earlier one, of this mandate or an ancestor.
	Already   bool        `json:"already"`
	Mandates  int         `json:"mandates"`  // the size of the subtree
	Cancelled []action.ID `json:"cancelled"` // were waiting for review, and will never run
	Open      []action.ID `json:"open"`      // were committed before the cut, and have no certain outcome
}

const subtree = `WITH RECURSIVE subtree (id) AS (
	SELECT id FROM mandates WHERE id = $1
	UNION SELECT child.id FROM mandates child JOIN subtree ON child.parent = subtree.id) `

// Revoke returns nil only once no process can commit another action under the
// mandate or a descendant. After an error it may or may not be revoked;
// calling again is safe.
func (s *Store) Revoke(id mandate.ID, by, note string) (Revocation, error) {
	r := Revocation{Mandate: id}
	words := sealNote(note)
	err := s.writeFirst(func(t *tx) error {
		chain := t.chain(id)
		if chain == nil {
			return unknownMandate(id)
		}
		if cut := chain.Cut(); cut != nil {
			r.Cut, r.Already = *cut, true
		} else {
			r.Cut = t.append(ledger.Entry{Kind: ledger.Cut, Mandate: id, By: by}, words)
			t.exec(`UPDATE mandates SET cut = $2 WHERE id = $1`, string(id), r.Cut)
		}
		t.row(subtree+`SELECT count(*) FROM subtree`, args{string(id)}, &r.Mandates)
		for _, a := range t.actions(subtree+selectOpen+`AND mandate IN (SELECT id FROM subtree)`, string(id)) {
			switch t.refresh(&a); a.State {
			case action.Pending, action.Approved:
				t.cancel(a, action.MandateRevoked, "")
				r.Cancelled = append(r.Cancelled, a.ID)
			case action.Started, action.Unresolved:
				r.Open = append(r.Open, a.ID)
			default:
			}
		}
		return nil
	})
	return r, err
}
