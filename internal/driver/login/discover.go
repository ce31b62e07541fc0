package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/proviso-gate/proviso/internal/core/place"
)

// discovery has a transport of its own, as the SDK's default refuses an
// authorization server inside a company's network. The SDK decides which
// redirects it follows: it carries no secret.
var discovery = &http.Client{Timeout: requestTimeout, Transport: http.DefaultTransport}

// authority is who grants tokens for a server, and what to ask it for.
type authority struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
}

func (l *Login) discover(ctx context.Context) (a authority, err error) {
	server, err := url.Parse(l.URL)
	if err != nil || !secure(l.URL, server) {
		return a, errors.New("a token would cross the network in the clear; give the server an https url")
	}
	challenge, err := challengeOf(ctx, server)
	if err != nil {
		return a, err
	}
	origin := server.Scheme + "://" + server.Host
	const wellKnown = "/.well-known/oauth-protected-resource"
	// A server from before RFC 9728 is its own authorization server.
	meta := oauthex.ProtectedResourceMetadata{Resource: origin + server.EscapedPath(), AuthorizationServers: []string{origin}}
	for _, address := range []string{challenge["resource_metadata"], origin + wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), origin + wellKnown} {
		var found oauthex.ProtectedResourceMetadata
		if secure(address, server) && getJSON(ctx, address, &found) && len(found.AuthorizationServers) > 0 {
			meta = found
			break
		}
	}
	if !covers(meta.Resource, server) {
		return a, fmt.Errorf("it asks for a token that is meant for %.200q, which is not its own address; check its url", meta.Resource)
	}
	issuer := meta.AuthorizationServers[0]
	if !secure(issuer, server) {
		return a, fmt.Errorf("its authorization server %.200q does not use https; tell whoever runs it", issuer)
	}
	if a.AuthServerMeta, err = auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(issuer, "/"), discovery); err != nil {
		return a, fmt.Errorf("its authorization server cannot be used: %w", err)
	}
	switch {
	case a.AuthServerMeta == nil:
		return a, errors.New("it offers no OAuth login; if it takes a key, put that in its headers")
	case !slices.Contains(a.CodeChallengeMethodsSupported, "S256"):
		return a, errors.New("its authorization server lacks PKCE with S256, without which a login is not safe; tell whoever runs it")
	case !secure(a.AuthorizationEndpoint, server) || !secure(a.TokenEndpoint, server) || !secure(cmp.Or(a.RegistrationEndpoint, issuer), server):
		return a, errors.New("its authorization server has an endpoint that does not use https; tell whoever runs it")
	}
	if !secure(a.RevocationEndpoint, server) {
		a.RevocationEndpoint = ""
	}
	a.resource, a.scopes = meta.Resource, l.Scopes
	if len(a.scopes) == 0 {
		a.scopes = strings.Fields(cmp.Or(challenge["scope"], strings.Join(meta.ScopesSupported, " ")))
		// Alone, it would replace the scopes that the server grants by default.
		if len(a.scopes) > 0 && slices.Contains(a.ScopesSupported, "offline_access") && !slices.Contains(a.scopes, "offline_access") {
			a.scopes = append(a.scopes, "offline_access")
		}
	}
	return a, nil
}

// challengeOf returns the parameters with which a server asks for a token, if it does.
func challengeOf(ctx context.Context, server *url.URL) (map[string]string, error) {
	for _, try := range [][2]string{{http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`}, {http.MethodGet, ""}} {
		request, _ := http.NewRequestWithContext(ctx, try[0], server.String(), strings.NewReader(try[1])) // the URL has parsed
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		response, err := endpoints.Do(request)
		if err != nil {
			return nil, fmt.Errorf("it could not be reached (%w); check its url", errors.Unwrap(err)) // err itself quotes the URL
		}
		response.Body.Close()
		challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
		for _, c := range challenges {
			if c.Scheme == "bearer" {
				return c.Params, nil
			}
		}
	}
	return nil, nil
}

func getJSON(ctx context.Context, address string, into any) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil) // the URL has parsed
	response, err := endpoints.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), into) == nil
}

// covers reports whether a resource is the server or a path above it. RFC 9728
// wants them equal, and real servers differ by a slash or by /mcp. Anything
// wider would let one server collect a token for another.
func covers(resource string, server *url.URL) bool {
	r, err := url.Parse(resource)
	if err != nil || r.Scheme != server.Scheme || !strings.EqualFold(r.Hostname(), server.Hostname()) || port(r) != port(server) {
		return false
	}
	return strings.HasPrefix(server.Path+"/", strings.TrimSuffix(r.Path, "/")+"/")
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// secure allows plain HTTP only on this machine, and only for a server that is here too.
func secure(address string, server *url.URL) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http" && place.IsLoopback(u.Hostname()) && place.IsLoopback(server.Hostname()))
}
