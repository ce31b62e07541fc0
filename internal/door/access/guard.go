// Package access has the checks that every door over HTTP makes before it reads
// a body: the Host and Origin headers, and the bearer token, which may be an
// identity provider's JWT.
package access

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/place"
)

// Guard says where requests may come from. Loopback is always allowed.
type Guard struct {
	Hosts   []string // further values of Host: a name, or name:port
	Origins []string // further values of Origin, such as https://app.example
	Agents  *Agents
}

// Check says why a request is forbidden, if it is.
func (g Guard) Check(in *http.Request) error {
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
func (g Guard) allowsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return place.IsLoopback(name) || slices.ContainsFunc(g.Hosts, func(allowed string) bool {
		return strings.EqualFold(allowed, host) || strings.EqualFold(strings.Trim(allowed, "[]"), name)
	})
}

func (g Guard) allowsOrigin(origin string) bool {
	if u, err := url.Parse(origin); err == nil && place.IsLoopback(u.Hostname()) {
		return true
	}
	return slices.ContainsFunc(g.Origins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
}
