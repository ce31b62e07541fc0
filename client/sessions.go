package client

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// Session is a person who has signed in: an operator's credential that lapses.
// For a credential that does not, it has only the name and the role.
type Session struct {
	ID      string    `json:"id,omitzero"`
	Name    string    `json:"name" doc:"As the ledger has it: an operator's name, local:ACCOUNT or oidc:PERSON."`
	Role    string    `json:"role"`
	Started time.Time `json:"started,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Token   string    `json:"token,omitzero" doc:"Given once, at the sign-in."`
}

// Link signs one person in, once.
type Link struct {
	Name    string    `json:"name,omitzero" readOnly:"true"`
	Role    string    `json:"role,omitzero" enum:"admin,reviewer,auditor" doc:"The default, and the most, is the caller's."`
	URL     string    `json:"url,omitzero" readOnly:"true" doc:"For a browser. The part after # is the link's token."`
	Expires time.Time `json:"expires,omitzero" readOnly:"true"`
}

// Session says whose the token is.
func (o *Operator) Session(ctx context.Context) (Session, error) {
	return get[Session](ctx, o.conn, "/session", nil)
}

// MakeLink returns a link that signs in under the caller's name. An empty role
// means the caller's. A session can make none.
func (o *Operator) MakeLink(ctx context.Context, role string) (Link, error) {
	return post[Link](ctx, o.conn, "/links", Link{Role: role})
}

// SignIn trades the token of a [Link], given as the configuration's, for a session.
// The session's token is returned here and never again.
func SignIn(ctx context.Context, config Config) (Session, error) {
	c, err := newConn(config, "/v1")
	if err != nil {
		return Session{}, err
	}
	return post[Session](ctx, c, "/session", nil)
}

// SignOut ends the session whose token the caller has.
func (o *Operator) SignOut(ctx context.Context) error {
	_, err := call[struct{}](ctx, o.conn, request{method: http.MethodDelete, path: "/session"})
	return err
}

// Sessions lists those that are open, by ID.
func (o *Operator) Sessions(ctx context.Context) iter.Seq2[Session, error] {
	return list[Session](ctx, o.conn, "/sessions", nil)
}

// EndSession signs someone out.
func (o *Operator) EndSession(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, o.conn, request{method: http.MethodDelete, path: "/sessions" + segment(id)})
	return err
}
