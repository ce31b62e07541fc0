package store

import (
	"context"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// RecordReport keeps what a stop saw, and returns the entry that its report is made up to.
func (s *Store) RecordReport(id mandate.ID, incident, by string, seen map[ledger.PayloadName][]byte) (entry int64, err error) {
	var payloads []payload
	for name, data := range seen {
		payloads = append(payloads, seal(name, data))
	}
	err = s.writeFirst(func(t *tx) error {
		entry = t.append(ledger.Entry{Kind: ledger.Report, ID: incident, Mandate: id, By: by}, payloads...)
		t.exec(`UPDATE incidents SET report = $2 WHERE mandate = $1`, string(id), entry)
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
		payloads = q.payloads(entry)
		return nil
	})
	return payloads, err
}
