package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// renewEvery spares the authorization server when a server refuses every token.
const renewEvery = 10 * time.Second

// Token implements [upstream.Login].
func (l *Login) Token(ctx context.Context) (string, error) {
	g, err := l.read()
	if err == nil && l.due(g) {
		g, err = l.renew(ctx)
	}
	if err != nil || g == nil || g.For != l.digest() {
		return "", err
	}
	if g.Access == "" || past(g.Expires) {
		return "", upstream.NeedsLogin(l.Server)
	}
	return g.Access, nil
}

// Refused implements [upstream.Login].
func (l *Login) Refused(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token != l.refused && time.Since(l.renewed) > renewEvery && token != "" {
		l.refused, l.renewed = token, time.Now()
	}
}

func (l *Login) due(g *grant) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return g != nil && g.For == l.digest() && g.Refresh != "" && (past(g.Renew) || g.Access == l.refused)
}

func past(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

func (l *Login) renew(ctx context.Context) (*grant, error) {
	unlock, err := l.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	g, err := l.read()
	if err != nil || !l.due(g) { // another was first
		return g, err
	}
	// Giving up halfway would lose the next refresh token, and with it the login.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, endpoints)
	// Not oauth2.Config, whose refresh cannot name the resource.
	token, err := (&clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.Style,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}, "resource": {g.Resource}},
	}).Token(ctx)
	switch {
	case err == nil:
		g.take(token)
		l.mu.Lock()
		l.refused = "" // some servers give the same token again
		l.mu.Unlock()
	case ended(err):
		g.take(new(oauth2.Token))
	case past(g.Expires):
		return nil, fmt.Errorf("its login could not be refreshed: %w", refusal(err))
	default:
		return g, nil // the old token may still serve
	}
	if err := l.write(g); err != nil {
		return nil, fmt.Errorf("its login cannot be saved: %w", err)
	}
	return g, nil
}

// ended tells a login that is over from an authorization server that is down.
func ended(err error) bool {
	e, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok || e.ErrorCode == "temporarily_unavailable" || e.ErrorCode == "server_error" {
		return false
	}
	status := e.Response.StatusCode
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || e.ErrorCode != "" && status <= http.StatusForbidden
}
