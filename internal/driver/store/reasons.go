package store

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Find is [Store.Action], but also finds a call that was refused at once, or a dry
// run, which only the ledger has.
func (s *Store) Find(ctx context.Context, id action.ID) (Action, error) {
	a, missing := s.Action(ctx, id)
	if !errors.Is(missing, ErrNoAction) {
		return a, missing
	}
	history, err := s.History(ctx, id)
	if err != nil {
		return a, err
	}
	if len(history) == 0 || history[0].Kind != ledger.Refusal && history[0].Kind != ledger.DryRun {
		return a, missing
	}
	state := action.Refused
	if history[0].Kind == ledger.DryRun {
		state = action.Rehearsed
	}
	return Action{ID: id, Mandate: history[0].Mandate, Tool: history[0].Tool, State: state, Code: history[0].Code}, nil
}

// Why says why an action has no result. The state speaks before the last
// refusal, which would say of one that may have taken effect that nothing was sent.
func (a Action) Why() action.Code {
	switch a.State {
	case action.Unresolved:
		return action.OutcomeUncertain
	case action.Done:
		return ""
	case action.Pending:
		return action.ReviewPending
	case action.Declined:
		return action.ReviewRejected
	case action.State(action.NotSent):
		return action.ServerUnavailable
	default:
		return a.Code
	}
}

// FinalAnswer is [Store.Answer] unless that is an earlier attempt's, or was overtaken.
func (s *Store) FinalAnswer(ctx context.Context, a Action) (none action.Answer, _ error) {
	if a.Attempts == 0 || a.State.Waiting() || a.Running() {
		return none, nil
	}
	answer, err := s.Answer(ctx, a.ID)
	if action.State(answer.Outcome) != a.State {
		return none, err
	}
	return answer, err
}

// Advice returns what an action's latest refusal with a code had to tell the agent.
func (s *Store) Advice(ctx context.Context, id action.ID, code action.Code) (string, error) {
	history, err := s.History(ctx, id)
	for _, e := range slices.Backward(history) {
		if e.Kind != ledger.Refusal || e.Code != code {
			continue
		}
		payloads, err := s.Payloads(ctx, e)
		// Without a category, the decision is not why it was refused.
		if err != nil || e.Category == "" || payloads[ledger.Grounds] == nil {
			return string(payloads[ledger.Note]), err
		}
		var decision action.Decision
		err = json.Unmarshal(payloads[ledger.Grounds], &decision, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		return decision.Advice, err
	}
	return "", err
}
