package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Request is what a reviewer is asked about.
type Request struct {
	Action
	Name      string         `json:"mandate_name"`
	Requested time.Time      `json:"requested"`
	Policy    string         `json:"policy"`
	Args      jsontext.Value `json:"args,omitzero"`
	action.Grounds
}

// Request returns the request that was made for an action.
func (s *Store) Request(ctx context.Context, id action.ID) (Request, error) {
	a, err := s.Action(ctx, id)
	if err != nil {
		return Request{}, err
	}
	history, err := s.History(ctx, id)
	if err != nil {
		return Request{}, err
	}
	slices.Reverse(history) // each attempt of a queued action may have a request of its own
	i := slices.IndexFunc(history, func(e ledger.Entry) bool { return e.Kind == ledger.Request })
	if i < 0 {
		return Request{}, fmt.Errorf("%s needed no review: `proviso ledger show %[1]s` has its history", id)
	}
	payloads, err := s.Payloads(ctx, history[i])
	if err != nil {
		return Request{}, err
	}
	chain, err := s.Chain(ctx, a.Mandate)
	if err != nil {
		return Request{}, err
	}
	r := Request{Action: a, Name: chain[0].Name, Requested: history[i].Time, Policy: history[i].Policy, Args: payloads[ledger.Args]}
	if grounds := payloads[ledger.Grounds]; grounds != nil {
		err = json.Unmarshal(grounds, &r.Grounds)
	}
	return r, err
}

// Approve lets a pending action run once, when its agent asks for it.
func (s *Store) Approve(id action.ID, by, note string) error {
	return s.answer(id, ledger.Approval, action.Approved, by, note)
}

// Reject refuses an action, and the identical call, until its request expires.
// It also takes back an approval that has not been used.
func (s *Store) Reject(id action.ID, by, note string) error {
	return s.answer(id, ledger.Rejection, action.Declined, by, note)
}

func (s *Store) answer(id action.ID, kind ledger.Kind, state action.State, by, note string) error {
	words := sealNote(note)
	return s.write(func(t *tx) error {
		r, err := t.load(id)
		if err != nil {
			return err
		}
		if why := t.whyClosed(r, state); why != "" {
			return fmt.Errorf("%s %s", id, why)
		}
		switch r.state = state; {
		case r.proposal == 0:
		case state == action.Approved:
			r.due = at(t.now)
		case r.doubts > 0:
			r.end(state, "", t.now)
		default:
			r.due, r.code = 0, ""
		}
		t.record(r, ledger.Entry{Kind: kind, By: by}, words)
		return nil
	})
}

// whyClosed says why a request cannot take an answer, or nothing if it can.
func (t *tx) whyClosed(r *row, answer action.State) string {
	switch {
	case r.state == action.Declined:
		return "was rejected, and that stands until " + r.expires.time().Format(time.RFC3339)
	case r.state == action.Expired || r.state.Waiting() && r.lapsed(t.now):
		return "has expired: the agent can make the call again"
	case r.code == action.MandateRevoked || r.state.Waiting() && t.chain(r.mandate).Cut() != nil:
		return "was cancelled: its mandate is revoked"
	case r.request != 0 && r.intent > r.request:
		return "has been sent already: an approval is used once"
	case r.state == answer:
		return "is approved already"
	case r.state.UnderReview():
		return ""
	case r.state == action.Cancelled && r.code == action.Denied:
		return "was cancelled: the policy now denies it"
	case r.state == action.Cancelled && r.code == action.ReviewPending:
		return "was cancelled: the facts or the policy changed, and `proviso review list` has the request that took its place"
	}
	return fmt.Sprintf("is not waiting for review: it is %s", r.state)
}
