package client

import (
	"context"
	"iter"
)

// Scope is what a freeze covers. Exactly one field is set.
type Scope struct {
	Mandate string `json:"mandate,omitzero" doc:"This mandate and all below it."`
	Server  string `json:"server,omitzero"`
	All     bool   `json:"all,omitzero"`
}

// Freeze asks for a scope to be paused, or resumed.
type Freeze struct {
	Scope
	Note string `json:"note,omitzero" doc:"Why, for the ledger."`
}

// FreezeState is how a scope stands. Another freeze may cover it too.
type FreezeState struct {
	Scope
	Frozen  bool `json:"frozen"`
	Already bool `json:"already" doc:"It was so before the request."`
}

// Freeze succeeds only once no process can start another action in the scope.
// Queued work and reviews are kept for the thaw.
func (o *Operator) Freeze(ctx context.Context, f Freeze) (FreezeState, error) {
	return post[FreezeState](ctx, o.conn, "/freeze", f)
}

// Thaw ends the freeze of just that scope.
func (o *Operator) Thaw(ctx context.Context, f Freeze) (FreezeState, error) {
	return post[FreezeState](ctx, o.conn, "/thaw", f)
}

// Frozen lists the scopes that are frozen.
func (o *Operator) Frozen(ctx context.Context) iter.Seq2[Scope, error] {
	return list[Scope](ctx, o.conn, "/frozen", nil)
}
