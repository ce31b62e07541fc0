package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// EraseAction destroys the payloads of an action that is over, and returns how
// many entries had some. Every proof still holds. A run goes with its directives,
// and so with the runs below it, which hold the same data.
func (s *Store) EraseAction(ctx context.Context, id action.ID, by string) (erased int, err error) {
	history, err := s.History(ctx, id)
	if err != nil {
		return 0, err
	}
	if len(history) == 0 {
		return 0, fmt.Errorf("%w: %.80q", ErrNoAction, id)
	}
	var directives []action.ID
	err = s.read(ctx, func(q *session) error {
		if r, err := q.load(id); err == nil && q.needed(r) {
			return fmt.Errorf("%s is %s: its payloads are needed until it is over, and any run that asked for it", id, r.state)
		}
		var one action.ID
		q.each(selectAsked, args{string(id)}, []any{&one}, func() { directives = append(directives, one) })
		for _, one := range directives {
			if r, err := q.load(one); err == nil && q.needed(r) {
				return fmt.Errorf("%s asked for %s, which is %s: its payloads are needed until it is over", id, one, r.state)
			}
		}
		return nil
	})
	if err == nil {
		err = writeEach(s, append(directives, id), func(t *tx, id action.ID) {
			t.append(ledger.Entry{Kind: ledger.Erasure, Action: id, By: by})
		})
	}
	for i := 0; i < len(directives) && err == nil; i++ {
		var more []ledger.Entry
		more, err = s.History(ctx, directives[i])
		history = append(history, more...)
	}
	if err != nil {
		return 0, err
	}
	if erased, err = s.erase(history); err != nil {
		return erased, err
	}
	return erased, s.scrub(ctx)
}

const selectAsked = `WITH RECURSIVE asked (id) AS (
	SELECT action FROM directives WHERE run = $1
	UNION SELECT action FROM directives JOIN asked ON run = asked.id) SELECT id FROM asked WHERE id <> ''`

// EraseBefore is [Store.EraseAction] for the entries before a time. It passes
// over the actions that are still open.
func (s *Store) EraseBefore(ctx context.Context, before time.Time, by string) (erased int, err error) {
	end, err := s.Size(ctx)
	if err == nil {
		err = s.write(func(t *tx) error {
			t.append(ledger.Entry{Kind: ledger.Erasure, Due: before.UTC(), By: by})
			return nil
		})
	}
	for from := int64(0); err == nil && from < end; from += maxBatch {
		var page, old []ledger.Entry
		page, err = s.Entries(ctx, from, maxBatch)
		for _, e := range page {
			if e.Action != "" && e.Time.Before(before) {
				old = append(old, e)
			}
		}
		n, eraseErr := s.erase(old)
		erased, err = erased+n, errors.Join(err, eraseErr, ctx.Err())
	}
	if err != nil {
		return erased, err
	}
	return erased, s.scrub(ctx)
}

// needed reports whether an action is open, or is a directive of a run that is.
func (q *session) needed(r *row) (running bool) {
	return r.state.Waiting() || r.state.InDoubt() || r.is(directed) &&
		q.row(`SELECT TRUE FROM runs JOIN actions USING (id) WHERE runs.mandate = $1 AND state = 'accepted'`, args{string(r.mandate)}, &running)
}

func (s *Store) erase(entries []ledger.Entry) (erased int, err error) {
	err = writeEach(s, entries, func(t *tx, e ledger.Entry) {
		if r, err := t.load(e.Action); err == nil && t.needed(r) {
			return
		}
		var had bool
		if !t.row(`SELECT TRUE FROM payloads WHERE part BETWEEN $1 AND $2 LIMIT 1`, partsOf(e.Index), &had) {
			return
		}
		erased++
		t.exec(`DELETE FROM payloads WHERE part BETWEEN $1 AND $2`, partsOf(e.Index)...)
		// These were made from the payloads. Dropping an observation could unbury
		// a kinder one, so it becomes unreadable instead.
		t.exec(`UPDATE observations SET fields = NULL, problem = 'it was erased' WHERE intent = $1`, e.Index)
		t.exec(`UPDATE idempotency_keys SET fingerprint = $2 WHERE action = $1`, string(e.Action), []byte{})
		t.exec(`DELETE FROM memory WHERE action = $1`, string(e.Action))
	})
	return erased, err
}

func (s *Store) scrub(ctx context.Context) error {
	if err := s.db.Scrub(ctx); err != nil {
		return unavailable(fmt.Errorf("the payloads are erased, but copies may remain on disk: %w", err))
	}
	return nil
}
