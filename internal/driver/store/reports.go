package store

import (
	"context"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
)

// RecordReport keeps what a stop saw, and returns the entry that its report is made up to.
func (s *Store) RecordReport(id mandate.ID, incident, by string, seen map[ledger.PayloadName][]byte) (entry int64, err error) {
	var payloads []payload
	for name, data := range seen {
		payloads = append(payloads, seal(name, data))
	}
	if s.keeper.owing.Load() { // a recovery may have answered for that already, and none would follow
		s.keeper.note(patiently(func() error { return s.look(context.Background(), true) }))
	}
	err = s.writeFirst(func(t *tx) error {
		if t.standing.barred || t.keeper.owing.Load() { // a report is made from entries alone
			t.append(ledger.Entry{Kind: ledger.Rollback})
		}
		entry = t.append(ledger.Entry{Kind: ledger.Report, ID: incident, Mandate: id, By: by}, payloads...)
		t.exec(`UPDATE incidents SET report = $2 WHERE mandate = $1`, string(id), entry)
		t.announce(notice.StopReported, entry, id)
		return nil
	})
	return entry, err
}

// LastReport returns the entry of a mandate's latest report, or zero.
func (s *Store) LastReport(ctx context.Context, id mandate.ID) (entry int64, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(`SELECT report FROM incidents WHERE mandate = $1`, args{string(id)}, &entry)
		return nil
	})
	return entry, err
}

// Reports returns the entries of all reports on a mandate and its descendants, oldest first.
func (s *Store) Reports(ctx context.Context, id mandate.ID) (entries []int64, err error) {
	reported := map[mandate.ID]bool{}
	var from, to int64
	err = s.read(ctx, func(q *session) error {
		var each mandate.ID
		var last int64
		q.row(`SELECT entry FROM mandates WHERE id = $1`, args{string(id)}, &from)
		q.each(subtree+`SELECT mandate, report FROM incidents JOIN subtree ON mandate = subtree.id`, args{string(id)}, []any{&each, &last},
			func() { reported[each], to = true, max(to, last) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	found, err := s.entries(ctx, `SELECT idx, entry FROM ledger WHERE idx BETWEEN $1 AND $2 AND entry LIKE '%"kind":"report"%' ORDER BY idx`, from, to)
	for _, e := range found {
		if e.Kind == ledger.Report && reported[e.Mandate] {
			entries = append(entries, e.Index)
		}
	}
	return entries, err
}

// Grants returns the entries that granted a mandate's root, each ancestor, and itself.
func (s *Store) Grants(ctx context.Context, id mandate.ID) (entries []int64, err error) {
	err = s.read(ctx, func(q *session) error {
		chain := q.chain(id)
		if chain == nil {
			return unknownMandate(id)
		}
		entries = make([]int64, len(chain))
		for i, link := range chain {
			q.row(`SELECT entry FROM mandates WHERE id = $1`, args{string(link.ID)}, &entries[i])
		}
		return nil
	})
	slices.Reverse(entries)
	return entries, err
}

// Subtree returns a mandate and its descendants.
func (s *Store) Subtree(ctx context.Context, id mandate.ID) (ids []mandate.ID, err error) {
	err = s.read(ctx, func(q *session) error {
		var each mandate.ID
		q.each(subtree+`SELECT id FROM subtree`, args{string(id)}, []any{&each}, func() { ids = append(ids, each) })
		return nil
	})
	return ids, err
}

// SaltedPayloads returns an entry's payloads as they are stored, for someone else to check.
func (s *Store) SaltedPayloads(ctx context.Context, entry int64) (payloads []ledger.Payload, err error) {
	err = s.read(ctx, func(q *session) error {
		payloads = q.payloads(entry, "")
		return nil
	})
	return payloads, err
}
