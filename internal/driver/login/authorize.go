package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/proviso-gate/proviso/internal/core/place"
)

const patience = 10 * time.Minute // for the person at the browser

// CheckRedirect says whether Proviso can listen at an address for a login's end.
func CheckRedirect(address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" || !place.IsLoopback(u.Hostname()) || u.Port() == "" {
		return errors.New("this must be an http address on this machine, with its port, as in http://127.0.0.1:8400/callback")
	}
	return nil
}

// In logs in. It calls visit with the address that a person must open.
func (l *Login) In(ctx context.Context, visit func(address string)) error {
	a, err := l.discover(ctx)
	if err != nil {
		return err
	}
	redirect, err := url.Parse(cmp.Or(l.Redirect, "http://127.0.0.1:0/callback"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", redirect.Host)
	if err != nil {
		return fmt.Errorf("%w; end what uses that port, or change oauth.redirect_url", err)
	}
	defer func() { _ = listener.Close() }()
	if redirect.Port() == "0" {
		redirect.Host = listener.Addr().String()
	}

	g := &grant{For: l.digest(), Resource: a.resource, TokenURL: a.TokenEndpoint, RevokeURL: a.RevocationEndpoint}
	if err := l.identify(ctx, a, redirect.String(), g); err != nil {
		return err
	}
	config := oauth2.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, RedirectURL: redirect.String(), Scopes: a.scopes,
		Endpoint: oauth2.Endpoint{AuthURL: a.AuthorizationEndpoint, TokenURL: a.TokenEndpoint, AuthStyle: g.Style},
	}
	state, verifier, resource := rand.Text(), oauth2.GenerateVerifier(), oauth2.SetAuthURLParam("resource", a.resource)
	answer, err := awaitBrowser(ctx, listener, state, func() { visit(config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), resource)) })
	switch {
	case err != nil:
		return err
	case answer.Get("iss") != a.Issuer && (answer.Has("iss") || a.AuthorizationResponseIssParameterSupported):
		return fmt.Errorf("the answer came from %.200q and not from %s, so it was not used; try again, and tell whoever runs the server if this lasts", answer.Get("iss"), a.Issuer)
	case answer.Get("code") == "":
		return fmt.Errorf("the authorization server said %.40q (%.200s); try again", answer.Get("error"), cmp.Or(answer.Get("error_description"), "with no reason"))
	}
	token, err := config.Exchange(context.WithValue(ctx, oauth2.HTTPClient, endpoints), answer.Get("code"), oauth2.VerifierOption(verifier), resource)
	if err != nil {
		return fmt.Errorf("no token was granted: %w; check the server's oauth settings", refusal(err))
	}
	g.take(token)
	unlock, err := l.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return l.write(g)
}

// identify gives the grant its client: the configured one, or a new one.
func (l *Login) identify(ctx context.Context, a authority, redirect string, g *grant) error {
	method := "client_secret_basic" // the default of RFC 8414
	for _, preferred := range []string{"client_secret_post", "none"} {
		if slices.Contains(a.TokenEndpointAuthMethodsSupported, preferred) && (preferred != "none" || l.ClientID == "") {
			method = preferred
		}
	}
	if g.ClientID, g.ClientSecret = l.ClientID, l.ClientSecret; g.ClientID == "" {
		const next = "register one yourself, and put it in the server's entry as oauth: {client_id: …, redirect_url: …}"
		if a.RegistrationEndpoint == "" {
			return errors.New("its authorization server lets no client register itself; " + next)
		}
		client, err := oauthex.RegisterClient(ctx, a.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
			ClientName: "Proviso", ApplicationType: "native", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: method,
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}, endpoints)
		if err != nil {
			return fmt.Errorf("its authorization server refused a new client (%.300s); %s", err.Error(), next)
		}
		g.ClientID, g.ClientSecret, method = client.ClientID, client.ClientSecret, cmp.Or(client.TokenEndpointAuthMethod, method)
	}
	// Never left to be detected, which would send a code or a refresh token twice.
	if g.Style = oauth2.AuthStyleInParams; g.ClientSecret != "" && method == "client_secret_basic" {
		g.Style = oauth2.AuthStyleInHeader
	}
	return nil
}

// awaitBrowser returns the query of the first request that has the state. Any
// web page can send others, and they must not end the login.
func awaitBrowser(ctx context.Context, listener net.Listener, state string, ready func()) (url.Values, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that Proviso is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "Proviso has the answer. Close this page, and see the terminal.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(page))) // so that it is whole before the server closes
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	ready()
	select {
	case answer := <-answers:
		return answer, nil
	case <-time.After(patience):
		return nil, fmt.Errorf("no browser came back within %v; try again", patience)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
