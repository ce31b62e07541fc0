package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Proposal is a call for the gateway to make, whether or not its agent stays.
// Each attempt is judged when its time comes.
type Proposal struct {
	Tool     string          `json:"tool" doc:"As server/name."`
	Args     json.RawMessage `json:"args,omitzero" doc:"An object, which is judged and recorded byte for byte."`
	At       time.Time       `json:"at,omitzero" doc:"No attempt starts sooner. The default is now."`
	Deadline time.Time       `json:"deadline,omitzero" doc:"No attempt starts later. The default is as long after at as a review lasts."`
	Tries    int             `json:"tries,omitzero" doc:"How often it may be tried, up to 100. The default is once."`

	// Key makes the proposal safe to repeat: under one mandate, the same key
	// gives the same action. Without one, each proposal is a new action.
	Key string `json:"-"`
	// Wait holds the answer back while the action is active, for up to five minutes.
	Wait time.Duration `json:"-"`
}

// Action is where one proposed call stands.
type Action struct {
	ID        string    `json:"action"`
	Mandate   string    `json:"mandate"`
	Tool      string    `json:"tool"`
	State     string    `json:"state"`
	Active    bool      `json:"active" doc:"The gateway is still working on it: it waits, or its outcome is awaited."`
	Code      string    `json:"code,omitzero" doc:"Why it has no result, such as denied or outcome_uncertain."`
	Attempts  int       `json:"attempts,omitzero"`
	Due       time.Time `json:"due,omitzero" doc:"The time of its next attempt, or of the next question about its outcome."`
	Expires   time.Time `json:"expires,omitzero" doc:"When its present state runs out."`
	Successor string    `json:"successor,omitzero" doc:"The action that took it over."`
	Awaited   bool      `json:"awaited,omitzero" doc:"It was sent, and its outcome may yet be learnt without a person."`

	// Lists leave these out.
	Message string          `json:"message,omitzero" doc:"What its agent should do next, where there is no result."`
	Result  json.RawMessage `json:"result,omitzero" doc:"The tool's result, as MCP has it."`
	Error   json.RawMessage `json:"error,omitzero" doc:"The server's JSON-RPC error."`
}

// The states of an [Action]. More may be added.
const (
	StateQueued      = "queued"      // waits for its time, or for its next attempt
	StatePending     = "pending"     // waits for a reviewer
	StateApproved    = "approved"    // waits for the approval to be used
	StateStarted     = "started"     // an attempt is under way
	StateAccepted    = "accepted"    // the server took it on, and has yet to finish
	StateUncertain   = "uncertain"   // it may or may not have taken effect
	StateApplied     = "applied"     // the server did it
	StateRejected    = "rejected"    // the server's final answer was no
	StateNotSent     = "not_sent"    // its last attempt never left the gateway
	StateRefused     = "refused"     // the gateway turned it away
	StateDeclined    = "declined"    // a reviewer rejected it
	StateExpired     = "expired"     // its time ran out
	StateCancelled   = "cancelled"   // it was withdrawn, or its mandate was revoked
	StateTransferred = "transferred" // another mandate took it over
	StateDryRun      = "dry_run"     // it was only judged
)

// ActionFilter narrows a list of open actions.
type ActionFilter struct {
	Mandate string // only those of this mandate's subtree
	After   string // only those that follow this action
	Limit   int    // how many each request fetches; zero means 1,000
}

func (f ActionFilter) query() url.Values {
	query := paged(url.Values{}, f.After, f.Limit)
	if f.Mandate != "" {
		query.Set("mandate", f.Mandate)
	}
	return query
}

// Resolution is a person's statement of what became of an action in doubt.
type Resolution struct {
	Outcome string `json:"outcome" enum:"applied,rejected"`
	Note    string `json:"note" doc:"How the outcome is known."`
}

// FollowUp names who answers for an action's effect.
type FollowUp struct {
	Owner    string `json:"owner"`
	Reversal string `json:"reversal,omitzero" doc:"The separately authorized action that undid it."`
	Note     string `json:"note,omitzero"`
}

// Propose queues a call, and returns once that is durable. A call that is
// refused is no error: its [Action] has a code and a message.
func (a *Agent) Propose(ctx context.Context, p Proposal) (Action, error) {
	body, err := p.encode()
	if err != nil {
		return Action{}, err
	}
	return call[Action](ctx, a.conn, request{method: http.MethodPost, path: "/actions", query: waiting(p.Wait), key: p.Key, body: body})
}

func (p Proposal) encode() (encoded, error) {
	args := p.Args
	p.Args = nil
	return splice(p, "args", args)
}

// Action returns an action of the mandate's subtree as it stands.
func (a *Agent) Action(ctx context.Context, id string) (Action, error) {
	return get[Action](ctx, a.conn, "/actions"+segment(id), nil)
}

// Follow returns an action once it is no longer active. Ending ctx does not
// cancel the action.
func (a *Agent) Follow(ctx context.Context, id string) (Action, error) {
	for {
		action, err := get[Action](ctx, a.conn, "/actions"+segment(id), waiting(longPoll))
		if err != nil || !action.Active {
			return action, err
		}
	}
}

// Actions lists, oldest first, the actions of the mandate's subtree that wait
// or are in doubt.
func (a *Agent) Actions(ctx context.Context, filter ActionFilter) iter.Seq2[Action, error] {
	return list[Action](ctx, a.conn, "/actions", filter.query())
}

// Cancel withdraws an action that waits.
func (a *Agent) Cancel(ctx context.Context, id string) (Action, error) {
	return post[Action](ctx, a.conn, "/actions"+segment(id)+"/cancel", nil)
}

// Action returns an action as it stands. [Operator.Entries] has its history.
func (o *Operator) Action(ctx context.Context, id string) (Action, error) {
	return get[Action](ctx, o.conn, "/actions"+segment(id), nil)
}

// Actions lists, oldest first, the actions that wait or are in doubt.
func (o *Operator) Actions(ctx context.Context, filter ActionFilter) iter.Seq2[Action, error] {
	return list[Action](ctx, o.conn, "/actions", filter.query())
}

// Cancel withdraws an action that waits.
func (o *Operator) Cancel(ctx context.Context, id string) (Action, error) {
	return post[Action](ctx, o.conn, "/actions"+segment(id)+"/cancel", nil)
}

// Resolve settles an action in doubt on the operator's word. The identical
// call may then be made again.
func (o *Operator) Resolve(ctx context.Context, id string, r Resolution) (Action, error) {
	return post[Action](ctx, o.conn, "/actions"+segment(id)+"/resolve", r)
}

// FollowUp records who answers for an action's effect, and what undid it.
func (o *Operator) FollowUp(ctx context.Context, id string, f FollowUp) (Action, error) {
	return post[Action](ctx, o.conn, "/actions"+segment(id)+"/follow-up", f)
}
