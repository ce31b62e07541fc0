package api

import (
	"context"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func (s *server) transferRoutes() {
	forAgents(s, get("/agent/offers", "list-offers", "List the offers made to the mandate"), s.listOffers)
	forAgents(s, post("/agent/offers/{id}/accept", "accept", "Take over an offer's work"), s.accept)

	forOperators(s, mandate.Admin, post("/offers", "transfer", "Offer queued work to a successor"), s.transfer)
}

func (s *server) transfer(ctx context.Context, by string, in *struct{ Body client.Transfer }) (client.Offer, error) {
	t := in.Body
	if t.Actions != nil && len(t.Actions) == 0 {
		return client.Offer{}, invalid("the list of actions is empty: name some, or leave it out to offer all")
	}
	only := make([]action.ID, len(t.Actions))
	for i, id := range t.Actions {
		only[i] = action.ID(id)
	}
	offer, err := s.Store.Offer(ctx, mandate.ID(t.Source), mandate.ID(t.Successor), only, by, t.Note)
	if err != nil {
		return client.Offer{}, err
	}
	return recast[client.Offer](offer)
}

func (s *server) listOffers(ctx context.Context, m *mandate.Mandate, in *Paging) (client.Page[client.Offer], error) {
	offers, err := s.Store.Offers(ctx, m.ID)
	if err != nil {
		return client.Page[client.Offer]{}, err
	}
	all, err := recast[[]client.Offer](offers)
	return pageOf(all, *in, func(o client.Offer) string { return o.ID }), err
}

func (s *server) accept(ctx context.Context, m *mandate.Mandate, in *Named) (client.Acceptance, error) {
	accepted, err := s.Store.Accept(ctx, in.ID, m.ID)
	if err != nil {
		return client.Acceptance{}, err
	}
	return recast[client.Acceptance](accepted)
}
