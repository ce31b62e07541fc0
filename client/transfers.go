package client

import (
	"context"
	"iter"
)

// Transfer names queued work, and who is to take it over.
type Transfer struct {
	Source    string   `json:"source" doc:"The mandate whose subtree has the work. It may be revoked."`
	Successor string   `json:"successor" doc:"An active mandate outside that subtree."`
	Actions   []string `json:"actions,omitzero" doc:"Only these. The default is all that can be transferred."`
	Note      string   `json:"note,omitzero" doc:"Why, for the ledger."`
}

// Offer is queued work that a successor may take over.
type Offer struct {
	ID        string   `json:"id"`
	Source    string   `json:"source"`
	Successor string   `json:"successor"`
	Actions   []string `json:"actions"`
	Accepted  bool     `json:"accepted"`
}

// Acceptance is what became of an offer's work.
type Acceptance struct {
	Offer string            `json:"offer"`
	Moved map[string]string `json:"moved" doc:"The new action for each old one."`
	Left  []string          `json:"left,omitempty" doc:"Those that stay behind: they have run or run out, or might repeat an effect."`
}

// Transfer makes an offer. Nothing moves until the successor's holder accepts it.
func (o *Operator) Transfer(ctx context.Context, t Transfer) (Offer, error) {
	return post[Offer](ctx, o.conn, "/offers", t)
}

// Offers lists the offers made to the agent's mandate.
func (a *Agent) Offers(ctx context.Context) iter.Seq2[Offer, error] {
	return list[Offer](ctx, a.conn, "/offers", nil)
}

// Accept takes over an offer's work, which is then judged under the agent's own
// mandate. Calling it again is safe.
func (a *Agent) Accept(ctx context.Context, offer string) (Acceptance, error) {
	return post[Acceptance](ctx, a.conn, "/offers"+segment(offer)+"/accept", nil)
}
