package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// errNotOwed is said alike of an action that is another's and one that does not exist.
var errNotOwed = fmt.Errorf("%w awaits your report: an outcome is reported once, by whoever was given leave", ErrNoAction)

// Owed returns the action that awaits an asker's report, with its arguments unless
// they were erased. Without an ID, it is the newest that was asked for under ref.
func (s *Store) Owed(ctx context.Context, by Asker, id action.ID, ref string) (a Action, arguments jsontext.Value, err error) {
	err = s.read(ctx, func(q *session) error {
		if id == "" {
			q.row(`SELECT action FROM outside WHERE ref = $1 AND ref <> '' ORDER BY intent DESC LIMIT 1`, args{by.digest(ref)}, &id)
		}
		r, err := q.owed(by, id)
		if err != nil {
			return err
		}
		a = q.view(r)
		arguments, err = q.payload(r.intent, ledger.Args)
		return err
	})
	return a, arguments, err
}

func (q *session) owed(by Asker, id action.ID) (*row, error) {
	if !q.row(`SELECT TRUE FROM outside WHERE action = $1 AND door = $2 AND asker = $3 AND asker <> ''`, args{string(id), string(by.Door), by.By}, new(bool)) {
		return nil, errNotOwed
	}
	return q.load(id)
}

// ReportOutcome records what an asker says became of its action, with the facts
// in the result. It needs no live mandate, as a stop waits for just this.
func (s *Store) ReportOutcome(by Asker, id action.ID, answer action.Answer, observed []fact.Observation) error {
	outcome, payloads := answer.Outcome, sealAnswer(answer)
	if outcome == action.NotSent && !by.Door.Trusted() {
		outcome = action.Rejected
	}
	return s.write(func(t *tx) error {
		r, err := t.owed(by, id)
		if err != nil {
			return err
		}
		t.exec(`DELETE FROM outside WHERE action = $1 AND NOT in_doubt`, string(id))
		t.exec(`UPDATE outside SET asker = '', ref = '' WHERE action = $1`, string(id))
		e := ledger.Entry{Kind: ledger.Outcome, Outcome: outcome, Door: by.Door, By: by.By}
		switch {
		case r.state != action.Unresolved: // a person has resolved it
			e.Kind, e.Intent, observed = ledger.Late, r.intent, nil
			if e.Conflict = outcome != action.Uncertain && (outcome == action.Applied) != (r.state == action.Done); outcome == action.Applied {
				r.state = action.Done
			}
		case outcome != action.Uncertain:
			t.conclude(r, outcome)
		}
		t.record(r, e, payloads...)
		t.observe(r, observed)
		return nil
	})
}

// Withhold records that the gateway did not pass a permit on after all.
func (s *Store) Withhold(permit *Permit, why string) error {
	note := sealNote(why)
	return s.update([]action.ID{permit.Action}, func(t *tx, r *row) {
		if r.is(outside) && r.state == action.Unresolved {
			t.exec(`DELETE FROM outside WHERE action = $1`, string(r.id))
			t.conclude(r, action.NotSent)
			t.record(r, ledger.Entry{Kind: ledger.Outcome, Outcome: action.NotSent}, note)
		}
	})
}

// reportWithin is how long after an action was allowed its report is worth waiting for.
const reportWithin = time.Minute

// ExpectsReport reports whether an action of a mandate's subtree has only just
// been allowed, and its asker has yet to say what became of it.
func (s *Store) ExpectsReport(ctx context.Context, id mandate.ID) (expects bool, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(subtree+`SELECT TRUE FROM outside WHERE in_doubt AND mandate IN (SELECT id FROM subtree) AND allowed > $2 AND asker <> '' LIMIT 1`,
			args{string(id), int64(at(s.now().Add(-reportWithin)))}, &expects)
		return nil
	})
	return expects, err
}

// outsideInDoubt returns, in order, up to limit such actions of a mandate's
// subtree, or of all mandates if id is empty.
func (q *session) outsideInDoubt(id mandate.ID, after action.ID, limit int) (ids []action.ID) {
	var one action.ID
	q.each(subtree+`SELECT action FROM outside WHERE in_doubt AND action > $2 AND ($1 = '' OR mandate IN (SELECT id FROM subtree)) ORDER BY action LIMIT $3`,
		args{string(id), string(after), limit}, []any{&one}, func() { ids = append(ids, one) })
	return ids
}

// withOutside merges such actions into a page of other open ones.
func (q *session) withOutside(page []*row, f OpenFilter) []*row {
	for _, id := range q.outsideInDoubt(f.Subtree, f.After, f.Limit) {
		if r, err := q.load(id); err == nil {
			page = append(page, r)
		}
	}
	slices.SortFunc(page, func(a, b *row) int { return cmp.Compare(a.id, b.id) })
	page = slices.CompactFunc(page, func(a, b *row) bool { return a.id == b.id }) // one was allowed between the two looks
	return page[:min(len(page), f.Limit)]
}

// ResolveOutside is [Store.Resolve] for each action in doubt that someone else
// performed under a mandate's subtree, up to now. It returns how many there were.
func (s *Store) ResolveOutside(ctx context.Context, id mandate.ID, outcome action.Outcome, by, note string) (resolved int, err error) {
	if err := checkResolution(outcome, by, note); err != nil {
		return 0, err
	}
	if _, err := s.Chain(ctx, id); err != nil {
		return 0, err
	}
	end, err := s.Size(ctx) // the statement cannot be about what is allowed later
	for after, more := action.ID(""), true; more && err == nil; {
		var ids []action.ID
		err = s.read(ctx, func(q *session) error {
			ids = q.outsideInDoubt(id, after, maxBatch)
			return nil
		})
		if more = len(ids) == maxBatch; more {
			after = ids[maxBatch-1]
		}
		err = errors.Join(err, s.update(ids, func(t *tx, r *row) {
			if r.state == action.Unresolved && r.intent < end {
				t.conclude(r, outcome)
				t.record(r, ledger.Entry{Kind: ledger.Resolution, Outcome: outcome, By: by}, sealNote(note))
				resolved++
			}
		}))
	}
	return resolved, err
}
