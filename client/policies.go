package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"strconv"
	"time"
)

// Policy is a policy as it was put in force.
type Policy struct {
	Entry   int64     `json:"entry" doc:"In the ledger. A version that came back has several."`
	Time    time.Time `json:"time"`
	Version string    `json:"version"`
	Observe bool      `json:"observe,omitzero" doc:"Its verdicts were only recorded."`

	// Lists leave these out.
	Source string            `json:"source,omitzero"`
	Files  map[string]string `json:"files,omitempty" doc:"The text of each file that it names, by its path."`
	Diff   string            `json:"diff,omitzero" doc:"From the policy before it, with its files, in the unified format."`
	Rules  []Rule            `json:"rules,omitempty" doc:"Only of the policy in force."`
}

// Rule is one rule of a policy.
type Rule struct {
	Name       string   `json:"name"`
	Line       int      `json:"line"`
	Verdict    string   `json:"verdict"`
	Tools      []string `json:"tools"`
	Needs      []string `json:"needs,omitempty" doc:"The names of the facts that it reads."`
	Expression string   `json:"expression"`
}

// Question is a call to try against the policy, like a line for `proviso policy decide`.
type Question struct {
	Tool    string          `json:"tool" doc:"As server/name."`
	Args    json.RawMessage `json:"args,omitzero"`
	Facts   json.RawMessage `json:"facts,omitzero" doc:"By name, each an object of fields. Keys and ages are not checked."`
	Doubt   json.RawMessage `json:"doubt,omitzero" doc:"By fact, a what-if of faults, drift or age."`
	Mandate json.RawMessage `json:"mandate,omitzero" doc:"What rules see of one: id, name, labels and depth."`
	Now     time.Time       `json:"now,omitzero"`
}

// Policy returns the policy that the gateway has in force, or without one
// running, that which was last recorded.
func (o *Operator) Policy(ctx context.Context) (Policy, error) {
	return get[Policy](ctx, o.conn, "/policy", nil)
}

// Policies lists each time that a policy was put in force, the newest first.
func (o *Operator) Policies(ctx context.Context, filter PolicyFilter) iter.Seq2[Policy, error] {
	query := url.Values{"limit": {"100"}, "version": {filter.Version}}
	if filter.Before > 0 {
		query.Set("after", strconv.FormatInt(filter.Before, 10))
	}
	return list[Policy](ctx, o.conn, "/policies", query)
}

// PolicyFilter narrows a list of policies.
type PolicyFilter struct {
	Version string
	Before  int64 // only those at earlier entries; zero for all
}

// PolicyAt returns the policy that an entry of the ledger put in force.
func (o *Operator) PolicyAt(ctx context.Context, entry int64) (Policy, error) {
	return get[Policy](ctx, o.conn, "/policies/"+strconv.FormatInt(entry, 10), nil)
}

// Decide tries a call against the policy in force. Nothing is sent or recorded.
func (o *Operator) Decide(ctx context.Context, q Question) (Grounds, error) {
	return post[Grounds](ctx, o.conn, "/policy/decide", q)
}
