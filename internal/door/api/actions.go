package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

func (s *server) actionRoutes() {
	forAgents(s, post("/agent/actions", "propose", "Propose an action"), s.propose)
	forAgents(s, get("/agent/actions", "list-own-actions", "List the open actions of the mandate's subtree"), s.listOwnActions)
	forAgents(s, get("/agent/actions/{id}", "follow", "Get an action, or wait for it"), s.follow)
	forAgents(s, post("/agent/actions/{id}/cancel", "cancel-own-action", "Withdraw an action that waits"), s.cancelOwn)

	forOperators(s, mandate.Auditor, get("/actions", "list-actions", "List the open actions"), s.listActions)
	forOperators(s, mandate.Auditor, get("/actions/{id}", "get-action", "Get an action"), s.getAction)
	forOperators(s, mandate.Admin, post("/actions/{id}/cancel", "cancel-action", "Withdraw an action that waits"), s.cancel)
	forOperators(s, mandate.Admin, post("/actions/{id}/resolve", "resolve-action", "Say what became of an action in doubt"), s.resolve)
	forOperators(s, mandate.Admin, post("/actions/{id}/follow-up", "follow-up-action", "Say who answers for an action's effect"), s.followUp)
}

var errNoGateway = errors.New("this needs a running gateway")

func (s *server) propose(ctx context.Context, m *mandate.Mandate, in *struct {
	Waiting
	Key  string `header:"Idempotency-Key" doc:"Under one mandate, the same key gives the same action."`
	Body client.Proposal
}) (client.Action, error) {
	if s.Queue == nil {
		return client.Action{}, errNoGateway
	}
	p := in.Body
	id, refusal, err := s.Queue.Add(broker.Order{
		Mandate: m, Tool: tool.Name(p.Tool), Args: jsontext.Value(p.Args), Key: in.Key, At: p.At, Deadline: p.Deadline, Tries: p.Tries,
	})
	if err != nil {
		return client.Action{}, err
	}
	if telemetry.Mention(ctx, id); refusal != nil {
		refused := viewAction(store.Action{ID: id, Mandate: m.ID, Tool: tool.Name(p.Tool), State: action.Refused, Code: refusal.Code})
		refused.Message = refusal.Message
		return refused, nil
	}
	return s.awaitChanged(ctx, id, in.Waiting)
}

func (s *server) follow(ctx context.Context, m *mandate.Mandate, in *struct {
	Named
	Waiting
}) (client.Action, error) {
	if err := s.ownsAction(ctx, m, action.ID(in.ID)); err != nil {
		return client.Action{}, err
	}
	return s.await(ctx, action.ID(in.ID), in.Waiting)
}

func (s *server) await(ctx context.Context, id action.ID, w Waiting) (client.Action, error) {
	var a store.Action
	err := s.poll(ctx, w, id, func() (content bool, err error) {
		a, err = s.Store.Find(ctx, id)
		return !viewAction(a).Active, err
	})
	if err != nil {
		return client.Action{}, err
	}
	return s.explain(ctx, a)
}

func noAction(id action.ID) error { return fmt.Errorf("%w: %.80q", store.ErrNoAction, id) }

// ownsAction answers alike for an action that is another's and one that does not exist.
func (s *server) ownsAction(ctx context.Context, m *mandate.Mandate, id action.ID) error {
	a, err := s.Store.Find(ctx, id)
	if err == nil {
		err = s.owns(ctx, m, a.Mandate)
	}
	if errors.Is(err, mandate.ErrUnknown) {
		return noAction(id)
	}
	return err
}

type actionList struct {
	Paging
	Mandate string `query:"mandate" doc:"Only those of this mandate's subtree."`
}

func (s *server) listOwnActions(ctx context.Context, m *mandate.Mandate, in *actionList) (client.Page[client.Action], error) {
	if in.Mandate == "" {
		in.Mandate = string(m.ID)
	}
	if err := s.owns(ctx, m, mandate.ID(in.Mandate)); err != nil {
		return client.Page[client.Action]{}, err
	}
	return s.listActions(ctx, "", in)
}

func (s *server) listActions(ctx context.Context, _ string, in *actionList) (page client.Page[client.Action], err error) {
	if in.Mandate != "" {
		if _, err := s.Store.Chain(ctx, mandate.ID(in.Mandate)); err != nil {
			return page, err
		}
	}
	open, next, err := s.Store.OpenPage(ctx, store.OpenFilter{Subtree: mandate.ID(in.Mandate), After: action.ID(in.After), Limit: in.Limit})
	for _, a := range open {
		page.Items = append(page.Items, viewAction(a))
	}
	page.Next = string(next)
	return page, err
}

func (s *server) getAction(ctx context.Context, _ string, in *Named) (client.Action, error) {
	return s.await(ctx, action.ID(in.ID), Waiting{})
}

// changed returns an action as a change has left it, unless that failed.
func (s *server) changed(ctx context.Context, id string, err error) (client.Action, error) {
	if err != nil {
		return client.Action{}, err
	}
	return s.awaitChanged(ctx, action.ID(id), Waiting{})
}

func (s *server) awaitChanged(ctx context.Context, id action.ID, w Waiting) (client.Action, error) {
	a, err := s.await(ctx, id, w)
	if err != nil {
		return a, failed(s.discreet(err)) // the change was made, so this must not read as a refusal
	}
	return a, nil
}

func (s *server) cancelOwn(ctx context.Context, m *mandate.Mandate, in *Named) (client.Action, error) {
	if err := s.ownsAction(ctx, m, action.ID(in.ID)); err != nil {
		return client.Action{}, err
	}
	if err := s.unlessFrozen(ctx, m); err != nil {
		return client.Action{}, err
	}
	return s.cancel(ctx, string(m.ID), in)
}

func (s *server) cancel(ctx context.Context, by string, in *Named) (client.Action, error) {
	return s.changed(ctx, in.ID, s.Store.Cancel(action.ID(in.ID), by))
}

func (s *server) resolve(ctx context.Context, by string, in *struct {
	Named
	Body client.Resolution
}) (client.Action, error) {
	return s.changed(ctx, in.ID, s.Store.Resolve(action.ID(in.ID), action.Outcome(in.Body.Outcome), by, in.Body.Note))
}

func (s *server) followUp(ctx context.Context, by string, in *struct {
	Named
	Body client.FollowUp
}) (client.Action, error) {
	return s.changed(ctx, in.ID, s.Store.FollowUp(action.ID(in.ID), action.ID(in.Body.Reversal), in.Body.Owner, by, in.Body.Note))
}
