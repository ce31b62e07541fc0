// Package gate has the checks that every door over HTTP makes before it reads
// a body: the Host and Origin headers, and the bearer token, which may be an
// identity provider's JWT.
package gate

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Gate says where requests may come from. Loopback is always allowed.
type Gate struct {
	Hosts   []string // further values of Host: a name, or name:port
	Origins []string // further values of Origin, such as https://app.example
	Agents  *Agents
}

// Check says why a request is forbidden, if it is.
func (g Gate) Check(in *http.Request) error {
	if !g.allowsHost(in.Host) {
		return fmt.Errorf("the gateway does not answer to the host %.100q: use localhost, or have the operator allow it", in.Host)
	}
	for _, origin := range in.Header["Origin"] {
		if !g.allowsOrigin(origin) {
			return fmt.Errorf("pages from %.100q may not call the gateway unless the operator allows that origin", origin)
		}
	}
	return nil
}

// allowsHost stops DNS rebinding, in which a web page reaches loopback under a
// name of its own.
func (g Gate) allowsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return IsLoopback(name) || slices.ContainsFunc(g.Hosts, func(allowed string) bool {
		return strings.EqualFold(allowed, host) || strings.EqualFold(strings.Trim(allowed, "[]"), name)
	})
}

func (g Gate) allowsOrigin(origin string) bool {
	if u, err := url.Parse(origin); err == nil && IsLoopback(u.Hostname()) {
		return true
	}
	return slices.ContainsFunc(g.Origins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
}

// IsLoopback takes a host's name or address, without a port.
func IsLoopback(name string) bool {
	if strings.EqualFold(name, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback()
}

// Bearer returns a request's token, which is empty if it has none.
func Bearer(in *http.Request) mandate.Token {
	scheme, token, _ := strings.Cut(in.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return mandate.Token(strings.TrimSpace(token))
}

// Challenge sets the header that goes with status 401, for a token that is
// empty or unknown.
func Challenge(w http.ResponseWriter, token mandate.Token) {
	w.Header().Set("WWW-Authenticate", bearerChallenge(token))
}

func bearerChallenge(token mandate.Token) string {
	if token == "" {
		return `Bearer realm="proviso"`
	}
	return `Bearer realm="proviso", error="invalid_token"`
}
