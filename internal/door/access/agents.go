package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Agents admits those that present a JWT from an identity provider in place of a
// mandate's token. Nil admits none.
type Agents struct {
	URL       string     // the gateway's
	Providers []Provider // at least one; clients take the first
	Store     *store.Store
	Now       func() time.Time
}

// Provider is an identity provider, and what its tokens must say.
type Provider struct {
	*issuer.Issuer
	Audiences []string // any of them; nil means the gateway's URL, with or without /mcp
	Scopes    []string // all of them
}

// DeniedError is why a JWT is turned away. Its words are for the agent.
type DeniedError struct {
	Status int
	reason string
	scopes []string // that it lacks some of
}

func (d *DeniedError) Error() string { return d.reason }

func invalid(format string, args ...any) error {
	return &DeniedError{Status: http.StatusUnauthorized, reason: "the token is refused: " + fmt.Sprintf(format, args...)}
}

// skew is how far ahead a provider's clock may be. An expiry gets no such grace.
const skew = time.Minute

type accessClaims struct {
	jwt.Claims
	Scope  any `json:"scope"`
	Scp    any `json:"scp"` // as some providers call it
	Cnf    any `json:"cnf"`
	Events any `json:"events"`
}

// Takes reports whether a token is for [Agents.Admit]. No token of ours has a dot.
func (a *Agents) Takes(token mandate.Token) bool {
	return a != nil && strings.Contains(string(token), ".")
}

// Admit returns the mandate of a token's subject, which may be revoked or expired,
// and when the token expires. An error is a [*DeniedError] unless the state failed.
func (a *Agents) Admit(ctx context.Context, token mandate.Token) (m *mandate.Mandate, expires time.Time, err error) {
	c, err := a.verify(ctx, token)
	if err != nil {
		return nil, expires, err
	}
	switch bound, err := a.Store.Binding(ctx, mandate.Subject{Issuer: c.Issuer, ID: c.Subject}); {
	case errors.Is(err, mandate.ErrUnknown): // not 401, since another token would fare no better
		reason := fmt.Sprintf("the token is valid, but its subject %.200q has no mandate: an admin grants one with `proviso mandate grant --subject`", c.Subject)
		return nil, expires, &DeniedError{Status: http.StatusForbidden, reason: reason}
	case err != nil:
		return nil, expires, err
	case !bound.Revoked.IsZero() && !c.IssuedAt.Time().After(bound.Revoked):
		return nil, expires, invalid("its iat is not after the revocation of its subject's earlier mandate; get a new one")
	default:
		return bound.Mandate, c.Expiry.Time(), nil
	}
}

func (a *Agents) verify(ctx context.Context, token mandate.Token) (c accessClaims, err error) {
	signed, err := issuer.Parse(string(token))
	if err != nil {
		return c, invalid("%v", err)
	}
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &c) != nil {
		return c, invalid("its claims are malformed")
	}
	i := slices.IndexFunc(a.Providers, func(p Provider) bool { return p.URL() == c.Issuer })
	if i < 0 {
		return c, invalid("its issuer %.200q is not among the gateway's agent_issuers", c.Issuer)
	}
	p := a.Providers[i]
	if _, err := p.Verify(ctx, signed); errors.Is(err, issuer.ErrUnavailable) {
		return c, &DeniedError{Status: http.StatusServiceUnavailable, reason: err.Error() + ": try again later"}
	} else if err != nil {
		return c, invalid("%v", err)
	}

	audiences, now := p.Audiences, a.Now()
	if len(audiences) == 0 {
		audiences = []string{a.URL + MCPPath, a.URL, a.URL + "/"}
	}
	kind, _ := signed.Signatures[0].Protected.ExtraHeaders["typ"].(string)
	switch err := c.ValidateWithLeeway(jwt.Expected{AnyAudience: audiences, Time: now}, skew); {
	case errors.Is(err, jwt.ErrInvalidAudience):
		return c, invalid("it is meant for another resource; get one whose audience is %s", audiences[0])
	case !now.Before(c.Expiry.Time()):
		return c, invalid("it has expired, or has no exp; get a new one")
	case err != nil:
		return c, invalid("it is not valid yet; check the clocks")
	// The same keys sign a provider's logout and security events, for this very audience.
	case c.Events != nil || !slices.Contains([]string{"jwt", "at+jwt"}, strings.TrimPrefix(strings.ToLower(cmp.Or(kind, "jwt")), "application/")):
		return c, invalid("it is not an access token")
	case c.Cnf != nil:
		return c, invalid("it is bound to a key, which the gateway cannot check; get a bearer token")
	}
	granted := slices.Concat(words(c.Scope), words(c.Scp))
	if slices.ContainsFunc(p.Scopes, func(scope string) bool { return !slices.Contains(granted, scope) }) {
		return c, &DeniedError{Status: http.StatusForbidden, reason: "the token needs the scope " + strings.Join(p.Scopes, " "), scopes: p.Scopes}
	}
	return c, nil
}

// words reads a claim that is a list, or a string with spaces.
func words(claim any) (all []string) {
	if text, ok := claim.(string); ok {
		return strings.Split(text, " ")
	}
	list, _ := claim.([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}
