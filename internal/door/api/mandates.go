package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func (s *server) mandateRoutes() {
	forAgents(s, get("/agent/mandate", "get-own-mandate", "Get the mandate, with the use of its budgets"), s.getOwnMandate)
	forAgents(s, get("/agent/tools", "list-tools", "List the tools that the mandate may propose"), s.listTools)
	forAgents(s, post("/agent/mandates", "delegate", "Make a narrower mandate, and get its token"), s.delegate)
	forAgents(s, post("/agent/mandates/{id}/revoke", "revoke-own-mandate", "Revoke the mandate, or one below it"), s.revokeOwn)

	forOperators(s, mandate.Auditor, get("/mandates", "list-mandates", "List the mandates"), s.listMandates)
	forOperators(s, mandate.Auditor, get("/mandates/{id}", "get-mandate", "Get a mandate, with the use of its budgets"), s.getMandate)
	forOperators(s, mandate.Admin, post("/mandates", "grant", "Grant a mandate, and get its token"), s.grant)
	forOperators(s, mandate.Admin, post("/mandates/{id}/revoke", "revoke", "Revoke a mandate and all below it"), s.revoke)
}

// owns returns nil if id is m or lies below it. Any other mandate is unknown to m.
func (s *server) owns(ctx context.Context, m *mandate.Mandate, id mandate.ID) error {
	chain, err := s.Store.Chain(ctx, id)
	if err == nil && !chain.Includes(m.ID) {
		return fmt.Errorf("%w: %.80q", mandate.ErrUnknown, id)
	}
	return err
}

func (s *server) getOwnMandate(ctx context.Context, m *mandate.Mandate, _ *struct{}) (client.Mandate, error) {
	return s.viewMandate(ctx, m.ID)
}

func (s *server) getMandate(ctx context.Context, _ string, in *Named) (client.Mandate, error) {
	return s.viewMandate(ctx, mandate.ID(in.ID))
}

func (s *server) listMandates(ctx context.Context, _ string, in *Paging) (page client.Page[client.Mandate], err error) {
	ids, err := s.Store.MandatePage(ctx, mandate.ID(in.After), in.Limit)
	for _, id := range ids {
		view, err := s.viewMandate(ctx, id)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, view)
	}
	if len(ids) == in.Limit {
		page.Next = string(ids[len(ids)-1])
	}
	return page, err
}

func (s *server) viewMandate(ctx context.Context, id mandate.ID) (client.Mandate, error) {
	chain, err := s.Store.Chain(ctx, id)
	if err != nil {
		return client.Mandate{}, err
	}
	view, castErr := recast[client.Mandate](chain[0].Mandate)
	used, usedErr := s.Store.Used(ctx, &chain[0].Mandate)
	status, statusErr := s.status(ctx, chain)
	if err := errors.Join(castErr, usedErr, statusErr); err != nil {
		return view, err
	}
	for i := range view.Budgets {
		view.Budgets[i].Used = used[i]
	}
	view.Status, view.Cut = status, chain.Cut()
	if view.Cut != nil {
		view.Report, err = s.Store.LastReport(ctx, id)
	}
	return view, err
}

func (s *server) status(ctx context.Context, chain mandate.Chain) (string, error) {
	allFrozen, err := s.Store.AllFrozen(ctx)
	switch why := chain.Active(s.Now()); {
	case errors.Is(why, mandate.ErrRevoked):
		return "revoked", err
	case errors.Is(why, mandate.ErrExpired):
		return "expired", err
	case why != nil || allFrozen:
		return "frozen", err
	}
	return "active", err
}

func (s *server) listTools(ctx context.Context, m *mandate.Mandate, in *Paging) (client.Page[client.Tool], error) {
	if s.Broker == nil {
		return client.Page[client.Tool]{}, errNoGateway
	}
	tools, err := s.Broker.Tools(ctx, m)
	all := make([]client.Tool, len(tools))
	for i, t := range tools {
		all[i] = client.Tool{Name: string(t.Name), Idempotent: t.Idempotent, Definition: []byte(t.Definition)}
	}
	return pageOf(all, *in, func(t client.Tool) string { return t.Name }), err
}

// unlessFrozen keeps a frozen agent from changing what an operator is looking into.
func (s *server) unlessFrozen(ctx context.Context, m *mandate.Mandate) error {
	chain, err := s.Store.Chain(ctx, m.ID)
	if err != nil {
		return err
	}
	status, err := s.status(ctx, chain)
	if err == nil && status == "frozen" {
		return fmt.Errorf("%s must wait for the thaw: %w", m.ID, mandate.ErrFrozen)
	}
	return err
}

// maxAgentNote bounds what an agent can write into a note, which is never erased.
const maxAgentNote = 4 << 10

func (s *server) revokeOwn(ctx context.Context, m *mandate.Mandate, in *remarked) (client.Revocation, error) {
	if len(in.note()) > maxAgentNote {
		return client.Revocation{}, invalid(fmt.Sprintf("nothing was revoked: shorten the note to %d bytes", maxAgentNote))
	}
	if err := s.owns(ctx, m, mandate.ID(in.ID)); err != nil {
		return client.Revocation{}, err
	}
	return s.revoke(ctx, string(m.ID), in)
}

func (s *server) revoke(ctx context.Context, by string, in *remarked) (client.Revocation, error) {
	r, err := s.Store.Revoke(ctx, mandate.ID(in.ID), by, in.note())
	if err != nil {
		return client.Revocation{}, err
	}
	return recast[client.Revocation](r)
}
