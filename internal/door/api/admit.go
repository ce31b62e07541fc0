package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// admit runs before any of a request is parsed. It enforces what the OpenAPI
// document says of the route, and refuses a route of which that says nothing.
func (s *server) admit(ctx huma.Context, next func(huma.Context)) {
	in, w := humago.Unwrap(ctx)
	token := access.Bearer(in)
	var caller any
	var err error
	switch needs := ctx.Operation().Security; {
	case len(needs) == 1 && needs[0][agentScheme] != nil && s.Guard.Agents.Takes(token):
		var expires time.Time
		caller, expires, err = s.agentByJWT(ctx.Context(), w, in)
		ctx = huma.WithValue(ctx, lapseKey{}, expires)
	case len(needs) == 1 && needs[0][agentScheme] != nil:
		if caller, err = s.agent(ctx.Context(), token); err != nil && problemOf(err).Status == http.StatusUnauthorized {
			s.Guard.Agents.Challenge(w, in, nil)
		}
	case len(needs) == 1 && len(needs[0][operatorScheme]) == 1:
		if caller, err = s.operator(ctx.Context(), token, mandate.Role(needs[0][operatorScheme][0])); err == nil && s.Observe {
			w.Header().Set(ModeHeader, "observe") // not to agents, who might behave otherwise
		}
	case len(needs) == 1 && needs[0][linkScheme] != nil:
		caller, err = s.link(ctx.Context(), token)
	default:
		err = forbidden("this route is open to nobody")
	}
	if keys := in.Header.Values("Idempotency-Key"); err == nil && keys != nil && (len(keys) > 1 || keys[0] == "") {
		err = invalid("Idempotency-Key is empty or given twice: give one key, or leave the header out") // as when a variable is unset
	}
	if err == nil {
		in.Header.Set("Content-Type", "application/json") // every body is, though curl -d calls it a form
		next(huma.WithValue(ctx, callerKey{}, caller))
		return
	}
	p := problemOf(err)
	if p.Status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "" {
		access.Challenge(w, token)
	}
	p.write(w)
}

// agent admits a mandate that is revoked or expired too: it may still read.
func (s *server) agent(ctx context.Context, token mandate.Token) (*mandate.Mandate, error) {
	m, err := s.Store.Holder(ctx, token)
	if errors.Is(err, mandate.ErrUnknown) {
		return nil, unauthenticated("this route needs a mandate's token, as Authorization: Bearer TOKEN; `proviso mandate grant` makes one")
	}
	return m, s.discreet(err)
}

func (s *server) operator(ctx context.Context, token mandate.Token, least mandate.Role) (none mandate.Session, err error) {
	if s.owner != nil {
		return mandate.Session{Name: s.owner.Name, Role: s.owner.Role}, nil
	}
	switch o, err := s.Store.Operator(ctx, token); {
	case errors.Is(err, store.ErrNoOperator):
		return none, unauthenticated("this route needs an operator's token, as Authorization: Bearer TOKEN; `proviso operator add` makes one")
	case err != nil:
		return none, s.discreet(err)
	case !o.Role.Includes(least):
		return none, forbidden(fmt.Sprintf("this needs the role %s, and %s has the role %s", least, o.Name, o.Role))
	default:
		return o, nil
	}
}

// agentByJWT is [server.agent] for an identity provider's token.
func (s *server) agentByJWT(ctx context.Context, w http.ResponseWriter, in *http.Request) (*mandate.Mandate, time.Time, error) {
	m, expires, err := s.Guard.Agents.Admit(ctx, access.Bearer(in))
	denial, denied := errors.AsType[*access.DeniedError](err)
	if !denied {
		return m, expires, s.discreet(err)
	}
	s.Guard.Agents.Challenge(w, in, err)
	code := map[int]string{
		http.StatusUnauthorized: client.CodeUnauthenticated, http.StatusForbidden: client.CodeForbidden, http.StatusServiceUnavailable: client.CodeStateUnavailable,
	}[denial.Status]
	return nil, expires, newProblem(denial.Status, code, err.Error())
}

// lapseKey has the time at which the request's token expires, if it does.
type lapseKey struct{}

// whileValid shortens a wait that would outlast the request's token.
func (s *server) whileValid(ctx context.Context, wait time.Duration) time.Duration {
	if expires, ok := ctx.Value(lapseKey{}).(time.Time); ok {
		return min(wait, max(expires.Sub(s.Now()), 0))
	}
	return wait
}
