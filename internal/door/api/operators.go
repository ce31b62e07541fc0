package api

import (
	"context"
	"net/http"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func (s *server) operatorRoutes() {
	forOperators(s, mandate.Auditor, get("/operators", "list-operators", "List the operators"), s.listOperators)
	forOperators(s, mandate.Admin, post("/operators", "add-operator", "Add an operator, and get its token"), s.addOperator)
	forOperators(s, mandate.Admin, operation(http.MethodDelete, "/operators/{name}", "remove-operator", "Remove an operator"), s.removeOperator)
}

func (s *server) listOperators(ctx context.Context, _ string, in *Paging) (client.Page[client.Credential], error) {
	operators, err := s.Store.Operators(ctx)
	all := make([]client.Credential, len(operators))
	for i, o := range operators {
		all[i] = viewOperator(o, "")
	}
	return pageOf(all, *in, func(c client.Credential) string { return c.Name }), err
}

func (s *server) addOperator(_ context.Context, by string, in *struct{ Body client.Credential }) (client.Credential, error) {
	if in.Body.Token != "" || !in.Body.Added.IsZero() {
		return client.Credential{}, invalid("give only a name and a role: the gateway makes the token")
	}
	o, token, err := s.Store.AddOperator(in.Body.Name, mandate.Role(in.Body.Role), by)
	return viewOperator(o, token), err
}

// empty has a name, since the OpenAPI document needs one for each body.
type empty struct{}

func (s *server) removeOperator(_ context.Context, by string, in *struct {
	Name string `path:"name"`
}) (empty, error) {
	return empty{}, s.Store.RemoveOperator(in.Name, by)
}

func viewOperator(o mandate.Operator, token mandate.Token) client.Credential {
	return client.Credential{Name: o.Name, Role: string(o.Role), Added: o.Added, Token: string(token)}
}
