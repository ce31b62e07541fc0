package gateway

import (
	"regexp"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/door/console"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
)

// providerSpec is where an identity provider is.
type providerSpec struct {
	issuer, keys, ca string
	signals          bool // it is a transmitter
}

// agentIssuer is an entry of agent_issuers.
type agentIssuer struct {
	providerSpec
	audiences, scopes []string
}

// checkIdentity reads agent_issuers, which a grant needs. Of oidc, which has a
// secret, it finds the mistakes that show without the environment.
func (c *Config) checkIdentity(r *configReader, fields yamlfile.Fields) {
	if n := fields.Get("agent_issuers"); n != nil && n.Kind() != yamlfile.Null {
		for _, item := range n.OneOrMany() {
			c.readAgentIssuer(r, item)
		}
	}
	if c.oidc = fields.Get("oidc"); c.oidc != nil {
		dry := &configReader{dry: true}
		c.readOIDC(dry)
		r.ok(dry.err())
	}
}

func (c *Config) readAgentIssuer(r *configReader, n *yamlfile.Node) {
	fields, err := n.Fields("issuer", "jwks_url", "ca", "audience", "scopes")
	if !r.ok(err) {
		return
	}
	a := agentIssuer{c.readProvider(r, n, fields), settings(r, fields.Get("audience"), readExact), settings(r, fields.Get("scopes"), readScope)}
	setting(r, &a.keys, fields.Get("jwks_url"), readProviderURL)
	if a.issuer != "" && slices.Contains(c.issuerURLs(), a.issuer) {
		r.ok(n.Errorf("this issuer is listed twice; give one entry all its audiences"))
	}
	c.agentIssuers = append(c.agentIssuers, a)
}

func (c *Config) issuerURLs() (urls []string) {
	for _, a := range c.agentIssuers {
		urls = append(urls, a.issuer)
	}
	return urls
}

func (c *Config) readProvider(r *configReader, n *yamlfile.Node, fields yamlfile.Fields) (p providerSpec) {
	if fields.Get("issuer") == nil {
		r.ok(n.Errorf("the identity provider has no issuer; add its URL, exactly as its tokens have it in iss"))
	}
	setting(r, &p.issuer, fields.Get("issuer"), readIssuerURL)
	setting(r, &p.ca, fields.Get("ca"), c.readPath)
	return p
}

func (c *Config) readOIDC(r *configReader) (p providerSpec, o *console.OIDC) {
	o = &console.OIDC{NameClaim: "email", GroupsClaim: "groups", Roles: map[string]mandate.Role{}}
	fields, err := c.oidc.Fields("issuer", "ca", "client_id", "client_secret", "scopes", "name_claim", "groups_claim", "roles")
	if !r.ok(err) {
		return p, o
	}
	p, o.Scopes = c.readProvider(r, c.oidc, fields), settings(r, fields.Get("scopes"), readScope)
	setting(r, &o.ClientID, fields.Get("client_id"), readExact)
	setting(r, &o.ClientSecret, fields.Get("client_secret"), (*yamlfile.Node).Text)
	setting(r, &o.NameClaim, fields.Get("name_claim"), readExact)
	setting(r, &o.GroupsClaim, fields.Get("groups_claim"), readExact)
	if fields.Get("client_id") == nil || fields.Get("roles") == nil {
		r.ok(c.oidc.Errorf("oidc needs a client_id, and roles with their groups, as in roles: {admin: [platform], reviewer: [finance]}"))
		return p, o
	}
	roles, err := fields.Get("roles").Fields("admin", "reviewer", "auditor")
	if !r.ok(err) {
		return p, o
	}
	for _, role := range []mandate.Role{mandate.Auditor, mandate.Reviewer, mandate.Admin} { // the greatest stands
		for _, group := range settings(r, roles.Get(string(role)), readExact) {
			o.Roles[group] = role
		}
	}
	if len(o.Roles) == 0 {
		r.ok(fields.Get("roles").Errorf("no group has a role, so nobody could sign in; list one under admin, reviewer or auditor"))
	}
	if slices.ContainsFunc(c.agentIssuers, func(a agentIssuer) bool {
		return o.ClientID != "" && a.issuer == p.issuer && slices.Contains(a.audiences, o.ClientID)
	}) {
		r.ok(fields.Get("client_id").Errorf("this is also an audience in agent_issuers, so a person's ID token would pass for an agent's; register a client for the console alone"))
	}
	return p, o
}

func readProviderURL(n *yamlfile.Node) (string, error) {
	address, err := readExact(n)
	if err != nil {
		return "", err
	}
	if err := issuer.CheckURL(address); err != nil {
		return "", n.Errorf("%w", err)
	}
	return address, nil
}

func readIssuerURL(n *yamlfile.Node) (string, error) {
	address, err := readProviderURL(n)
	if strings.Contains(address, "/.well-known/") || strings.Contains(address, "?") {
		return "", n.Errorf("an issuer has no query and no /.well-known/; write it exactly as its tokens have it in iss")
	}
	return address, err
}

func readExact(n *yamlfile.Node) (string, error) {
	text, err := n.Text()
	if err == nil && (text == "" || text != strings.TrimSpace(text)) {
		return "", n.Errorf("this is empty, or has spaces around it; write it as the identity provider does")
	}
	return text, err
}

// scopeForm is that of RFC 6749.
var scopeForm = regexp.MustCompile(`^[!#-\[\]-~]+$`)

func readScope(n *yamlfile.Node) (string, error) {
	scope, err := n.Text()
	if err == nil && !scopeForm.MatchString(scope) {
		return "", n.Errorf("%.80q is not one scope; list each by itself, as in [email, groups]", scope)
	}
	return scope, err
}
