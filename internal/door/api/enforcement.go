package api

import (
	"context"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func (s *server) enforcementRoutes() {
	forOperators(s, mandate.Auditor, get("/keys/{purpose}", "get-signing-key", "Get the public key of the fence, or of signals"), s.getSigningKey)
	forOperators(s, mandate.Admin, post("/keys/{purpose}/replace", "replace-signing-key", "Replace that key"), s.replaceSigningKey)
	forOperators(s, mandate.Enforcer, get("/leases/unreleased", "list-unreleased", "List the caller's leases on revoked mandates"), s.listUnreleased)
	forOperators(s, mandate.Enforcer, post("/mandates/{id}/release", "release-mandate", "Confirm that a revoked mandate is refused, with no call in flight"), s.release)
}

type whichKey struct {
	Purpose string `path:"purpose" enum:"fence,signals"`
}

func (s *server) getSigningKey(ctx context.Context, _ string, in *whichKey) (client.SigningKey, error) {
	key, err := s.Store.PublicKey(ctx, in.Purpose)
	return client.SigningKey{Purpose: in.Purpose, Key: key}, err
}

func (s *server) replaceSigningKey(_ context.Context, by string, in *whichKey) (client.SigningKey, error) {
	key, err := s.Store.ReplaceSigningKey(in.Purpose, by)
	return client.SigningKey{Purpose: in.Purpose, Key: key}, err
}

func (s *server) listUnreleased(ctx context.Context, by string, in *Paging) (client.Page[client.Lease], error) {
	ids, err := s.Store.Unreleased(ctx, by)
	all := make([]client.Lease, len(ids))
	for i, id := range ids {
		all[i].Mandate = string(id)
	}
	return pageOf(all, *in, func(l client.Lease) string { return l.Mandate }), s.discreet(err)
}

func (s *server) release(_ context.Context, by string, in *remarked) (client.Release, error) {
	entry, err := s.Store.Release(mandate.ID(in.ID), by, in.note())
	return client.Release{Mandate: in.ID, Entry: entry}, s.discreet(err)
}
