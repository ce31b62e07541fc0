package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Request is what a reviewer is asked about.
type Request struct {
	Action
	Name      string         `json:"mandate_name"`
	Requested time.Time      `json:"requested"`
	Policy    string         `json:"policy"`
	Args      jsontext.Value `json:"args,omitzero"`
	action.Grounds
	Under   *mandate.Mandate `json:"-"`
	Entry   int64            `json:"request"`
	Answers []Answer         `json:"answers,omitempty"` // oldest first
}

// Answer is what one reviewer said to a request.
type Answer struct {
	By       string    `json:"by"`
	Approved bool      `json:"approved"`
	Note     string    `json:"note,omitzero"`
	Time     time.Time `json:"time"`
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
	r.Under, r.Entry, r.Reviewers = &chain[0].Mandate, history[i].Index, history[i].Reviewers
	for _, e := range slices.Backward(history[:i]) {
		if e.Kind == ledger.Approval || e.Kind == ledger.Rejection {
			words, err := s.Payloads(ctx, e)
			if err != nil {
				return r, err
			}
			r.Answers = append(r.Answers, Answer{e.By, e.Kind == ledger.Approval, string(words[ledger.Note]), e.Time})
		}
	}
	if grounds := payloads[ledger.Grounds]; grounds != nil {
		err = json.Unmarshal(grounds, &r.Grounds)
	}
	return r, err
}

// PolicyText returns a version of the policy, and the files that it names. The
// source is nil if the ledger has no such version.
func (s *Store) PolicyText(ctx context.Context, version string) (source []byte, files map[string]string, err error) {
	err = s.read(ctx, func(q *session) error {
		var entry int64
		if !q.row(`SELECT entry FROM policies WHERE version = $1 ORDER BY entry DESC LIMIT 1`, args{version}, &entry) {
			return nil
		}
		if source, err = q.payload(entry, ledger.Source); err != nil {
			return err
		}
		named, err := q.payload(entry, ledger.Files)
		if named == nil {
			return err
		}
		return json.Unmarshal(named, &files)
	})
	return source, files, err
}

// Approve adds a reviewer's approval. With as many as its request asks for, the
// action may run once. Seen is the entry of the request that the reviewer saw, or
// zero for whichever is open.
func (s *Store) Approve(id action.ID, by, note string, seen int64) error {
	return s.answer(id, ledger.Approval, action.Approved, by, note, seen)
}

// Reject refuses an action, and the identical call, until its request expires.
// It also takes back an approval that has not been used.
func (s *Store) Reject(id action.ID, by, note string) error {
	return s.answer(id, ledger.Rejection, action.Declined, by, note, 0)
}

func (s *Store) answer(id action.ID, kind ledger.Kind, state action.State, by, note string, seen int64) error {
	words := sealNote(note)
	return s.write(func(t *tx) error {
		r, err := t.load(id)
		if err = cmp.Or(err, t.mayAnswer()); err != nil {
			return err
		}
		if why := t.whyClosed(r, state); why != "" {
			return fmt.Errorf("%s %s", id, why)
		}
		if seen != 0 && seen != r.request {
			return fmt.Errorf("%s now has another request than the one that was read: `proviso review show %[1]s` has it", id)
		}
		if state == action.Approved {
			if state, err = t.countApproval(r, by); err != nil {
				return err
			}
		}
		switch r.state = state; {
		case r.proposal == 0 || state == action.Pending:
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

// countApproval returns the state in which one more approval leaves a request.
func (t *tx) countApproval(r *row, by string) (action.State, error) {
	var encoded []byte
	var since []ledger.Entry
	t.each(`SELECT entry FROM ledger WHERE action = $1 AND idx >= $2`, args{string(r.id), r.request}, []any{&encoded}, func() {
		e, err := ledger.Decode(encoded)
		since = append(since, e)
		t.fail(err)
	})
	lacking := -1
	for _, e := range since {
		switch {
		case e.Index == r.request:
			lacking += e.Reviewers
		case e.Kind != ledger.Approval:
		case strings.EqualFold(strings.TrimSpace(e.By), strings.TrimSpace(by)):
			return "", fmt.Errorf("%s has the approval of %s already, and needs another reviewer's", r.id, e.By)
		default:
			lacking--
		}
	}
	if lacking > 0 {
		return action.Pending, nil
	}
	return action.Approved, nil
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
