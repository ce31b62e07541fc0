package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
)

// OIDC is sign-in through an identity provider.
type OIDC struct {
	Issuer                 *issuer.Issuer
	ClientID, ClientSecret string
	Scopes                 []string // nil means e-mail and profile, and groups if the provider has that
	NameClaim, GroupsClaim string
	Roles                  map[string]mandate.Role // by group
	// Open makes a session. It is the one thing that the console can do and the API cannot.
	Open func(who mandate.Subject, label string, role mandate.Role) (mandate.Session, mandate.Token, error)
}

const (
	flowCookie   = "oidc"
	callbackPath = "/oidc/callback"
	// maxExchanges bounds what strangers can make us ask of the provider at once.
	maxExchanges = 8
)

// flow is a secret that only one browser has, in a cookie. The state, the nonce and
// PKCE's verifier all derive from it, so nothing is stored and any node can finish.
type flow string

func (f flow) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(f))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (f flow) gave(purpose, value string) bool {
	return f != "" && hmac.Equal([]byte(value), []byte(f.derive(purpose)))
}

func (c *console) oidcRoutes() {
	exchanges := make(chan struct{}, maxExchanges)
	c.public(http.MethodGet, "/oidc", (*visit).leaveForProvider)
	c.public(http.MethodGet, callbackPath, func(v *visit) error {
		select {
		case exchanges <- struct{}{}:
			defer func() { <-exchanges }()
			return v.returnFromProvider()
		case <-v.ctx.Done():
			return v.ctx.Err()
		}
	})
}

func (v *visit) oauth(provider issuer.Metadata) *oauth2.Config {
	scopes := v.OIDC.Scopes
	if scopes == nil {
		if scopes = []string{"email", "profile"}; slices.Contains(provider.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	config := &oauth2.Config{
		ClientID: v.OIDC.ClientID, ClientSecret: v.OIDC.ClientSecret, RedirectURL: v.URL + root + callbackPath,
		Endpoint: oauth2.Endpoint{AuthURL: provider.Authorize, TokenURL: provider.Token},
		Scopes:   append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return s == oidc.ScopeOpenID })...),
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}

func (v *visit) leaveForProvider() error {
	v.rememberNext()
	provider, err := v.OIDC.Issuer.Metadata(v.ctx)
	if err == nil && (provider.Authorize == "" || provider.Token == "") {
		err = errors.New("its discovery document lacks authorization_endpoint or token_endpoint")
	}
	if err != nil {
		return v.providerFailed(err)
	}
	f := flow(rand.Text())
	v.setCookie(flowCookie, string(f), v.Now().Add(signInTime))
	address := v.oauth(provider).AuthCodeURL(f.derive("state"), oidc.Nonce(f.derive("nonce")), oauth2.S256ChallengeOption(f.derive("verifier")))
	http.Redirect(v.w, v.in, address, http.StatusSeeOther)
	return nil
}

func (v *visit) returnFromProvider() error {
	f := flow(v.readCookie(flowCookie))
	if !f.gave("state", v.query("state")) {
		return v.offerSignIn(http.StatusForbidden, "That sign-in was not begun in this browser, or was begun too long ago. Start again.")
	}
	v.clearCookie(flowCookie)
	provider, err := v.OIDC.Issuer.Metadata(v.ctx)
	switch from := v.query("iss"); {
	case err != nil:
		return v.providerFailed(err)
	case from != provider.Issuer && (from != "" || provider.NamesItself):
		return v.providerFailed(fmt.Errorf("the browser came back from the issuer %.200q", from))
	case v.query("error") != "":
		v.Log.Warn("the identity provider refused a sign-in", "error", shorten(200, v.query("error")), "description", shorten(200, v.query("error_description")))
		return v.offerSignIn(http.StatusForbidden, fmt.Sprintf("The identity provider did not sign you in. It says: %.60s.", v.query("error")))
	}
	subject, said, err := v.identify(provider, f)
	if err != nil {
		return v.providerFailed(err)
	}

	label, groups := said.label(v.OIDC.NameClaim, subject.ID), said.texts(v.OIDC.GroupsClaim)
	role := highest(v.OIDC.Roles, groups)
	if role == "" {
		v.Log.Warn("a person has no group with a role", "person", shorten(200, label), "claim", v.OIDC.GroupsClaim, "groups", shorten(500, fmt.Sprintf("%q", groups)))
		return v.offerSignIn(http.StatusForbidden, fmt.Sprintf("%.100s is in no group that has a role here. Ask an admin of this gateway.", label))
	}
	session, token, err := v.OIDC.Open(subject, label, role)
	if err != nil {
		return err
	}
	return v.enter(string(token), session.Expires)
}

// identify trades the code for an ID token, and checks that. No token is kept.
func (v *visit) identify(provider issuer.Metadata, f flow) (who mandate.Subject, said claims, err error) {
	ctx := context.WithValue(v.ctx, oauth2.HTTPClient, v.OIDC.Issuer.Client())
	tokens, err := v.oauth(provider).Exchange(ctx, v.query("code"), oauth2.VerifierOption(f.derive("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // whose words may repeat the code or the secret
		return who, nil, fmt.Errorf("its token endpoint answers with status %d and the error %.60q; check client_id and client_secret", refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return who, nil, err
	}
	config := &oidc.Config{ClientID: v.OIDC.ClientID, Now: v.Now}
	for _, algorithm := range issuer.Algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := oidc.NewVerifier(provider.Issuer, v.OIDC.Issuer, config).Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&said)
	}
	switch party, named := said["azp"]; {
	case err != nil:
		return who, nil, err
	case !f.gave("nonce", token.Nonce):
		return who, nil, errors.New("its ID token has the nonce of another sign-in")
	case party != v.OIDC.ClientID && (named || len(token.Audience) > 1):
		return who, nil, errors.New("its ID token was issued to another client")
	}
	who = mandate.Subject{Issuer: provider.Issuer, ID: token.Subject}
	return who, said, who.Check()
}

func (v *visit) providerFailed(err error) error {
	v.Log.Error("cannot sign a person in through the identity provider", "error", err)
	return v.offerSignIn(http.StatusBadGateway, "The sign-in through the identity provider failed. Try again; the gateway's log has the cause.")
}
