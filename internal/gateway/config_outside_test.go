package gateway

import (
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
)

func TestAServerWithADoorIsNamedButNeverCalled(t *testing.T) {
	c := mustLoadConfig(t, `version: 1
servers:
  bank: {command: bank}
  shop: {door: authzen, enforcers: edge, issuer: idp}
  cluster: {door: admission, enforcers: [a], issuer: idp}
  old: {door: hook, disabled: true}
`)
	if !slices.Equal(c.ServerNames(), []string{"bank"}) || !slices.Equal(c.AllServers(), []string{"bank", "cluster", "shop"}) || !slices.Equal(c.subjectIssuers(), []string{"idp"}) {
		t.Errorf("it calls %q of %q, with the issuers %q", c.ServerNames(), c.AllServers(), c.subjectIssuers())
	}
	if c.Door("shop") != action.AuthZEN || c.Door("bank") != "" || c.Door("old") != "" {
		t.Errorf("the doors are %+v", c.outside)
	}
}

func TestConfigDoorMistakes(t *testing.T) {
	const cluster = "door: admission, enforcers: [a], "
	for entry, want := range map[string]string{
		"door: hooks":                            `did you mean "hook"?`,
		"dor: hook":                              `did you mean "door"?`,
		"door: hook, command: sh":                "does not call it",
		"door: hook, enforcers: [a]":             `unknown key "enforcers"`,
		"door: authzen":                          "has no enforcers",
		"door: authzen, enforcers: [a], hold: 5": "unit",
		cluster:                                  "has no issuer",
		cluster + "issuer: ' a'":                 "not an issuer",
		cluster + "issuer: a, agents: []":        "could do anything",
		cluster + "issuer: a, agents: ['*:bot']": "names no users",
	} {
		if _, err := loadConfigText(t, "version: 1\nservers: {s: {"+entry+"}}"); err == nil || !strings.Contains(err.Error(), "proviso.yaml:2:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", entry, err, want)
		}
	}
}
