package api

import (
	"context"
	"fmt"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

func (s *server) serverRoutes() {
	forOperators(s, mandate.Auditor, get("/servers", "list-servers", "List the servers, with their health as this gateway sees it"), s.listServers)
	forOperators(s, mandate.Auditor, get("/servers/{id}", "get-server", "Get a server with its tools"), s.getServer)
}

func (s *server) listServers(_ context.Context, _ string, in *Paging) (client.Page[client.Server], error) {
	if s.Broker == nil {
		return client.Page[client.Server]{}, errNoGateway
	}
	var all []client.Server
	for _, h := range s.Broker.Health() {
		all = append(all, s.viewServer(h))
	}
	all = append(all, s.outsideServers()...)
	return pageOf(all, *in, func(server client.Server) string { return server.Name }), nil
}

func (s *server) outsideServers() (all []client.Server) {
	for _, name := range s.Servers {
		if s.Door != nil && s.Door(name) != "" {
			all = append(all, client.Server{Name: name, Health: string(upstream.Unchecked), Door: string(s.Door(name))})
		}
	}
	return all
}

func (s *server) viewServer(h upstream.Health) client.Server {
	view := client.Server{Name: h.Name, Health: string(h.Condition), Protocol: h.Protocol, ToolCount: len(h.Tools)}
	if h.Problem != nil {
		view.Problem = s.Broker.Hide(h.Problem.Error())
	}
	return view
}

func (s *server) getServer(_ context.Context, _ string, in *Named) (none client.Server, _ error) {
	if s.Broker == nil {
		return none, errNoGateway
	}
	for _, h := range s.Broker.Health() {
		if h.Name != in.ID {
			continue
		}
		view, rules := s.viewServer(h), s.Broker.Policy()
		for _, t := range h.Tools {
			description := mcpwire.GetText(t.Definition, "description")
			view.Tools = append(view.Tools, client.ServerTool{
				Name: s.Broker.Hide(string(t.Name)), Description: s.Broker.Hide(description), Idempotent: t.Idempotent, Offered: rules.Offers(t.Name),
			})
		}
		return view, nil
	}
	for _, view := range s.outsideServers() {
		if view.Name == in.ID {
			return view, nil
		}
	}
	return none, notFound(fmt.Sprintf("the configuration has no server %.80q", in.ID))
}
