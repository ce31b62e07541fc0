package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Login is where the OAuth tokens of a server come from.
type Login interface {
	// Token returns one that is fit to send, or "" if nobody has logged in.
	Token(ctx context.Context) (string, error)
	// Refused notes that the server answered 401 to that token.
	Refused(token string)
}

// ErrLogin means that a server will not serve until a person logs in.
var ErrLogin = errors.New("it needs a login")

// NeedsLogin returns [ErrLogin] with the next step.
func NeedsLogin(server string) error {
	return fmt.Errorf("%w: an operator must run `proviso login %s`", ErrLogin, server)
}

// roundTrip gets its token before it sends. A request that is refused is not
// sent again: only the next one gets a new token.
func (e *endpoint) roundTrip(ctx context.Context, t trip) (*http.Response, error) {
	if e.login == nil {
		return e.sendSigned(ctx, t)
	}
	token, err := e.login.Token(ctx)
	if err != nil {
		return nil, unsent{err}
	}
	if token != "" {
		t.header = t.header.Clone()
		t.header.Set("Authorization", "Bearer "+token)
	}
	response, err := e.sendSigned(ctx, t)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		e.login.Refused(token)
	}
	return response, err
}

// explain says what to do about a 401.
func (srv *server) explain(err error) error {
	if srv.Login != nil && errors.Is(err, statusError(http.StatusUnauthorized)) {
		return fmt.Errorf("%w; if that lasts, %w", statusError(http.StatusUnauthorized), NeedsLogin(srv.Name))
	}
	return err
}
