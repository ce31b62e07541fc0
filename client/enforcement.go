package client

import (
	"context"
	"iter"
)

// SigningKey is the public half of a key that every node signs with.
type SigningKey struct {
	Purpose string `json:"purpose" enum:"fence,signals"`
	Key     string `json:"key" doc:"Its SubjectPublicKeyInfo in base64, as in the body of a PEM file."`
}

// SigningKey returns the key for "fence" or "signals", which is made on first need.
func (o *Operator) SigningKey(ctx context.Context, purpose string) (SigningKey, error) {
	return get[SigningKey](ctx, o.conn, "/keys"+segment(purpose), nil)
}

// ReplaceSigningKey makes a new key, on the node that answers, in place of one that is lost or leaked.
func (o *Operator) ReplaceSigningKey(ctx context.Context, purpose string) (SigningKey, error) {
	return post[SigningKey](ctx, o.conn, "/keys"+segment(purpose)+"/replace", nil)
}

// Release is an enforcer's confirmation of a cut.
type Release struct {
	Mandate string `json:"mandate"`
	Entry   int64  `json:"entry" doc:"The ledger entry that records it."`
}

// Release confirms that the caller, an enforcer, refuses a revoked mandate and
// all below it, and has none of their calls in flight. That ends its leases.
func (o *Operator) Release(ctx context.Context, mandate, note string) (Release, error) {
	return post[Release](ctx, o.conn, "/mandates"+segment(mandate)+"/release", Remark{Note: note})
}

// Lease is one that an enforcer holds.
type Lease struct {
	Mandate string `json:"mandate"`
}

// Unreleased lists the caller's leases on mandates that are revoked.
func (o *Operator) Unreleased(ctx context.Context) iter.Seq2[Lease, error] {
	return list[Lease](ctx, o.conn, "/leases/unreleased", nil)
}
