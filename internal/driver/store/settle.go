package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// ErrNotStarted means that this process has no attempt under way for the action.
var ErrNotStarted = errors.New("the action is not under way")

// Settle records how an attempt ended, with the facts read from its result.
func (s *Store) Settle(id action.ID, answer action.Answer, observed []fact.Observation) error {
	payloads := []payload{seal(ledger.Result, answer.Result), seal(ledger.Error, answer.Error), sealNote(answer.Problem)}
	return s.write(func(t *tx) error {
		a, err := t.action(id)
		if err != nil || a.State != action.Started || a.process != s.process {
			return ErrNotStarted
		}
		t.settle(a, answer.Outcome, payloads...)
		t.observe(a, observed)
		return nil
	})
}

func (t *tx) settle(a Action, outcome action.Outcome, payloads ...payload) {
	e := a.entry(ledger.Outcome)
	e.Outcome = outcome
	index := t.append(e, payloads...)
	// An uncertain action keeps its call, and so holds back a retry.
	t.exec(`UPDATE actions SET state = $2, outcome = $3, process = NULL, binding = NULL,
		call = CASE WHEN $2 = 'uncertain' THEN call END WHERE id = $1`, string(a.ID), string(outcome), index)
	t.settleSpends(a.ID, outcome, index)
}

// Resolve records a person's statement of what became of an uncertain attempt.
// The identical call may then be made again.
func (s *Store) Resolve(id action.ID, outcome action.Outcome, by, note string) error {
	if outcome != action.Applied && outcome != action.Rejected {
		return fmt.Errorf("an action is resolved as %s or %s", action.Applied, action.Rejected)
	}
	if strings.TrimSpace(note) == "" {
		return errors.New("a resolution needs a note that says how the outcome is known")
	}
	words := sealNote(note)
	return s.write(func(t *tx) error {
		a, err := t.action(id)
		if err != nil {
			return err
		}
		if a.State != action.Unresolved && !t.orphaned(a) {
			return fmt.Errorf("%s is %s: only an uncertain action can be resolved", id, a.State)
		}
		t.refresh(&a)
		e := a.entry(ledger.Resolution)
		e.Outcome, e.By = outcome, by
		t.append(e, words)
		t.end(a, action.State(outcome), "")
		return nil
	})
}
