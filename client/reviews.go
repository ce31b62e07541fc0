package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"strconv"
	"time"
)

// Review is what a reviewer is asked about. Keep its grounds from agents, who
// could use them to search for the policy's boundary.
type Review struct {
	Action
	MandateName string          `json:"mandate_name"`
	Requested   time.Time       `json:"requested"`
	Policy      string          `json:"policy" doc:"The policy's version."`
	Args        json.RawMessage `json:"args,omitzero"`
	Grounds

	Request   int64    `json:"request" doc:"Its entry in the ledger."`
	Reviewers int      `json:"reviewers" doc:"How many different people must approve."`
	Answers   []Answer `json:"answers,omitempty" doc:"Those given so far, oldest first."`
	Summary   string   `json:"summary" doc:"Why it was held, in one sentence."`
	Picture   []Gauge  `json:"picture,omitempty" doc:"The drifting numbers that bear on the outcome."`
}

// Answer is what one reviewer said to a request.
type Answer struct {
	By       string    `json:"by"`
	Approved bool      `json:"approved"`
	Note     string    `json:"note,omitzero"`
	Time     time.Time `json:"time"`
}

// Approval is one reviewer's yes.
type Approval struct {
	Note    string `json:"note,omitzero" doc:"Why, for the ledger."`
	Request int64  `json:"request,omitzero" doc:"The request that the reviewer saw. If another has taken its place, the approval is refused."`
}

// Grounds are a verdict and what it was reached with.
type Grounds struct {
	Verdict    string          `json:"verdict"`
	Category   string          `json:"category"`
	Rule       string          `json:"rule,omitzero"`
	Certified  string          `json:"certified,omitzero" doc:"What the certificate is about: policy, model, or smoothed, which is a model with a confidence."`
	Confidence float64         `json:"confidence,omitzero" doc:"That of a smoothed certificate."`
	Radius     *float64        `json:"radius,omitzero" doc:"The largest drift that would still be certified."`
	Witness    json.RawMessage `json:"witness,omitzero" doc:"A record within the doubt that the policy would not allow."`
	Reason     string          `json:"reason"`
	Facts      []Fact          `json:"facts,omitempty"`
	Now        time.Time       `json:"now" doc:"When it was decided."`
}

// Fact is what the gateway read from a tool's result.
type Fact struct {
	Name   string          `json:"name" doc:"What the rules call it."`
	Fact   string          `json:"fact"`
	Key    json.RawMessage `json:"key,omitzero"`
	Tool   string          `json:"tool"`
	Values json.RawMessage `json:"values"`
	Index  int64           `json:"index" doc:"The look-up's entry in the ledger."`
	At     time.Time       `json:"at"`
}

// ReviewFilter chooses the reviews of a list.
type ReviewFilter struct {
	Approved bool   // also the approvals that have not been used
	After    string // only those that follow this action
	Limit    int    // how many each request fetches; zero means 1,000
}

// Reviews lists the actions that wait for a reviewer, oldest first.
func (o *Operator) Reviews(ctx context.Context, filter ReviewFilter) iter.Seq2[Review, error] {
	query := url.Values{"approved": {strconv.FormatBool(filter.Approved)}}
	return list[Review](ctx, o.conn, "/reviews", paged(query, filter.After, filter.Limit))
}

// Review returns the latest request that was made for an action.
func (o *Operator) Review(ctx context.Context, action string) (Review, error) {
	return get[Review](ctx, o.conn, "/reviews"+segment(action), nil)
}

// Approve lets an action run once, if it still passes when it is decided again.
// The action stays pending until as many reviewers as it needs have approved.
func (o *Operator) Approve(ctx context.Context, action string, a Approval) (Action, error) {
	return post[Action](ctx, o.conn, "/reviews"+segment(action)+"/approve", a)
}

// Reject refuses an action, and the identical call, until its request expires.
// It also takes back an approval that has not been used.
func (o *Operator) Reject(ctx context.Context, action string, r Remark) (Action, error) {
	return post[Action](ctx, o.conn, "/reviews"+segment(action)+"/reject", r)
}
