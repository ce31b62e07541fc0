package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ErrNoAction means that no action of that ID reached a reviewer or a server.
var ErrNoAction = errors.New("no such action")

// Action is where an action stands. The ledger has how it got there.
type Action struct {
	ID      action.ID    `json:"action"`
	Mandate mandate.ID   `json:"mandate"`
	Tool    tool.Name    `json:"tool"`
	State   action.State `json:"state"`
	Code    action.Code  `json:"code,omitzero"`    // why it was cancelled
	Expires time.Time    `json:"expires,omitzero"` // of its request, if it had one

	binding []byte
	process string
}

const (
	selectActions = `SELECT id, mandate, tool, state, code, coalesce(expires, 0), binding, coalesce(process, '') FROM actions `
	selectOpen    = selectActions + `WHERE call IS NOT NULL `
)

// Action returns one action, or [ErrNoAction].
func (s *Store) Action(ctx context.Context, id action.ID) (a Action, err error) {
	err = s.read(ctx, func(q *session) (err error) {
		a, err = q.action(id)
		return err
	})
	return s.current(a), err
}

// OpenActions returns, oldest first, the actions that wait for a reviewer or
// for their agent, are under way, or have an unresolved outcome.
func (s *Store) OpenActions(ctx context.Context) (open []Action, err error) {
	err = s.read(ctx, func(q *session) error {
		for _, a := range q.actions(selectOpen) {
			if a = s.current(a); a.State != action.Declined && a.State != action.Expired {
				open = append(open, a)
			}
		}
		return nil
	})
	return open, err
}

// current shows what a sweep would record, so that no reader depends on one.
func (s *Store) current(a Action) Action {
	switch {
	case a.State.Waiting() && a.lapsed(s.now()):
		a.State = action.Expired
	case s.orphaned(a):
		a.State = action.Unresolved
	}
	return a
}

// lapsed reports whether the action's request, and any answer to it, has run out.
func (a Action) lapsed(now time.Time) bool {
	return (a.State.Waiting() || a.State == action.Declined) && !now.Before(a.Expires)
}

// orphaned reports whether nobody is left to settle the action.
func (s *Store) orphaned(a Action) bool {
	return a.State == action.Started && a.process != s.process && !s.db.Alive(a.process)
}

func (q *session) action(id action.ID) (Action, error) {
	found := q.actions(selectActions+`WHERE id = $1`, string(id))
	if len(found) == 0 {
		return Action{}, fmt.Errorf("%w: %.80q", ErrNoAction, id)
	}
	return found[0], nil
}

func (q *session) actions(query string, params ...any) (found []Action) {
	var a Action
	var expires int64
	q.each(query, params, []any{&a.ID, &a.Mandate, &a.Tool, &a.State, &a.Code, &expires, &a.binding, &a.process}, func() {
		a.Expires = fromMicros(expires)
		found = append(found, a)
	})
	// Sorted here: an ORDER BY would tempt the planner to scan every action there ever was.
	slices.SortFunc(found, func(a, b Action) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// entry starts a ledger entry about the action.
func (a Action) entry(kind ledger.Kind) ledger.Entry {
	return ledger.Entry{Kind: kind, Mandate: a.Mandate, Action: a.ID, Tool: a.Tool}
}

// end gives an action its last state, after which it bears on no other call.
func (t *tx) end(a Action, state action.State, code action.Code) {
	t.exec(`UPDATE actions SET state = $2, code = $3, call = NULL, binding = NULL WHERE id = $1`,
		string(a.ID), string(state), string(code))
}

func (t *tx) cancel(a Action, code action.Code, why string) {
	e := a.entry(ledger.Cancellation)
	e.Code = code
	t.append(e, sealNote(why))
	t.end(a, action.Cancelled, code)
}

// refresh records what has happened to an open action without anyone saying
// so: its request ran out, or its process died. A rejection that has run out
// is reported as expired, and stays declined on record.
func (t *tx) refresh(a *Action) {
	switch {
	case a.lapsed(t.now) && a.State == action.Declined:
		t.end(*a, action.Declined, "")
		a.State = action.Expired
	case a.lapsed(t.now):
		t.append(a.entry(ledger.Expiry))
		t.end(*a, action.Expired, "")
		a.State = action.Expired
	case t.orphaned(*a):
		t.settle(*a, action.Uncertain, sealNote("the gateway process ended before it recorded an outcome"))
		a.State = action.Unresolved
	}
}

// Sweep records the requests that ran out and the attempts whose process died.
// No guarantee rests on it: it only keeps the ledger up to date.
func (s *Store) Sweep(ctx context.Context) error {
	var due []action.ID
	err := s.read(ctx, func(q *session) error {
		now := s.now()
		for _, a := range q.actions(selectOpen) {
			if a.lapsed(now) || s.orphaned(a) {
				due = append(due, a.ID)
			}
		}
		return nil
	})
	for ids := range slices.Chunk(due, maxBatch) {
		if err != nil {
			break
		}
		err = s.write(func(t *tx) error {
			for _, id := range ids {
				if a, err := t.action(id); err == nil {
					t.refresh(&a)
				}
			}
			return nil
		})
	}
	return err
}
