package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// LinkPath is the console's page that takes a link. The token follows it as a
// fragment, which a browser never sends, so no log or preview gets it.
const LinkPath = "/console/link"

func (s *server) sessionRoutes() {
	signIn := post("/session", "sign-in", "Trade a link's token for a session's")
	signIn.Tags, signIn.Security = []string{"operators"}, []map[string][]string{{linkScheme: {}}}
	register(s, signIn, s.signIn)

	forOperators(s, mandate.Auditor, post("/links", "make-link", "Make a one-time link that signs in as the caller"), s.makeLink)
	forOperators(s, mandate.Auditor, get("/session", "get-session", "Get the caller's name and role"), s.getSession)
	forOperators(s, mandate.Auditor, operation(http.MethodDelete, "/session", "sign-out", "End the caller's session"), s.signOut)
	forOperators(s, mandate.Auditor, get("/sessions", "list-sessions", "List who is signed in"), s.listSessions)
	forOperators(s, mandate.Admin, operation(http.MethodDelete, "/sessions/{id}", "end-session", "End a session"), s.endSession)
}

func (s *server) makeLink(ctx context.Context, by string, in *struct{ Body *client.Link }) (client.Link, error) {
	caller, asked := operatorOf(ctx), cmp.Or(in.Body, new(client.Link))
	role := cmp.Or(mandate.Role(asked.Role), caller.Role)
	switch {
	case *asked != client.Link{Role: asked.Role}:
		return client.Link{}, invalid("give at most a role: a link has the caller's own name")
	case !role.Includes(mandate.Auditor):
		return client.Link{}, invalid(fmt.Sprintf("%.50q is not a person's role: choose admin, reviewer or auditor", role))
	case !caller.Role.Includes(role):
		return client.Link{}, forbidden(fmt.Sprintf("%s has the role %s, so cannot sign in as %s", by, caller.Role, role))
	case caller.ID != "": // or it would never have to end
		return client.Link{}, errors.New("a session cannot make a link: use an operator's token, or sign in again")
	}
	link, token, err := s.Store.MakeLink(by, role)
	return client.Link{Name: link.Name, Role: string(link.Role), Expires: link.Expires, URL: s.URL + LinkPath + "#" + string(token)}, err
}

// link only reads, so that a stranger's request never takes the ledger's lock.
func (s *server) link(ctx context.Context, token mandate.Token) (mandate.Token, error) {
	_, err := s.Store.Link(ctx, token)
	return token, s.linkError(err)
}

func (s *server) linkError(err error) error {
	if errors.Is(err, store.ErrNoLink) {
		return unauthenticated(err.Error() + "; `proviso console` makes another")
	}
	return s.discreet(err)
}

func (s *server) signIn(_ context.Context, link mandate.Token, _ *struct{}) (client.Session, error) {
	opened, token, err := s.Store.Redeem(link)
	return viewSession(opened, token), s.linkError(err)
}

func (s *server) getSession(ctx context.Context, _ string, _ *struct{}) (client.Session, error) {
	return viewSession(operatorOf(ctx), ""), nil
}

func (s *server) signOut(ctx context.Context, by string, _ *struct{}) (empty, error) {
	id := operatorOf(ctx).ID
	if id == "" {
		return empty{}, errors.New("this token is not a session's: `proviso operator remove` ends an operator's")
	}
	return empty{}, s.Store.EndSession(id, by)
}

func (s *server) listSessions(ctx context.Context, _ string, in *Paging) (client.Page[client.Session], error) {
	sessions, err := s.Store.Sessions(ctx)
	all := make([]client.Session, len(sessions))
	for i, open := range sessions {
		all[i] = viewSession(open, "")
	}
	return pageOf(all, *in, func(open client.Session) string { return open.ID }), err
}

func (s *server) endSession(_ context.Context, by string, in *Named) (empty, error) {
	return empty{}, s.Store.EndSession(in.ID, by)
}

func viewSession(s mandate.Session, token mandate.Token) client.Session {
	return client.Session{ID: s.ID, Name: s.Name, Role: string(s.Role), Started: s.Started, Expires: s.Expires, Token: string(token)}
}
