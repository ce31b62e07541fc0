package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Size returns the number of entries in the ledger.
func (s *Store) Size(ctx context.Context) (size int64, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(`SELECT size FROM head`, nil, &size)
		return nil
	})
	return size, err
}

// Checkpoint returns the signed note for the ledger as it stands. An empty
// ledger has none.
func (s *Store) Checkpoint(ctx context.Context) (signed []byte, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(`SELECT checkpoint FROM head`, nil, &signed)
		return nil
	})
	return signed, err
}

// Entries returns up to limit entries, starting at an index.
func (s *Store) Entries(ctx context.Context, from int64, limit int) ([]ledger.Entry, error) {
	return s.entries(ctx, `SELECT idx, entry FROM ledger WHERE idx >= $1 ORDER BY idx LIMIT $2`, from, limit)
}

// Rows returns up to limit entries as they are stored, without their payloads.
func (s *Store) Rows(ctx context.Context, from int64, limit int) (rows []ledger.Row, err error) {
	err = s.read(ctx, func(q *session) error {
		rows = q.ledgerRows(from, limit)
		return nil
	})
	return rows, err
}

func (q *session) ledgerRows(from int64, limit int) (rows []ledger.Row) {
	var r ledger.Row
	q.each(`SELECT idx, coalesce(action, ''), entry, hashes FROM ledger WHERE idx >= $1 ORDER BY idx LIMIT $2`,
		args{from, limit}, []any{&r.Index, &r.Action, &r.Entry, &r.Hashes}, func() { rows = append(rows, r) })
	return rows
}

// History returns the entries about an action, in order.
func (s *Store) History(ctx context.Context, id action.ID) ([]ledger.Entry, error) {
	return s.entries(ctx, `SELECT idx, entry FROM ledger WHERE action = $1 ORDER BY idx`, string(id))
}

func (s *Store) entries(ctx context.Context, query string, params ...any) (entries []ledger.Entry, err error) {
	err = s.read(ctx, func(q *session) error {
		entries = q.entries(query, params...)
		return nil
	})
	return entries, err
}

func (q *session) entries(query string, params ...any) (entries []ledger.Entry) {
	var index int64
	var encoded []byte
	q.each(query, params, []any{&index, &encoded}, func() { entries = append(entries, q.decode(index, encoded)) })
	return entries
}

func (q *session) decode(index int64, encoded []byte) ledger.Entry {
	entry, err := ledger.Decode(encoded)
	if err != nil || entry.Index != index {
		q.fail(fmt.Errorf("ledger entry %d is damaged: run `proviso ledger verify`", index))
	}
	return entry
}

// Payloads returns an entry's payloads by name, leaving out any that were
// erased. It checks them against the entry, so that a reviewer is never shown
// other arguments than those in the ledger.
func (s *Store) Payloads(ctx context.Context, e ledger.Entry) (byName map[ledger.PayloadName][]byte, err error) {
	err = s.read(ctx, func(q *session) error {
		byName, err = q.checkedPayloads(e, "")
		return err
	})
	return byName, err
}

// Payload is [Store.Payloads] for one, which is nil if there is none.
func (s *Store) Payload(ctx context.Context, entry int64, name ledger.PayloadName) (data []byte, err error) {
	err = s.read(ctx, func(q *session) error {
		data, err = q.payload(entry, name)
		return err
	})
	return data, err
}

func (q *session) payload(entry int64, name ledger.PayloadName) ([]byte, error) {
	e, err := q.entry(entry)
	if err != nil {
		return nil, err
	}
	byName, err := q.checkedPayloads(e, name)
	return byName[name], err
}

func (q *session) entry(index int64) (ledger.Entry, error) {
	var encoded []byte
	q.row(`SELECT entry FROM ledger WHERE idx = $1`, args{index}, &encoded)
	return ledger.Decode(encoded)
}

func (q *session) checkedPayloads(e ledger.Entry, only ledger.PayloadName) (map[ledger.PayloadName][]byte, error) {
	byName := map[ledger.PayloadName][]byte{}
	for _, p := range q.payloads(e.Index, only) {
		if p.Digest() != e.Digests[p.Name] {
			return nil, fmt.Errorf("a payload of ledger entry %d was changed: run `proviso ledger verify`", e.Index)
		}
		byName[p.Name] = p.Data
	}
	return byName, nil
}

// payloads returns all of an entry's, unless only names one.
func (q *session) payloads(entry int64, only ledger.PayloadName) (payloads []ledger.Payload) {
	var name ledger.PayloadName
	var salt, data []byte
	q.each(`SELECT name, salt, data FROM payloads WHERE part BETWEEN $1 AND $2 AND $3 IN ('', name) ORDER BY part`,
		append(partsOf(entry), string(only)), []any{&name, &salt, &data}, func() {
			if last := len(payloads) - 1; last >= 0 && payloads[last].Name == name {
				payloads[last].Data = append(payloads[last].Data, data...)
				return
			}
			p := ledger.Payload{Name: name, Data: data}
			copy(p.Salt[:], salt)
			payloads = append(payloads, p)
		})
	slices.SortStableFunc(payloads, func(a, b ledger.Payload) int { return cmp.Compare(a.Name, b.Name) })
	return payloads
}
