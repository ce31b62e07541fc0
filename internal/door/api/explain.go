package api

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// viewAction names each field, so that nothing which the store gains reaches an agent.
func viewAction(a store.Action) client.Action {
	return client.Action{
		ID: string(a.ID), Mandate: string(a.Mandate), Tool: string(a.Tool), State: string(a.State),
		Active: a.State.Waiting() || a.Awaited, Code: string(codeOf(a)), Attempts: a.Attempts,
		Due: a.Due, Expires: a.Expires, Successor: string(a.Successor), Awaited: a.Awaited,
	}
}

// codeOf lets the state speak before the last refusal, which would say of an
// action that may have taken effect that nothing was sent.
func codeOf(a store.Action) action.Code {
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

// explain adds the server's answer to an action, or else what its agent should do.
func (s *server) explain(ctx context.Context, a store.Action) (client.Action, error) {
	view := viewAction(a)
	if a.Attempts > 0 && !a.State.Waiting() {
		answer, err := s.Store.Answer(ctx, a.ID)
		if err != nil {
			return view, err
		}
		if action.State(answer.Outcome) == a.State { // any other is an earlier attempt's, or was overtaken
			view.Result, view.Error = []byte(answer.Result), []byte(answer.Error)
		}
	}
	code := codeOf(a)
	if code == "" && a.State != action.Expired {
		return view, nil
	}
	history, err := s.Store.History(ctx, a.ID)
	if err != nil || len(history) == 0 {
		return view, err
	}
	advice, err := s.advice(ctx, history, code)
	// The broker's words are for a call that is over, and some say to make it
	// again. For one that the queue still holds, that would do it twice.
	switch queued := history[0].Kind == ledger.Proposal; {
	case queued && a.State.Waiting():
		view.Message = fmt.Sprintf("%s Do not propose it again: follow it. (%s, action %s)", stillQueued(code, advice), code, a.ID)
	case queued && a.State == action.Expired:
		view.Message = fmt.Sprintf("The time for this action ran out, and it will not run. Propose it anew if it is still wanted. (action %s)", a.ID)
	case a.State == action.Expired:
		view.Code, view.Message = string(action.ReviewExpired), broker.Refuse(a.ID, action.ReviewExpired, "").Message
	default:
		view.Message = broker.Refuse(a.ID, code, advice).Message
	}
	return view, err
}

func stillQueued(code action.Code, advice string) string {
	switch {
	case code == action.ReviewPending:
		return "This action needs a person's approval, and runs once it has that."
	case code == action.Frozen:
		return "An operator has paused this work, and the action waits until it is resumed."
	case advice != "":
		return "This action could not run yet, and will be tried again. " + strings.TrimSuffix(advice, " Then make this call again.")
	}
	return "This action could not run yet, and will be tried again."
}

// advice is what the latest refusal with that code had to tell the agent.
func (s *server) advice(ctx context.Context, history []ledger.Entry, code action.Code) (string, error) {
	for _, e := range slices.Backward(history) {
		if e.Kind != ledger.Refusal || e.Code != code {
			continue
		}
		payloads, err := s.Store.Payloads(ctx, e)
		// Without a category, the decision is not why it was refused.
		if err != nil || e.Category == "" || payloads[ledger.Grounds] == nil {
			return string(payloads[ledger.Note]), err
		}
		var decision action.Decision
		err = json.Unmarshal(payloads[ledger.Grounds], &decision, verbatim)
		return decision.Advice, err
	}
	return "", nil
}
