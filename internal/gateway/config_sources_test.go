package gateway

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/closure"
)

func TestConfigSources(t *testing.T) {
	t.Setenv("TEST_TOKEN", "from-the-environment")
	c := mustLoadConfig(t, `version: 1
exclusions: one thing
sources:
  z: {command: jobs, args: ["--key=${TEST_TOKEN}"], env: {API_KEY: written-out}, lag: 1500ms, owner: platform}
  a: {url: "http://127.0.0.1:1/", headers: {Authorization: "Bearer ${TEST_UNSET}"}, barrier: true, timeout: 3s}
  m: {command: jobs}
`)
	s := c.Sources()
	if len(s) != 3 || s[0].Name != "z" || *s[0].Contract.MaxLag != 1500 || s[0].Owner != "platform" || s[0].Broken != nil || s[0].Dir != c.Dir ||
		!slices.Contains(s[0].Secrets, "from-the-environment") || !slices.Contains(s[0].Secrets, "written-out") ||
		s[1].Contract.Type != closure.MonotonicBarrier || s[1].Timeout != 3*time.Second || s[1].Broken == nil ||
		s[2].Contract.Type != closure.Unbounded || !slices.Equal(c.Exclusions, []string{"one thing"}) {
		t.Errorf("got %+v", s)
	}
}

func TestConfigSourceMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"sources: {a: {comand: x}}":                          `did you mean "command"?`,
		"sources: {a: {lag: 1s}}":                            "give it a command or a url",
		"sources: {a: {command: x, url: 'http://a'}}":        "url does not apply",
		"sources: {a: {url: 'http://a', env: {}}}":           "env does not apply",
		"sources: {a: {command: x, lag: 1s, barrier: true}}": "has no lag",
		"sources: {a: {command: x, lag: 1h}}":                "the limit is 10m",
		"sources: {a: {command: x}, A: {command: x}}":        "the name A is taken",
		"sources: {gateway: {command: x}}":                   "the name gateway is taken",
		"sources: {._a: {command: x}}":                       "cannot name a source",
		"exclusions: [mail: sent already]":                   "put it in quotes",
	} {
		if _, err := loadConfigText(t, "version: 1\n"+text); err == nil || !strings.Contains(err.Error(), "proviso.yaml:2:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
