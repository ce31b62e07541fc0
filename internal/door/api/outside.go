package api

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

func (s *server) outsideRoutes() {
	forAgents(s, post("/agent/permissions", "ask", "Ask leave for a call that the agent's own host makes"), s.ask)
	forAgents(s, post("/agent/outcomes", "report-own-outcome", "Say what became of such a call"), s.reportOwn)

	forOperators(s, mandate.Enforcer, post("/outcomes", "report-outcome", "Say what became of a call that AuthZEN allowed"), s.reportEnforced)
	forOperators(s, mandate.Admin, post("/mandates/{id}/resolve-unreported", "resolve-unreported",
		"Say what became of all the uncertain actions that others performed"), s.resolveUnreported)
}

// Own asks and reports for one agent, as [client.Agent] does. A process that does
// only that can use it without the cost of making the routes.
type Own struct {
	Broker  *broker.Broker
	Store   *store.Store
	Mandate *mandate.Mandate
}

func (o Own) asker() store.Asker { return store.Asker{Door: action.Hook, By: string(o.Mandate.ID)} }

// Ask is [client.Agent.Ask].
func (o Own) Ask(ctx context.Context, c client.OwnCall) (client.Permission, error) {
	if o.Broker == nil {
		return client.Permission{}, errNoGateway
	}
	p, err := o.Broker.Allow(ctx, broker.OutsideCall{
		Asker: o.asker(), Mandate: o.Mandate, Tool: tool.Name(c.Tool), Args: jsontext.Value(c.Args), Ref: c.Ref, Hold: c.Wait,
	})
	view := client.Permission{Action: string(p.Action), Allowed: p.Allowed}
	if p.Refusal != nil {
		view.Code, view.Message = string(p.Refusal.Code), p.Refusal.Message
	}
	return view, err
}

// ReportOutcome is [client.Agent.ReportOutcome].
func (o Own) ReportOutcome(ctx context.Context, outcome client.Outcome) (client.Action, error) {
	return reportOutcome(ctx, o.Broker, o.Store, o.asker(), outcome, true)
}

func reportOutcome(ctx context.Context, b *broker.Broker, s *store.Store, by store.Asker, o client.Outcome, supplies bool) (client.Action, error) {
	if b == nil {
		return client.Action{}, errNoGateway
	}
	id, err := b.Report(ctx, broker.OutsideOutcome{
		Asker: by, Action: action.ID(o.Action), Ref: o.Ref, Outcome: action.Outcome(o.Outcome), Result: jsontext.Value(o.Result), Supplies: supplies,
	})
	if err != nil {
		return client.Action{}, err
	}
	a, err := s.Action(ctx, id)
	return viewAction(a), err
}

func (s *server) ask(ctx context.Context, m *mandate.Mandate, in *struct {
	Waiting
	Body client.OwnCall
}) (client.Permission, error) {
	in.Body.Wait = s.whileValid(ctx, time.Duration(in.Wait)*time.Second)
	return Own{s.Broker, s.Store, m}.Ask(ctx, in.Body)
}

func (s *server) reportOwn(ctx context.Context, m *mandate.Mandate, in *struct{ Body client.Outcome }) (client.Action, error) {
	return Own{s.Broker, s.Store, m}.ReportOutcome(ctx, in.Body)
}

func (s *server) reportEnforced(ctx context.Context, by string, in *struct{ Body client.Outcome }) (client.Action, error) {
	supplies := operatorOf(ctx).Role.Includes(mandate.Supplier)
	if len(in.Body.Result) > 0 && !supplies {
		return client.Action{}, forbidden("a result may feed facts, so it needs the role supplier: report the outcome without it")
	}
	a, err := reportOutcome(ctx, s.Broker, s.Store, store.Asker{Door: action.AuthZEN, By: by}, in.Body, supplies)
	return a, s.discreet(err)
}

func (s *server) resolveUnreported(ctx context.Context, by string, in *struct {
	Named
	Body client.Resolution
}) (resolved client.Resolved, err error) {
	resolved.Actions, err = s.Store.ResolveOutside(ctx, mandate.ID(in.ID), action.Outcome(in.Body.Outcome), by, in.Body.Note)
	return resolved, err
}
