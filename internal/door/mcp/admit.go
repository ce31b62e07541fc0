package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// admit returns the mandate behind a request, or refuses it and returns nil.
// It reads nothing of the body.
func (h *handler) admit(out *responder, in *http.Request) *mandate.Mandate {
	if !h.allowsHost(in.Host) {
		out.deny(http.StatusForbidden, fmt.Sprintf("the gateway does not answer to the host %.100q: use localhost, or have the operator allow it", in.Host))
		return nil
	}
	for _, origin := range in.Header["Origin"] {
		if !h.allowsOrigin(origin) {
			out.deny(http.StatusForbidden, fmt.Sprintf("pages from %.100q may not call the gateway unless the operator allows that origin", origin))
			return nil
		}
	}

	scheme, token, _ := strings.Cut(in.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		out.w.Header().Set("WWW-Authenticate", `Bearer realm="proviso"`)
		out.deny(http.StatusUnauthorized, "send a mandate's token as Authorization: Bearer TOKEN")
		return nil
	}
	m, err := h.broker.Admit(in.Context(), mandate.Token(token))
	switch {
	case err == nil:
		return m
	case errors.Is(err, mandate.ErrUnknown):
		out.w.Header().Set("WWW-Authenticate", `Bearer realm="proviso", error="invalid_token"`)
		out.deny(http.StatusUnauthorized, "no mandate has this token: ask the operator for one")
	case in.Context().Err() == nil:
		h.log.Error("cannot look up a token", "error", err)
		fallthrough
	default:
		out.respond(http.StatusServiceUnavailable, errUnavailable.Response(nil))
	}
	return nil
}

// allowsHost stops DNS rebinding, in which a web page reaches loopback under a
// name of its own.
func (h *handler) allowsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return isLoopback(name) || slices.ContainsFunc(h.hosts, func(allowed string) bool {
		return strings.EqualFold(allowed, host) || strings.EqualFold(strings.Trim(allowed, "[]"), name)
	})
}

func (h *handler) allowsOrigin(origin string) bool {
	if u, err := url.Parse(origin); err == nil && isLoopback(u.Hostname()) {
		return true
	}
	return slices.ContainsFunc(h.origins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
}

func isLoopback(name string) bool {
	if strings.EqualFold(name, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback()
}
