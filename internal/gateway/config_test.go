package gateway

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/testenv"
)

func loadConfigText(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "proviso.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadConfig(path)
}

func mustLoadConfig(t *testing.T, text string) *Config {
	t.Helper()
	c, err := loadConfigText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestConfigDefaults(t *testing.T) {
	got := mustLoadConfig(t, "version: 1\nreview:\nservers:\n")
	want := &Config{
		Path: filepath.Join(got.Dir, "proviso.yaml"), Dir: got.Dir,
		Policy: filepath.Join(got.Dir, "policy.yaml"), State: filepath.Join(got.Dir, ".proviso"), Trust: filepath.Join(got.Dir, "trust.yaml"),
		Listen: "127.0.0.1:7740",
	}
	want.Review.Hold, want.Review.Expires = 45*time.Second, 24*time.Hour
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestConfigSettings(t *testing.T) {
	state := t.TempDir()
	t.Setenv("TEST_STATE", state)
	dir := mustLoadConfig(t, `
version: 1
policy: rules/main.yaml
state: ${TEST_STATE}
listen: "[::1]:${TEST_UNSET:-8000}"
allowed_hosts: Gateway.example.com:8443
allowed_origins: ["https://App.example.com:443/", "http://10.0.0.1:3000"]
review: {hold: 0s, expires: 7d}
`).Dir
	t.Chdir(filepath.Dir(dir))
	got, err := LoadConfig(filepath.Join(filepath.Base(dir), "proviso.yaml"))
	want := &Config{
		Path: filepath.Join(dir, "proviso.yaml"), Dir: dir,
		Policy: filepath.Join(dir, "rules", "main.yaml"), State: state, Trust: filepath.Join(dir, "trust.yaml"),
		Listen:  "[::1]:8000",
		Hosts:   []string{"gateway.example.com:8443"},
		Origins: []string{"https://app.example.com", "http://10.0.0.1:3000"},
	}
	want.Review.Expires = 7 * 24 * time.Hour
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestConfigServers(t *testing.T) {
	const key = "k: [1, \"${TEST_TOKEN}\"] # stays\ntext"
	for name, value := range map[string]string{"TEST_KEY": key, "TEST_TOKEN": "t0ken", "TEST_PATH": "s3cret", "TEST_ARG": "public", "TEST_EMPTY": ""} {
		t.Setenv(name, value)
	}
	c := mustLoadConfig(t, `
version: 1
servers:
  zeta: &stdio
    command: python3
    args: [bank.py, 8080, 1.10, true, "", "${TEST_ARG}", "$${HOME} $HOME $$", "${TEST_EMPTY}", "${TEST_EMPTY:-a b}"]
    env: {KEY: "${TEST_KEY}", PORT: 010, LOG: "${TEST_UNSET:-info}"}
    timeout: 30s
    idempotent: [get_*, resources/read]
    final_errors: "*"
  off: {<<: *stdio, disabled: true, cwd: "${TEST_UNSET}"}
  local.1: {type: stdio, command: ./my tools/run, cwd: work, disabled: false}
  docs:
    type: streamable-http
    url: https://me:pass@docs.example/${TEST_PATH}/mcp
    headers: {Authorization: Bearer literal, X-Api-Key: k3y, X-Tenant: "acme-${TEST_TOKEN}", X-Author: me}
`)
	idempotent, _ := tool.ParseGlobs("zeta/get_*", "zeta/resources/read")
	all, _ := tool.ParseGlobs("zeta/*")
	want := []upstream.Config{{
		Name: "zeta", Command: "python3", Dir: c.Dir,
		Args:    []string{"bank.py", "8080", "1.10", "true", "", "public", "${HOME} $HOME $$", "", "a b"},
		Env:     map[string]string{"KEY": key, "PORT": "010", "LOG": "info"},
		Timeout: 30 * time.Second, Idempotent: idempotent, FinalErrors: all, Pinned: true,
	}, {
		Name: "local.1", Command: filepath.Join(c.Dir, "my tools", "run"), Dir: filepath.Join(c.Dir, "work"), Pinned: true,
	}, {
		Name: "docs", URL: "https://me:pass@docs.example/s3cret/mcp", Pinned: true,
		Headers: map[string]string{"Authorization": "Bearer literal", "X-Api-Key": "k3y", "X-Tenant": "acme-t0ken", "X-Author": "me"},
	}}
	got, secrets, err := c.Servers()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if want := []string{"Bearer literal", "k3y", key, "literal", "pass", "s3cret", "t0ken"}; !slices.Equal(secrets, want) {
		t.Errorf("the secrets are %q, want %q", secrets, want)
	}
	if got := c.ServerNames(); !slices.Equal(got, []string{"zeta", "local.1", "docs"}) {
		t.Errorf("the names are %q", got)
	}
}

func TestConfigLoadsWithoutTheServersSecrets(t *testing.T) {
	t.Setenv("TEST_BAD", "hunter2\n")
	c := mustLoadConfig(t, `version: 1
servers:
  bank: {command: bank, env: {KEY: "${TEST_UNSET}"}}
  docs: {url: "${TEST_BAD}", headers: {Authorization: "${TEST_BAD}"}}
`)
	_, _, err := c.Servers()
	for _, want := range []string{"yaml:3:37: the environment variable TEST_UNSET is not set", "yaml:4:15: url is not", "yaml:4:55: this header"} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s, and no secret", err, want)
		}
	}
}

func TestConfigMistakes(t *testing.T) {
	const top, server = "version: 1\n", "version: 1\nservers:\n  s: "
	for text, want := range map[string]string{
		"policy: p.yaml":         "1:1: the configuration has no version",
		"new_key: 1\nversion: 2": "2:10: this version of Proviso reads only version: 1",
		"- a":                    "1:1: the file must be a map",
		top + "polcy: p.yaml":    `2:1: unknown key "polcy"; did you mean "policy"?`,
		top + "database: mysql://u:pw@db/proviso": "2:11: this is not a PostgreSQL URL",
		top + "rules: []":                         `2:1: "rules" belongs in the policy`,
		top + "mcpServers: {}":                    `2:1: unknown key "mcpServers"; rename it`,
		top + "state: a/${TEST_UNSET}":            "2:10: the environment variable TEST_UNSET is not set",
		top + "state: ${TEST_UNSET:-}":            "2:8: the path is empty",
		top + "state: ~/.proviso":                 "2:8: only a shell expands ~",
		top + "state:":                            "2:7: state must be text",
		top + "listen: 7740":                      `2:9: "7740" is not an address`,
		top + "listen: localhost:77400":           `2:9: "localhost:77400" is not an address`,
		top + "allowed_hosts: ['*']":              `2:17: "*" is not a host`,
		top + "allowed_hosts: https://a":          `2:16: "https://a" is not a host`,
		top + "public_url: a.example":             `2:13: "a.example" is not the gateway's URL`,
		top + "public_url: https://a/b":           `2:13: "https://a/b" is not the gateway's URL`,
		top + "allowed_origins: a.example":        `2:18: "a.example" is not an origin`,
		top + "allowed_origins: http://a/b":       `2:18: "http://a/b" is not an origin`,
		top + "review: {hold: 45}":                "2:16: hold must be a duration",
		top + "review: {expires: 0s}":             "2:19: this duration cannot be zero",
		top + "review: {expire: 1h}":              `2:10: unknown key "expire"; did you mean "expires"?`,
		top + "servers: [a]":                      "2:10: servers must be a map",
		top + "servers: {a/b: {}}":                `2:11: "a/b" cannot name a server`,
		server:                                    "3:3: the server s has no command",
		server + "{comand: x}":                    `3:7: unknown key "comand"; did you mean "command"?`,
		server + "{type: http, command: x}":       "3:3: the server s has no url",
		server + "{type: sse, command: a}":        "3:3: the server s has no url",
		server + "{command: x, url: 'http://a'}":  "3:16: command does not apply",
		server + "{command: x, headers: {}}":      "3:28: headers does not apply",
		server + "{url: 'localhost:9000'}":        "3:12: url is not an http",
		server + "{command: python3 bank.py}":     "3:16: command must be one program",
		server + "{command: [python3, bank.py]}":  "3:16: command must be one program",
		server + "{command: x, args: -y pkg}":     "3:25: args must be a list",
		server + "{command: x, env: A=hunter2}":   "3:24: this must be a map",
		server + "{command: x, env: {A=hunter2}}": "3:25: a variable's name",
		server + "{command: x, env: {A: }}":       "3:28: A must be text",
		server + "{command: x, disabled: yes}":    "3:29: disabled must be true or false",
		server + "{command: x, idempotent: s/a}":  `3:31: tools are named here without their server; write "a"`,
		server + "{command: x, idempotent: 'a?'}": `3:31: "s/a?" is not a tool glob`,
		server + "{command: '${env:X}'}":          "3:17: this ${ starts no variable",
		server + "{command: '${A:-${B}}'}":        "3:17: this ${ starts no variable",

		server + "{command: '${TEST_UNSET}', timeout: 60}":       "3:42: timeout must be a duration",
		server + "{url: 'http://a', headers: {A: x, a: y}}":      "3:40: the header a is given twice",
		server + "{url: 'http://a', headers: {Api-Key:hunter2}}": "3:34: this is not a header's name",
	} {
		_, err := loadConfigText(t, text)
		if err == nil || !strings.Contains(err.Error(), "proviso.yaml:"+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestConfigThatCannotBeRead(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent.yaml")} {
		if _, err := LoadConfig(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "-c FILE") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestConfigsInTheManualLoad(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "reference", "configuration.md"))
	examples := regexp.MustCompile("(?s)```yaml\n(version: 1\n.*?)```").FindAllSubmatch(manual, -1)
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		mustLoadConfig(t, string(example[1]))
	}
}
