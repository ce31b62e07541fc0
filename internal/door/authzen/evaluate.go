package authzen

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// decision holds only what an agent may be told, since a gateway may pass it on.
type decision struct {
	Decision bool `json:"decision"`
	Context  struct {
		Action  action.ID      `json:"action,omitzero"`
		Verdict action.Verdict `json:"verdict"`
		Code    action.Code    `json:"code,omitzero"`
		Reason  string         `json:"reason,omitzero"`
		Error   *failure       `json:"error,omitzero"`
	} `json:"context"`
}

func permitted(id action.ID) (d decision) {
	d.Decision, d.Context.Action, d.Context.Verdict = true, id, action.Allow
	return d
}

func refused(r *action.Refusal) (d decision) {
	d.Context.Action, d.Context.Verdict, d.Context.Code, d.Context.Reason = r.Action, r.Verdict, r.Code, r.Message
	return d
}

func (f *failure) decision() (d decision) {
	d.Context.Error = f
	return d
}

// enforcer is the caller of one request.
type enforcer struct {
	*Door
	name    string
	servers []Server // those that it may ask about
	ref     string
	began   time.Time
}

func (e *enforcer) evaluate(ctx context.Context, q evaluation) decision {
	if failed := q.check(); failed != nil {
		return failed.decision()
	}
	server, failed := e.server(q.Context.Server)
	if failed != nil {
		return failed.decision()
	}
	name, args, failed := q.call()
	if failed != nil {
		return failed.decision()
	}
	m, err := e.holder(ctx, server, q.Subject)
	switch {
	case errors.Is(err, mandate.ErrUnknown):
		return refused(broker.Refuse("", action.NoMandate, ""))
	case err != nil:
		return e.unavailable(err)
	case q.opensSession():
		return e.welcome(ctx, m, server)
	}
	p, err := e.Broker.Allow(ctx, broker.OutsideCall{
		Asker: store.Asker{Door: action.AuthZEN, By: e.name}, Mandate: m, Tool: tool.Join(server.Name, name), Args: args,
		Ref: e.ref, Facts: q.Context.Facts, DryRun: q.Context.DryRun, Hold: server.Hold - time.Since(e.began),
	})
	switch {
	case err != nil:
		return invalid("%v", err).decision()
	case p.Allowed:
		return permitted(p.Action)
	}
	return refused(p.Refusal)
}

func (e *enforcer) server(name string) (Server, *failure) {
	switch i := slices.IndexFunc(e.servers, func(s Server) bool { return s.Name == name }); {
	case i >= 0:
		return e.servers[i], nil
	case name != "":
		return Server{}, fail(http.StatusForbidden, "%.80q is not a server with door: authzen that has %s among its enforcers", name, e.name)
	case len(e.servers) > 1:
		return Server{}, invalid("%s enforces for several servers: say which as context.server", e.name)
	}
	return e.servers[0], nil
}

func (e *enforcer) holder(ctx context.Context, server Server, subject *entity) (*mandate.Mandate, error) {
	if subject.Type != "mandate" {
		binding, err := e.Store.Binding(ctx, mandate.Subject{Issuer: server.Issuer, ID: subject.ID})
		return binding.Mandate, err
	}
	if !mandate.Plain(subject.ID) {
		return nil, mandate.ErrUnknown
	}
	chain, err := e.Store.Chain(ctx, mandate.ID(subject.ID))
	if err != nil {
		return nil, err
	}
	return &chain[0].Mandate, nil
}

// welcome permits a mandate that could call some tool of the server just now.
func (e *enforcer) welcome(ctx context.Context, m *mandate.Mandate, server Server) decision {
	switch code, err := e.Store.Barred(ctx, e.began, m.ID, tool.Join(server.Name, "")); {
	case err != nil:
		return e.unavailable(err)
	case code != "":
		return refused(broker.Refuse("", code, ""))
	case !slices.ContainsFunc(m.Tools, func(g tool.Glob) bool { return g.MatchServer(server.Name) }):
		return refused(broker.Refuse("", action.Denied, ""))
	}
	return permitted("")
}

func (e *enforcer) unavailable(err error) decision {
	e.Log.Error("cannot answer an enforcer", "error", err)
	return refused(broker.Refuse("", action.StateUnavailable, ""))
}
