package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// Terms are what a mandate allows. They never change, and a child's only narrow
// its parent's.
type Terms struct {
	Name    string            `json:"name"`
	Parent  string            `json:"parent,omitzero" doc:"The mandate that it narrows. An agent leaves this out."`
	Tools   []string          `json:"tools" doc:"Globs, such as bank/pay or bank/*."`
	Labels  map[string]string `json:"labels,omitempty" doc:"What rules read as mandate.labels. A child has its parent's."`
	Expires time.Time         `json:"expires,omitzero" doc:"The default is with its parent, or never."`
	Budgets []Budget          `json:"budgets,omitempty" doc:"These bind it besides those of its ancestors."`
	Levels  *int              `json:"levels,omitzero" doc:"How many levels of mandates may lie below it. The default is as many as its parent leaves."`
	Subject Subject           `json:"subject,omitzero" doc:"Whose JWTs hold the mandate, which then has no token. Only an admin sets it."`
}

// Subject is an agent as an identity provider knows it.
type Subject struct {
	Issuer string `json:"issuer,omitzero" doc:"The iss of its tokens. The default is the gateway's one issuer."`
	ID     string `json:"id" doc:"The sub of its tokens."`
}

// Budget limits what a mandate and all below it may use together.
type Budget struct {
	Tools   []string `json:"tools,omitempty" doc:"Globs of the calls that count. The default is all."`
	Sum     string   `json:"sum,omitzero" doc:"The argument that is added up, such as amount or order.total. Without one, calls are counted."`
	Tokens  bool     `json:"tokens,omitzero" doc:"Count the tokens that model servers use, in place of calls or a sum."`
	Reviews bool     `json:"reviews,omitzero" doc:"Count the requests put to reviewers instead. A root without such a budget for all tools gets 100 an hour."`
	Limit   string   `json:"limit" doc:"A decimal in a string, such as \"99.50\"."`
	Seconds int64    `json:"seconds,omitzero" doc:"The sliding window of a rate. The default is the mandate's whole life."`
	Used    string   `json:"used,omitzero" readOnly:"true" doc:"How much of the limit is in use."`
}

// Mandate is authority given to an agent, and where it stands.
type Mandate struct {
	ID string `json:"id"`
	Terms
	Root    string    `json:"root"`
	Depth   int       `json:"depth" doc:"How many ancestors it has."`
	Granted time.Time `json:"granted"`
	Status  string    `json:"status" enum:"active,frozen,expired,revoked"`
	Cut     *int64    `json:"cut,omitzero" doc:"The ledger entry that revoked it, or an ancestor."`
	Report  int64     `json:"report,omitzero" doc:"The entry of the latest report on its stop."`
	Token   string    `json:"token,omitzero" doc:"Given once, when it is granted without a subject."`
}

// Remark goes with a request into the ledger. It may be empty.
type Remark struct {
	Note string `json:"note,omitzero" doc:"Why, for the ledger."`
}

// Revocation is what a cut found under a mandate and its descendants.
type Revocation struct {
	Mandate   string   `json:"id"`
	Cut       int64    `json:"cut" doc:"The ledger entry after which nothing starts."`
	Already   bool     `json:"already" doc:"The cut is an earlier one, of this mandate or an ancestor."`
	Mandates  int      `json:"mandates" doc:"The size of the subtree."`
	Cancelled []string `json:"cancelled" doc:"Actions that were queued or under review, and will never run."`
	Open      []string `json:"open" doc:"Actions that were committed before the cut, and have no certain outcome."`

	Unreported int `json:"unreported,omitzero" doc:"How many more have none, which someone other than the gateway was allowed to perform."`
}

// Tool is a tool that a mandate may propose.
type Tool struct {
	Name       string          `json:"name" doc:"As server/name."`
	Idempotent bool            `json:"idempotent" doc:"An uncertain attempt may be tried again."`
	Definition json.RawMessage `json:"definition" doc:"As MCP lists it, with its description and inputSchema."`
}

// Mandate returns the agent's own mandate.
func (a *Agent) Mandate(ctx context.Context) (Mandate, error) {
	return get[Mandate](ctx, a.conn, "/mandate", nil)
}

// Tools lists the tools that both the mandate and the policy name.
func (a *Agent) Tools(ctx context.Context) iter.Seq2[Tool, error] {
	return list[Tool](ctx, a.conn, "/tools", nil)
}

// Delegate makes a child of the agent's mandate. Its token is returned here and
// never again.
func (a *Agent) Delegate(ctx context.Context, terms Terms) (Mandate, error) {
	return post[Mandate](ctx, a.conn, "/mandates", terms)
}

// Revoke is [Operator.Revoke] for the agent's own mandate, or one below it.
func (a *Agent) Revoke(ctx context.Context, id string, r Remark) (Revocation, error) {
	return post[Revocation](ctx, a.conn, "/mandates"+segment(id)+"/revoke", r)
}

// Grant makes a mandate. Its token is returned here and never again.
func (o *Operator) Grant(ctx context.Context, terms Terms) (Mandate, error) {
	return post[Mandate](ctx, o.conn, "/mandates", terms)
}

// Mandate returns one mandate.
func (o *Operator) Mandate(ctx context.Context, id string) (Mandate, error) {
	return get[Mandate](ctx, o.conn, "/mandates"+segment(id), nil)
}

// Mandates lists every mandate, by ID.
func (o *Operator) Mandates(ctx context.Context) iter.Seq2[Mandate, error] {
	return list[Mandate](ctx, o.conn, "/mandates", nil)
}

// Revoke succeeds only once no process can start another action under the
// mandate or any below it. Calling it again is safe.
func (o *Operator) Revoke(ctx context.Context, id string, r Remark) (Revocation, error) {
	return post[Revocation](ctx, o.conn, "/mandates"+segment(id)+"/revoke", r)
}
