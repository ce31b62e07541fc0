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

// The kinds of credential.
const (
	agentScheme    = "mandate"
	operatorScheme = "operator"
	linkScheme     = "link"
)

var securitySchemes = map[string]*huma.SecurityScheme{
	agentScheme:    {Type: "http", Scheme: "bearer", Description: "A mandate's token, or a JWT of its subject."},
	operatorScheme: {Type: "http", Scheme: "bearer", Description: "An operator's token, or a session's. Each route names the least role that it needs: auditor, reviewer or admin."},
	linkScheme:     {Type: "http", Scheme: "bearer", Description: "The token of a one-time link."},
}

// ModeHeader is on every answer to an operator while the rules are not enforced.
const ModeHeader = "Proviso-Mode"

// maxBody is the limit of a request's body, unless its route has another.
const maxBody = 4 << 20

func get(path, id, summary string) huma.Operation {
	return operation(http.MethodGet, path, id, summary)
}
func post(path, id, summary string) huma.Operation {
	return operation(http.MethodPost, path, id, summary)
}

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{
		Method: method, Path: "/v1" + path, OperationID: id, Summary: summary,
		MaxBodyBytes: maxBody, BodyReadTimeout: time.Minute,
		SkipValidateBody: true, // strictJSON checks its shape, and the core its meaning
	}
}

// forAgents adds a route that takes a mandate's token.
func forAgents[I, O any](s *server, op huma.Operation, handle func(ctx context.Context, m *mandate.Mandate, in *I) (O, error)) {
	op.Tags, op.Security = []string{"agents"}, []map[string][]string{{agentScheme: {}}}
	register(s, op, func(ctx context.Context, m *mandate.Mandate, in *I) (O, error) {
		out, err := handle(ctx, m, in)
		return out, s.discreet(err)
	})
}

// forOperators adds a route that takes an operator's token. The handler gets
// that operator's name. To stream, it returns a func(huma.Context).
func forOperators[I, O any](s *server, least mandate.Role, op huma.Operation, handle func(ctx context.Context, by string, in *I) (O, error)) {
	op.Tags, op.Security = []string{"operators"}, []map[string][]string{{operatorScheme: {string(least)}}}
	register(s, op, func(ctx context.Context, who mandate.Session, in *I) (O, error) { return handle(ctx, who.Name, in) })
}

// operatorOf returns who calls an operator's route, with the role.
func operatorOf(ctx context.Context) mandate.Session { return ctx.Value(callerKey{}).(mandate.Session) }

// Named is the ID in a route's path. Like [Paging], it is exported for huma.
type Named struct {
	ID string `path:"id"`
}

// remarked is a request about something, with an optional note.
type remarked struct {
	Named
	Body *client.Remark
}

func (r *remarked) note() string {
	if r.Body == nil {
		return ""
	}
	return r.Body.Note
}

type callerKey struct{}

type output[O any] struct{ Body O }

func register[Caller, I, O any](s *server, op huma.Operation, handle func(context.Context, Caller, *I) (O, error)) {
	huma.Register(s.api, op, func(ctx context.Context, in *I) (*output[O], error) {
		body, err := handle(ctx, ctx.Value(callerKey{}).(Caller), in)
		if err != nil {
			return nil, problemOf(err)
		}
		return &output[O]{body}, nil
	})
}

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

// discreet keeps what is wrong with the state, which may name paths and hosts,
// for the log.
func (s *server) discreet(err error) error {
	if !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	if errors.Is(err, store.ErrRolledBack) {
		return newProblem(http.StatusServiceUnavailable, client.CodeStateUnavailable,
			"the gateway's database was restored or rolled back: nothing starts until `proviso state recover` has been run there")
	}
	s.Log.Error("cannot answer a request", "error", err)
	return newProblem(http.StatusServiceUnavailable, client.CodeStateUnavailable, "the gateway cannot use its state: try again later")
}
