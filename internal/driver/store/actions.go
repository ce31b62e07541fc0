package store

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ErrNoAction means that no action of that ID was queued, reviewed or sent.
var ErrNoAction = errors.New("no such action")

// Action is where an action stands. The ledger has how it got there.
type Action struct {
	ID        action.ID    `json:"action"`
	Mandate   mandate.ID   `json:"mandate"`
	Tool      tool.Name    `json:"tool"`
	State     action.State `json:"state"`
	Code      action.Code  `json:"code,omitzero"` // why it was last turned away
	Attempts  int          `json:"attempts,omitzero"`
	Due       time.Time    `json:"due,omitzero"` // of its next attempt, or the next question about its outcome
	Expires   time.Time    `json:"expires,omitzero"`
	Successor action.ID    `json:"successor,omitzero"` // if it was transferred
	// Awaited is set while the outcome may yet be learnt without a person.
	Awaited bool `json:"awaited,omitzero"`
	// Directed is set if it is a run's directive.
	Directed bool `json:"-"`
}

// view shows what a sweep would record, so that no reader depends on one.
func (q *session) view(r *row) Action {
	now := q.now()
	switch {
	case r.state.Waiting() && r.lapsed(now):
		r.end(action.Expired, "", now)
	case q.abandoned(r):
		r.state = action.Unresolved
	}
	return Action{
		ID: r.id, Mandate: r.mandate, Tool: r.tool, State: r.state, Code: r.code, Attempts: r.attempts,
		Due: r.due.time(), Expires: r.expires.time(), Successor: r.successor, Directed: r.is(directed),
		Awaited: r.state.InDoubt() && (r.task != "" || r.is(probed) || q.presence(r.process) == Present),
	}
}

// Action returns one action, or [ErrNoAction].
func (s *Store) Action(ctx context.Context, id action.ID) (a Action, err error) {
	err = s.read(ctx, func(q *session) error {
		r, err := q.load(id)
		if err == nil {
			a = q.view(r)
		}
		return err
	})
	return a, err
}

// OpenActions returns, oldest first, the actions that wait or are in doubt:
// those of a mandate's subtree, or all of them if id is empty.
func (s *Store) OpenActions(ctx context.Context, id mandate.ID) (open []Action, err error) {
	err = s.read(ctx, func(q *session) error {
		for _, r := range q.open(id) {
			if a := q.view(r); a.State.Waiting() || a.State.InDoubt() {
				open = append(open, a)
			}
		}
		return nil
	})
	return open, err
}

const subtree = `WITH RECURSIVE subtree (id) AS (
	SELECT id FROM mandates WHERE id = $1
	UNION SELECT child.id FROM mandates child JOIN subtree ON child.parent = subtree.id) `

// The expiry is never negative; naming it leads the planner to the index.
const selectOpen = selectRows + `WHERE` + isOpen + `AND expires >= 0 `

func (q *session) open(id mandate.ID) []*row {
	if id == "" {
		return q.rows(selectOpen)
	}
	return q.rows(subtree+selectOpen+`AND mandate IN (SELECT id FROM subtree)`, string(id))
}

// Answer returns the server's own answer to an action, as it was recorded: the
// one that took effect, or else the latest that was not a look-up's. It is empty
// if there is none, or it was erased.
func (s *Store) Answer(ctx context.Context, id action.ID) (answer action.Answer, err error) {
	history, err := s.History(ctx, id)
	var last ledger.Entry
	for _, e := range history {
		if (e.Kind == ledger.Outcome || e.Kind == ledger.Late) && last.Outcome != action.Applied {
			last = e
		}
	}
	if err != nil || last.Kind == "" {
		return answer, err
	}
	payloads, err := s.Payloads(ctx, last)
	return action.Answer{Outcome: last.Outcome, Result: payloads[ledger.Result], Error: payloads[ledger.Error]}, err
}

// arguments returns an action's arguments as its latest entry has them.
func (q *session) arguments(r *row) (jsontext.Value, error) {
	data, err := q.payload(max(r.proposal, r.request, r.intent), ledger.Args)
	if err == nil && data == nil {
		err = errors.New("its arguments were erased")
	}
	return data, err
}

func (t *tx) cancel(r *row, code action.Code, why string) {
	if t.mayAnswer() != nil && r.notBefore <= at(t.now) {
		return
	}
	r.end(action.Cancelled, code, t.now)
	t.record(r, ledger.Entry{Kind: ledger.Cancellation, Code: code}, sealNote(why))
}

// refresh records what has happened to an open action without anyone saying
// so: its time ran out, or its process died or fell silent.
func (t *tx) refresh(r *row) {
	switch {
	case r.running():
		t.refreshRun(r)
	case r.state.Waiting() && t.mayAnswer() != nil:
	case r.lapsed(t.now) && r.state.Waiting():
		r.end(action.Expired, "", t.now)
		t.record(r, ledger.Entry{Kind: ledger.Expiry})
	case r.lapsed(t.now): // it is over, and holds back the identical call no longer
		r.call = nil
		t.save(r)
	case t.abandoned(r):
		t.takeOver(r)
	}
}

// Sweep records what ran out, what a dead process left, and what a revocation
// that was cut short left. No guarantee rests on it.
func (s *Store) Sweep(ctx context.Context) error {
	var due []action.ID
	var uncleared []mandate.ID
	err := s.read(ctx, func(q *session) error {
		now := s.now()
		for _, r := range q.rows(selectOpen+`AND (expires BETWEEN 1 AND $1 OR process NOT IN ('', $2))`, int64(at(now)), s.process) {
			if r.lapsed(now) || q.abandoned(r) {
				due = append(due, r.id)
			}
		}
		var id mandate.ID
		q.each(`SELECT id FROM mandates WHERE cut IS NOT NULL AND NOT cleared`, nil, []any{&id}, func() { uncleared = append(uncleared, id) })
		return nil
	})
	for _, id := range uncleared {
		err = errors.Join(err, s.clear(ctx, &Revocation{Mandate: id}))
	}
	return errors.Join(err, s.update(due, (*tx).refresh))
}

// update changes each of some actions, as it stands at its turn.
func (s *Store) update(ids []action.ID, change func(*tx, *row)) error {
	return writeEach(s, ids, func(t *tx, id action.ID) {
		if r, err := t.load(id); err == nil {
			change(t, r)
		}
	})
}
