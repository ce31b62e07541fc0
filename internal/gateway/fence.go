package gateway

import (
	"context"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

func readFence(r *configReader, s *upstream.Config, n *yamlfile.Node) {
	if setting(r, &s.Fenced, n, (*yamlfile.Node).Bool); s.Fenced && s.SSE {
		r.ok(n.Errorf("a server of the type sse cannot be fenced; use its streamable HTTP address, or remove fence"))
	}
}

// checkFenceKey keeps a node from starting that could sign no permit.
func checkFenceKey(ctx context.Context, state *State, servers []upstream.Config) (err error) {
	if slices.ContainsFunc(servers, func(s upstream.Config) bool { return s.Fenced }) {
		_, err = state.SigningKey(ctx, keys.Fence)
	}
	return err
}
