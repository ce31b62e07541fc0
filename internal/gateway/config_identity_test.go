package gateway

import (
	"strings"
	"testing"
)

func TestConfigLoadsWithoutTheProvidersSecret(t *testing.T) {
	c := mustLoadConfig(t, `version: 1
tls: {cert: a.crt, key: a.key}
oidc: {issuer: "https://login.example", client_id: a, client_secret: "${TEST_UNSET}", roles: {admin: both, auditor: [both, audit]}}
`)
	if _, err := c.openIdentity(nil, Options{}); err == nil || !strings.Contains(err.Error(), "TEST_UNSET") {
		t.Errorf("a gateway starts without it: %v", err)
	}
	if _, o := c.readOIDC(&configReader{dry: true}); o.Roles["both"] != "admin" || o.Roles["audit"] != "auditor" || c.URL() != "https://127.0.0.1:7740" {
		t.Errorf("got %v at %s", o.Roles, c.URL())
	}
}

func TestConfigIdentityMistakes(t *testing.T) {
	const oidc = "oidc: {issuer: 'https://a', client_id: c, "
	for text, want := range map[string]string{
		"tls: {cert: a}": "two PEM files",
		"tls: {cert: a, key: b}\npublic_url: http://a": "only https",
		"tls:":                          "",
		oidc + "}":                      "roles with their groups",
		oidc + "roles: {admin: []}}":    "nobody could sign in",
		oidc + "roles: {reviewers: a}}": `did you mean "reviewer"?`,
		oidc + "roles: {admin: ''}}":    "empty",

		oidc + "roles: {admin: a}, scopes: email groups}":                              "not one scope",
		oidc + "roles: {admin: a}}\nagent_issuers: {issuer: 'https://a', audience: c}": "would pass for an agent's",

		"agent_issuers: [{audience: a}]":                                          "has no issuer",
		"agent_issuers: [{issuer: login.example}]":                                "whole URL",
		"agent_issuers: [{issuer: 'http://login.example'}]":                       "needs https",
		"agent_issuers: [{issuer: 'https://a', jwks_url: 'http://a/keys'}]":       "needs https",
		"agent_issuers: [{issuer: 'https://a/.well-known/openid-configuration'}]": "exactly as its tokens",
		"agent_issuers: [{issuer: 'https://a', audience: ''}]":                    "empty",
		"agent_issuers: [{issuer: 'https://a'}, {issuer: 'https://a'}]":           "listed twice",
	} {
		if _, err := loadConfigText(t, "version: 1\n"+text); err == nil || !strings.Contains(err.Error(), "proviso.yaml:2:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
