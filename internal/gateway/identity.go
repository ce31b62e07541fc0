package gateway

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"

	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/door/console"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
)

// identity is who besides the gateway vouches for people, and for agents. Either may be nil.
type identity struct {
	people *console.OIDC
	agents *access.Agents
}

// openIdentity asks no provider anything, so one that is down holds nothing up.
func (c *Config) openIdentity(state *State, options Options) (id identity, err error) {
	if c.oidc != nil {
		var p providerSpec
		r := c.withSecrets()
		if p, id.people = c.readOIDC(r); r.err() != nil {
			return id, r.err()
		}
		if id.people.Issuer, err = p.open(options); err != nil {
			return id, err
		}
		id.people.Open = state.SignIn
	}
	if c.agentIssuers != nil {
		id.agents = &access.Agents{URL: c.URL(), Store: state.Store, Now: options.Now}
	}
	for _, a := range c.agentIssuers {
		opened, err := a.open(options)
		if err != nil {
			return id, err
		}
		id.agents.Providers = append(id.agents.Providers, access.Provider{Issuer: opened, Audiences: a.audiences, Scopes: a.scopes})
	}
	return id, nil
}

func (p providerSpec) open(options Options) (_ *issuer.Issuer, err error) {
	var roots *x509.CertPool
	if p.ca != "" {
		if roots, err = ReadRoots(p.ca); err != nil {
			return nil, fmt.Errorf("the ca of %s: %w", p.issuer, err)
		}
	}
	return issuer.New(issuer.Config{URL: p.issuer, Keys: p.keys, Signals: p.signals, Roots: roots, Log: options.Log, Now: options.Now}), nil
}

// ProbeIdentity asks each identity provider for its keys, and returns what is wrong.
func (c *Config) ProbeIdentity(ctx context.Context) (faults []error) {
	var providers []providerSpec
	if c.oidc != nil {
		r := c.withSecrets()
		if p, _ := c.readOIDC(r); r.err() != nil {
			faults = append(faults, r.err())
		} else {
			providers = append(providers, p)
		}
	}
	for _, a := range c.agentIssuers {
		providers = append(providers, a.providerSpec)
	}
	for _, p := range providers {
		if opened, err := p.open(Options{}); err != nil {
			faults = append(faults, err)
		} else if err := opened.Probe(ctx); err != nil {
			faults = append(faults, fmt.Errorf("the identity provider %s cannot be used: %w", p.issuer, err))
		}
	}
	return faults
}

func (g *Gateway) guard() access.Guard {
	return access.Guard{Hosts: g.config.Hosts, Origins: g.config.Origins, Agents: g.agents}
}

// discoveryRoutes adds nothing without an issuer: a client that finds the document
// starts OAuth, where it should ask for a mandate's token.
func (g *Gateway) discoveryRoutes(routes *http.ServeMux) {
	if g.agents == nil {
		return
	}
	for _, resource := range []string{"", access.MCPPath} {
		routes.Handle("GET "+access.MetadataPath+resource, g.guard().Metadata(resource))
	}
}
