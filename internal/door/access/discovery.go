package access

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// The gateway is two protected resources in the sense of RFC 9728: its MCP
// endpoint, and for the HTTP API, its URL alone.
const (
	MCPPath      = "/mcp"
	MetadataPath = "/.well-known/oauth-protected-resource" // followed by the resource's own path
)

// Challenge sets the header that tells an agent how to get a token. Why is nil,
// or the error of [Agents.Admit].
func (a *Agents) Challenge(w http.ResponseWriter, in *http.Request, why error) {
	if a == nil {
		Challenge(w, Bearer(in))
		return
	}
	challenge, scopes := bearerChallenge(Bearer(in)), a.Providers[0].Scopes
	if d, ok := errors.AsType[*DeniedError](why); ok && d.scopes != nil {
		challenge, scopes = bearerChallenge("")+`, error="insufficient_scope"`, d.scopes
	} else if ok && d.Status != http.StatusUnauthorized {
		return
	}
	metadata := a.URL + MetadataPath
	if in.URL.Path == MCPPath {
		metadata += MCPPath
	}
	if challenge += fmt.Sprintf(`, resource_metadata=%q`, metadata); scopes != nil {
		challenge += fmt.Sprintf(`, scope=%q`, strings.Join(scopes, " "))
	}
	w.Header().Set("WWW-Authenticate", challenge)
}

// Metadata returns the handler of the document for a resource's path. It needs Agents.
func (g Guard) Metadata(path string) http.HandlerFunc {
	a := g.Agents
	document := struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{Resource: a.URL + path, Name: "Proviso", Scopes: a.Providers[0].Scopes, Methods: []string{"header"}}
	for _, p := range a.Providers {
		document.Servers = append(document.Servers, p.URL())
	}
	return func(w http.ResponseWriter, in *http.Request) {
		if err := g.Check(in); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		Answer(w, http.StatusOK, document)
	}
}
