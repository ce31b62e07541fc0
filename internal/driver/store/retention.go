package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Retention is how long things are kept. Zero is for ever.
type Retention struct{ Payloads, Facts time.Duration }

// byRetention stands for the setting in an erasure's entry.
const byRetention = "config:retention"

// retainBatch is how many entries lose their payloads in one transaction. Each may have megabytes.
const retainBatch = 64

// Retain erases what is past its time, a little in each transaction, and returns how
// many entries had payloads. Any number of processes may run it at once.
func (s *Store) Retain(ctx context.Context, keep Retention) (erased int, err error) {
	now := s.now()
	if keep.Payloads > 0 && (keep.Facts == 0 || keep.Facts > keep.Payloads) {
		keep.Facts = keep.Payloads // a fact is a part of its result
	}
	if keep.Facts > 0 {
		if err := s.retainFacts(ctx, now.Add(-keep.Facts)); err != nil {
			return 0, err
		}
	}
	if keep.Payloads == 0 {
		return 0, nil
	}
	before := now.Add(-keep.Payloads)
	if erased, err = s.retainPayloads(ctx, before); err != nil {
		return erased, err
	}
	return erased, errors.Join(s.dropDeadKeys(ctx, before), s.dropProcesses(ctx, before))
}

// retainPayloads goes through the entries that still have some, so it needs no cursor,
// and comes back to an action that was open the last time.
func (s *Store) retainPayloads(ctx context.Context, before time.Time) (erased int, err error) {
	announced := false
	for from, more := int64(0), true; more && ctx.Err() == nil; {
		var old []ledger.Entry
		err := s.read(ctx, func(q *session) error {
			page := q.entries(`SELECT idx, entry FROM ledger WHERE idx IN
				(SELECT part / $3 FROM payloads WHERE part >= $1 ORDER BY part LIMIT $2) ORDER BY idx`, from*partsEach, retainBatch, partsEach)
			more = false
			for _, e := range page {
				if from = e.Index + 1; e.Time.Before(before) {
					if more = true; q.expendable(e) {
						old = append(old, e)
					}
				}
			}
			return nil
		})
		if err == nil && len(old) > 0 && !announced {
			announced = true
			err = s.write(func(t *tx) error {
				t.append(ledger.Entry{Kind: ledger.Erasure, Due: before.UTC(), By: byRetention})
				return nil
			})
		}
		if err != nil {
			return erased, err
		}
		n, err := s.erase(old)
		if erased += n; err != nil {
			return erased, err
		}
	}
	// It does not scrub, which would hold up every call for as long as a backup reads.
	return erased, ctx.Err()
}

// expendable spares the notes that a report quotes, the answer that a held call's
// agent has yet to hear, and what an executor that may run again remembers.
func (q *session) expendable(e ledger.Entry) bool {
	if e.Action == "" || e.By != "" && (e.Kind == ledger.Resolution || e.Kind == ledger.FollowUp) {
		return false
	}
	r, err := q.load(e.Action)
	if err != nil {
		return true
	}
	remembered := r.is(directed) && q.row(`SELECT TRUE FROM memory WHERE action = $1`, args{string(r.id)}, new(bool))
	return !q.needed(r) && (r.call == nil || r.lapsed(q.now())) && (!remembered || q.endedBefore(q.mandate(r.mandate).Root, q.now()))
}

// retainFacts deletes an old fact only once its tree can do nothing more. Until then
// it stays, unreadable: without it, a kinder tool's answer could be all that counts.
func (s *Store) retainFacts(ctx context.Context, before time.Time) error {
	end, err := s.firstSince(ctx, before)
	if err != nil {
		return err
	}
	ended := map[mandate.ID]bool{}
	err = s.eachFact(ctx, end, func(q *session, root mandate.ID, _ bool) bool {
		if _, asked := ended[root]; !asked {
			ended[root] = q.endedBefore(root, s.now())
		}
		return ended[root]
	}, func(t *tx, intent int64) {
		t.exec(`DELETE FROM observations WHERE intent = $1`, intent)
	})
	if err != nil {
		return err
	}
	return s.blankFacts(ctx, end, "it was erased")
}

// blankFacts makes those unreadable that were looked up before an entry. A fetch may
// look them up again.
func (s *Store) blankFacts(ctx context.Context, end int64, why string) error {
	return s.eachFact(ctx, end, func(_ *session, _ mandate.ID, blank bool) bool { return !blank }, func(t *tx, intent int64) {
		t.exec(`UPDATE observations SET fields = NULL, failed = TRUE, problem = $2 WHERE intent = $1`, intent, why)
	})
}

// eachFact changes the facts of some of the look-ups before an entry.
func (s *Store) eachFact(ctx context.Context, end int64, wanted func(q *session, root mandate.ID, blank bool) bool, change func(t *tx, intent int64)) error {
	type lookup struct {
		intent int64
		root   mandate.ID
		blank  bool
	}
	for from := int64(0); from < end; {
		var chosen []int64
		err := s.read(ctx, func(q *session) error {
			var l lookup
			var page []lookup
			q.each(`SELECT intent, root, min(CASE WHEN fields IS NULL AND failed THEN 1 ELSE 0 END) = 1 FROM observations
				WHERE intent >= $1 AND intent < $2 GROUP BY intent, root ORDER BY intent LIMIT $3`,
				args{from, end, maxBatch}, []any{&l.intent, &l.root, &l.blank}, func() { page = append(page, l) })
			from = end
			for _, l := range page {
				if from = l.intent + 1; wanted(q, l.root, l.blank) {
					chosen = append(chosen, l.intent)
				}
			}
			return ctx.Err()
		})
		if err == nil {
			err = writeEach(s, chosen, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// firstSince returns the index at which the ledger's dates pass a time.
func (s *Store) firstSince(ctx context.Context, since time.Time) (low int64, err error) {
	err = s.read(ctx, func(q *session) error {
		var high int64
		for q.row(`SELECT size FROM head`, nil, &high); low < high; {
			middle := (low + high) / 2
			e, err := q.entry(middle)
			switch {
			case err != nil:
				return err
			case e.Time.Before(since):
				low = middle + 1
			default:
				high = middle
			}
		}
		return nil
	})
	return low, err
}

// endedBefore reports whether a mandate was cut or had expired by a time.
func (q *session) endedBefore(id mandate.ID, before time.Time) bool {
	chain := q.chain(id)
	if chain == nil {
		return false
	}
	if cut := chain.Cut(); cut != nil {
		e, err := q.entry(*cut)
		return err == nil && e.Time.Before(before)
	}
	// Only once it is past doubt, since a clock may be set back.
	return !chain[0].Expires.IsZero() && chain[0].Expires.Add(24*time.Hour).Before(before)
}

// dropDeadKeys forgets the idempotency keys of mandates that can queue nothing more.
// Any other's stays, however old: its repeat would be a second action.
func (s *Store) dropDeadKeys(ctx context.Context, before time.Time) error {
	for after := mandate.ID(""); ctx.Err() == nil; {
		var found, dead bool
		err := s.read(ctx, func(q *session) error {
			found = q.row(`SELECT mandate FROM idempotency_keys WHERE mandate > $1 ORDER BY mandate LIMIT 1`, args{string(after)}, &after)
			dead = found && q.endedBefore(after, before)
			return nil
		})
		for dead && err == nil {
			err = s.write(func(t *tx) error {
				t.exec(`DELETE FROM idempotency_keys WHERE mandate = $1 AND key IN (SELECT key FROM idempotency_keys WHERE mandate = $1 LIMIT $2)`, string(after), maxBatch)
				dead = t.row(`SELECT TRUE FROM idempotency_keys WHERE mandate = $1 LIMIT 1`, args{string(after)}, new(bool))
				return nil
			})
		}
		if err != nil || !found {
			return err
		}
	}
	return ctx.Err()
}

// dropProcesses forgets those that have ended, and have written nothing since a time.
func (s *Store) dropProcesses(ctx context.Context, before time.Time) error {
	end, err := s.firstSince(ctx, before)
	if err != nil {
		return err
	}
	var old []string
	err = s.scan(ctx, func(q *session) error {
		var id string
		q.each(`SELECT id FROM processes WHERE enforced < $1 AND started < $2`, args{end, int64(at(before))}, []any{&id}, func() { old = append(old, id) })
		running := q.roll("")
		old = slices.DeleteFunc(old, func(id string) bool { return running[id] != Gone })
		return nil
	})
	if err != nil {
		return err
	}
	return writeEach(s, old, func(t *tx, id string) { t.exec(`DELETE FROM processes WHERE id = $1`, id) })
}
