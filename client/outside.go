package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// OwnCall is a call that the agent's own host makes if it is allowed, such as a
// shell command. Its server has door: hook in the configuration.
type OwnCall struct {
	Tool string          `json:"tool" doc:"As server/name."`
	Args json.RawMessage `json:"args,omitzero" doc:"An object, which is judged and recorded byte for byte."`
	Ref  string          `json:"ref,omitzero" doc:"Your own name for this call, by which to report its outcome. Up to 255 bytes."`

	// Wait is how long a reviewer may be waited for, within the gateway's review.hold.
	Wait time.Duration `json:"-"`
}

// Permission is the answer to an [OwnCall]. It is for one call, made at once.
type Permission struct {
	Action  string `json:"action"`
	Allowed bool   `json:"allowed"`
	Code    string `json:"code,omitzero" doc:"Why it is not allowed, such as denied or review_pending."`
	Message string `json:"message,omitzero" doc:"What the agent should do next."`
}

// Outcome is what became of a call that someone other than the gateway made.
type Outcome struct {
	Action  string          `json:"action,omitzero"`
	Ref     string          `json:"ref,omitzero" doc:"In place of action: the newest unreported call that you asked for under this name."`
	Outcome string          `json:"outcome" enum:"applied,rejected,not_sent,uncertain"`
	Result  json.RawMessage `json:"result,omitzero" doc:"The tool's text as a string, or its structured result. It feeds only facts marked supplied."`
}

// Resolved is how many actions one statement settled.
type Resolved struct {
	Actions int `json:"actions"`
}

// Ask returns once the call is refused, or is allowed and in the ledger. A refusal
// is no error. Until its outcome is reported, an allowed call is uncertain.
func (a *Agent) Ask(ctx context.Context, c OwnCall) (Permission, error) {
	args := c.Args
	c.Args = nil
	body, err := splice(c, "args", args)
	if err != nil {
		return Permission{}, err
	}
	return call[Permission](ctx, a.conn, request{method: http.MethodPost, path: "/permissions", query: waiting(c.Wait), body: body})
}

// ReportOutcome settles, once, a call that [Agent.Ask] allowed. It works after a
// revocation too. An agent's not_sent is recorded as rejected, and refunds nothing.
func (a *Agent) ReportOutcome(ctx context.Context, o Outcome) (Action, error) {
	return o.send(ctx, a.conn)
}

// ReportOutcome settles, once, a call that this enforcer was allowed through AuthZEN.
// Only a supplier may give a result.
func (o *Operator) ReportOutcome(ctx context.Context, outcome Outcome) (Action, error) {
	return outcome.send(ctx, o.conn)
}

func (o Outcome) send(ctx context.Context, c conn) (Action, error) {
	result := o.Result
	o.Result = nil
	body, err := splice(o, "result", result)
	if err != nil {
		return Action{}, err
	}
	return post[Action](ctx, c, "/outcomes", body)
}

// ResolveUnreported is [Operator.Resolve] for each uncertain action under a
// mandate's subtree that someone other than the gateway was allowed to perform.
func (o *Operator) ResolveUnreported(ctx context.Context, mandate string, r Resolution) (Resolved, error) {
	return post[Resolved](ctx, o.conn, "/mandates"+segment(mandate)+"/resolve-unreported", r)
}

// splice adds a member to an object as it is, since encoding/json would respell it.
func splice(object any, name string, value json.RawMessage) (encoded, error) {
	body, err := json.Marshal(object)
	if err != nil || len(value) == 0 {
		return body, err
	}
	if !json.Valid(value) {
		return nil, invalid("the value of " + name + " is not valid JSON")
	}
	return append(append(append(body[:len(body)-1], `,"`+name+`":`...), value...), '}'), nil
}
