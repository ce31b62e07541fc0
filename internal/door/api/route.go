package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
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
