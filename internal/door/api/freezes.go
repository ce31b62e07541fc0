package api

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (s *server) freezeRoutes() {
	forOperators(s, mandate.Auditor, get("/frozen", "list-frozen", "List what is frozen"), s.listFrozen)
	forOperators(s, mandate.Admin, post("/freeze", "freeze", "Pause a mandate's subtree, a server, or everything"), s.freezer(true))
	forOperators(s, mandate.Admin, post("/thaw", "thaw", "End a freeze"), s.freezer(false))
}

func (s *server) listFrozen(ctx context.Context, _ string, in *Paging) (client.Page[client.Scope], error) {
	scopes, err := s.Store.Frozen(ctx)
	all := make([]client.Scope, len(scopes))
	for i, scope := range scopes {
		all[i] = client.Scope{Mandate: string(scope.Mandate), Server: scope.Server, All: scope == store.Scope{}}
	}
	return pageOf(all, *in, func(c client.Scope) string { return c.Mandate + "/" + c.Server }), err
}

type freezeInput struct{ Body client.Freeze }

func (s *server) freezer(frozen bool) func(context.Context, string, *freezeInput) (client.FreezeState, error) {
	return func(_ context.Context, by string, in *freezeInput) (state client.FreezeState, err error) {
		f := in.Body
		// To the store an empty scope is everything, which a missing value must not become.
		if !exactlyOne(f.Mandate != "", f.Server != "", f.All) {
			return state, invalid("give exactly one of mandate, server and all")
		}
		// A misspelt server would look frozen. One that has left the configuration can still be thawed.
		unknown := f.Server != "" && !slices.Contains(s.Servers, f.Server)
		changed := false
		if !unknown || !frozen {
			changed, err = s.Store.Freeze(store.Scope{Mandate: mandate.ID(f.Mandate), Server: f.Server}, frozen, by, f.Note)
		}
		if err == nil && unknown && !changed {
			err = notFound(fmt.Sprintf("no such server: %.80q; the configuration has [%s]", f.Server, strings.Join(s.Servers, ", ")))
		}
		return client.FreezeState{Scope: f.Scope, Frozen: frozen, Already: !changed}, err
	}
}

func exactlyOne(given ...bool) bool {
	i := slices.Index(given, true)
	return i >= 0 && !slices.Contains(given[i+1:], true)
}
