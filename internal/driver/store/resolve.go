package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Question is an action in doubt, with what it takes to ask its server about it.
type Question struct {
	Action
	Args   jsontext.Value
	Key    string
	Task   string // if set, that is what to ask about
	Halted bool   // a stop wants the task cancelled
}

// Question returns what is known of an action in doubt.
func (s *Store) Question(ctx context.Context, id action.ID) (question Question, err error) {
	err = s.read(ctx, func(q *session) error {
		r, err := q.load(id)
		if err != nil {
			return err
		}
		question = Question{Action: q.view(r), Key: string(r.key), Task: r.task, Halted: r.is(halted)}
		question.Args, err = q.arguments(r)
		return err
	})
	return question, err
}

// ErrNotDue means that there is nothing to ask about the action just now.
var ErrNotDue = errors.New("the action is not due")

// Ask claims the question that is due about an action, and schedules the next.
// Given a look-up, it records that and returns the permit for it. That needs no
// mandate, so it also works after a cut; but a frozen server is left alone.
func (s *Store) Ask(id action.ID, lookup tool.Name, arguments jsontext.Value) (permit *Permit, err error) {
	sealed := seal(ledger.Args, arguments)
	var frozen bool
	err = s.write(func(t *tx) error {
		r, err := t.load(id)
		if err != nil || !r.state.InDoubt() || r.due == 0 || r.due > at(t.now) {
			return ErrNotDue
		}
		r.probes++
		r.askLater(t.now)
		if lookup == "" || t.row(selectFrozen, args{lookup.Server()}, &frozen) {
			t.save(r)
			return nil
		}
		permit = &Permit{Action: id, Intent: t.tree.Size(), Claims: t.lookupClaims(r), args: arguments, issued: t.began}
		t.record(r, ledger.Entry{Kind: ledger.Lookup, Tool: lookup, Process: t.process}, sealed)
		return nil
	})
	if err == nil && frozen {
		err = ErrNotDue
	}
	if err != nil {
		return nil, err
	}
	return permit, nil
}

// Finish records how an action's task ended, with the facts in its result.
func (s *Store) Finish(id action.ID, answer action.Answer, observed []fact.Observation) error {
	payloads := sealAnswer(answer)
	return s.update([]action.ID{id}, func(t *tx, r *row) {
		if r.state != action.Unfinished {
			return
		}
		if answer.Outcome != action.Applied && (answer.Outcome != action.Rejected || r.doubts > 0) {
			r.task, r.probes = "", 0
			r.doubts++
			r.end(action.Unresolved, "", t.now)
			t.settleSpends(r, action.Uncertain)
		} else {
			t.conclude(r, answer.Outcome)
		}
		t.record(r, ledger.Entry{Kind: ledger.Outcome, Outcome: answer.Outcome}, payloads...)
		t.observe(r, observed)
	})
}

// Reconcile records the outcome that a look-up's result shows.
func (s *Store) Reconcile(lookup *Permit, outcome action.Outcome, result jsontext.Value) error {
	evidence := seal(ledger.Result, result)
	return s.update([]action.ID{lookup.Action}, func(t *tx, r *row) {
		e := ledger.Entry{Kind: ledger.Resolution, Outcome: outcome, Intent: lookup.Intent}
		final, sendBy := t.final(r, lookup)
		if r.state == action.Started && r.is(halted) && !sendBy.IsZero() {
			t.leaveBehind(r, "its permit ran out before an answer was recorded")
		}
		if outcome == action.Rejected {
			e.SendBy = sendBy
		}
		if (final || outcome != action.Rejected) && (r.state == action.Unresolved || r.state == action.Unfinished) {
			t.conclude(r, outcome)
			t.record(r, e, evidence)
		}
	})
}

func checkResolution(outcome action.Outcome, by, note string) error {
	if outcome != action.Applied && outcome != action.Rejected {
		return fmt.Errorf("an action is resolved as %s or %s", action.Applied, action.Rejected)
	}
	if by == "" || strings.TrimSpace(note) == "" {
		return errors.New("a resolution needs its author, and a note that says how the outcome is known")
	}
	return nil
}

// Resolve records a person's statement of what became of an action in doubt.
// The identical call may then be made again.
func (s *Store) Resolve(id action.ID, outcome action.Outcome, by, note string) error {
	if err := checkResolution(outcome, by, note); err != nil {
		return err
	}
	words := sealNote(note)
	return s.write(func(t *tx) error {
		r, err := t.load(id)
		if err != nil {
			return err
		}
		switch state := t.view(new(*r)).State; {
		case state == action.Done && r.call != nil && outcome == action.Applied: // known already, but still held back
			r.end(action.Done, "", t.now)
			t.record(r, ledger.Entry{Kind: ledger.FollowUp, By: by}, words)
			return nil
		case r.running():
			return fmt.Errorf("%s is a run that is still going: to end it, stop its mandate %s", id, r.task)
		case state.Waiting() && r.doubts > 0: // for a retry
		case state != action.Unresolved && state != action.Unfinished:
			return fmt.Errorf("%s is %s: only an uncertain action, or one that was merely accepted, can be resolved", id, state)
		}
		t.refresh(r)
		t.conclude(r, outcome)
		r.call, r.expires = nil, 0
		t.record(r, ledger.Entry{Kind: ledger.Resolution, Outcome: outcome, By: by}, words)
		return nil
	})
}

// FollowUp names who answers for an action's effect and, if reversal is set,
// the separately authorized action that undid it.
func (s *Store) FollowUp(id, reversal action.ID, owner, by, note string) error {
	if err := checkOwner(owner); err != nil || owner == "" {
		return errors.Join(err, errors.New("a follow-up needs an owner"))
	}
	words := sealNote(note)
	return s.write(func(t *tx) error {
		r, err := t.load(id)
		if err != nil {
			return err
		}
		if reversal != "" {
			undo, err := t.load(reversal)
			if err != nil {
				return err
			}
			if r.state != action.Done || undo.state != action.Done || undo.intent <= r.intent {
				return fmt.Errorf("%s cannot have reversed %s: both must have taken effect, and the reversal later", reversal, id)
			}
		}
		t.record(r, ledger.Entry{Kind: ledger.FollowUp, Related: reversal, Owner: owner, By: by}, words)
		return nil
	})
}
