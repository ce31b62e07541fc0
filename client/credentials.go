package client

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// Credential is an operator's name and role.
type Credential struct {
	Name  string    `json:"name"`
	Role  string    `json:"role" enum:"admin,reviewer,auditor,enforcer,supplier"`
	Added time.Time `json:"added,omitzero" readOnly:"true"`
	Token string    `json:"token,omitzero" readOnly:"true" doc:"Given once, when the operator is added."`
}

// AddOperator makes a credential whose role is admin, reviewer, auditor, enforcer
// or supplier. Its token is returned here and never again.
func (o *Operator) AddOperator(ctx context.Context, name, role string) (Credential, error) {
	return post[Credential](ctx, o.conn, "/operators", Credential{Name: name, Role: role})
}

// Operators lists the credentials by name.
func (o *Operator) Operators(ctx context.Context) iter.Seq2[Credential, error] {
	return list[Credential](ctx, o.conn, "/operators", nil)
}

// RemoveOperator ends a credential.
func (o *Operator) RemoveOperator(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, o.conn, request{method: http.MethodDelete, path: "/operators" + segment(name)})
	return err
}
