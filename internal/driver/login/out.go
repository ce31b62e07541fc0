package login

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2"
)

// Out deletes the login, if there is one, and then asks the authorization
// server to revoke it (RFC 7009).
func (l *Login) Out(ctx context.Context) (found, revoked bool, err error) {
	if g, err := l.read(); g == nil {
		return false, false, err
	}
	unlock, err := l.lock(ctx)
	if err != nil {
		return true, false, err
	}
	defer unlock()
	g, err := l.read() // a refresh may have come between
	if g == nil {
		return false, false, err
	}
	if err := os.Remove(l.path()); err != nil {
		return true, false, err
	}
	return true, g.RevokeURL != "" && g.Access != "" && g.revoke(ctx), nil
}

func (g *grant) revoke(ctx context.Context) bool {
	form := url.Values{"token": {cmp.Or(g.Refresh, g.Access)}, "client_id": {g.ClientID}}
	if g.Style == oauth2.AuthStyleInParams && g.ClientSecret != "" {
		form.Set("client_secret", g.ClientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if g.Style == oauth2.AuthStyleInHeader {
		request.SetBasicAuth(url.QueryEscape(g.ClientID), url.QueryEscape(g.ClientSecret))
	}
	response, err := endpoints.Do(request)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}
