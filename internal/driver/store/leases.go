package store

import (
	"context"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Lease is an enforcer's leave to let a mandate's calls through by itself.
type Lease struct {
	Mandate mandate.ID
	Holder  string
	Expires time.Time
	Lapsed  bool // it admits nothing new, though calls may be in flight
}

// Lease grants or renews a lease, and returns the mandate's chain and the lease's
// end. The chain is nil if the mandate may not act.
//
// Only the first is a ledger entry. That stands until a release, so renewals
// would add nothing to it; but they take the same lock, so none follows a cut.
func (s *Store) Lease(id mandate.ID, holder string) (chain mandate.Chain, expires time.Time, err error) {
	err = s.write(func(t *tx) error {
		if chain = t.chain(id); t.barred(chain, "") != "" {
			chain = nil
			return nil
		}
		if err := t.mayStart(); err != nil {
			return err
		}
		if expires = t.now.Add(mandate.LeaseFor); !chain[0].Expires.IsZero() && chain[0].Expires.Before(expires) {
			expires = chain[0].Expires
		}
		expires = expires.Truncate(time.Second)
		var latest instant
		if !t.row(`SELECT expires FROM leases WHERE mandate = $1 AND holder = $2`, args{string(id), holder}, &latest) {
			t.append(ledger.Entry{Kind: ledger.Lease, Mandate: id, By: holder, Expires: expires})
		}
		if at(expires) > latest {
			t.exec(`INSERT INTO leases (mandate, holder, expires, lapsed) VALUES ($1, $2, $3, FALSE) ON CONFLICT (mandate, holder) DO UPDATE SET expires = $3`,
				string(id), holder, int64(at(expires)))
		}
		return nil
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return chain, expires, nil
}

// Release records an enforcer's word that it refuses a revoked mandate and all
// below it, and has no call of theirs in flight. It need not hold a lease.
// Calling it again gives the same entry.
func (s *Store) Release(id mandate.ID, holder, note string) (entry int64, err error) {
	words := sealNote(note)
	err = s.writeFirst(func(t *tx) error {
		switch chain := t.chain(id); {
		case chain == nil:
			return unknownMandate(id)
		case chain.Cut() == nil: // a renewal could cross the release
			return fmt.Errorf("%s is not revoked: release it once it is", id)
		case t.row(`SELECT entry FROM releases WHERE mandate = $1 AND holder = $2`, args{string(id), holder}, &entry):
			return nil
		}
		entry = t.append(ledger.Entry{Kind: ledger.Release, Mandate: id, By: holder}, words)
		t.exec(`INSERT INTO releases (mandate, holder, entry) VALUES ($1, $2, $3)`, string(id), holder, entry)
		t.exec(subtree+`DELETE FROM leases WHERE holder = $2 AND mandate IN (SELECT id FROM subtree)`, string(id), holder)
		return nil
	})
	return entry, err
}

// Leases returns those of a mandate and its descendants that are not released.
func (s *Store) Leases(ctx context.Context, id mandate.ID) (leases []Lease, err error) {
	err = s.read(ctx, func(q *session) error {
		var l Lease
		var expires instant
		q.each(subtree+`SELECT mandate, holder, expires, lapsed FROM leases JOIN subtree ON mandate = subtree.id ORDER BY mandate, holder`,
			args{string(id)}, []any{&l.Mandate, &l.Holder, &expires, &l.Lapsed}, func() {
				l.Expires = expires.time()
				leases = append(leases, l)
			})
		return nil
	})
	return leases, err
}

// Unreleased returns the revoked mandates on which an enforcer still has a lease.
func (s *Store) Unreleased(ctx context.Context, holder string) (ids []mandate.ID, err error) {
	err = s.read(ctx, func(q *session) error {
		var id mandate.ID
		q.each(`WITH RECURSIVE above (leased, parent, cut) AS (
				SELECT m.id, m.parent, m.cut FROM leases l JOIN mandates m ON m.id = l.mandate WHERE l.holder = $1
				UNION ALL SELECT a.leased, m.parent, m.cut FROM above a JOIN mandates m ON m.id = a.parent WHERE a.cut IS NULL)
			SELECT leased FROM above WHERE cut IS NOT NULL`, args{holder}, []any{&id}, func() { ids = append(ids, id) })
		return nil
	})
	return ids, err
}

// Lapse records which of some leases of revoked mandates have run out. Two
// clocks must agree, so that a step in one ends none: the dates, and the time
// since the cut as the caller has measured it on a monotonic clock.
func (s *Store) Lapse(leases []Lease, sinceCut time.Duration) error {
	var due []Lease
	for _, l := range leases {
		if !l.Lapsed && sinceCut > mandate.LeaseFor+mandate.ClockMargin && s.now().After(l.Expires.Add(mandate.ClockMargin)) {
			due = append(due, l)
		}
	}
	return writeEach(s, due, func(t *tx, l Lease) {
		const which = ` WHERE mandate = $1 AND holder = $2`
		var lapsed bool
		if t.row(`SELECT lapsed FROM leases`+which, args{string(l.Mandate), l.Holder}, &lapsed) && !lapsed {
			t.append(ledger.Entry{Kind: ledger.Lapse, Mandate: l.Mandate, ID: l.Holder, Expires: l.Expires})
			t.exec(`UPDATE leases SET lapsed = TRUE`+which, string(l.Mandate), l.Holder)
		}
	})
}
