package gateway

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/testenv"
)

func TestConfigAPI(t *testing.T) {
	c := mustLoadConfig(t, `
version: 1
servers:
  bank:
    base_url: https://api.example/v1?api_key=in-query&version=2
    headers: {Authorization: "Bearer ${TEST_BANK_KEY}"}
    idempotent: [search]
    operations:
      pay:
        method: post
        path: /accounts/{account}/payments
        description: Pays ${TEST_BANK_KEY}.
        query: dry_run
        schema: {required: [z], properties: {z: {maximum: 9007199254740993, enum: [1.10, "1", no, true, null]}, a: {}}}
        final: [409, 503]
      search: {method: POST, path: /search}
    settled_by:
      pay: {tool: search, args: '{"key": key}', applied: result.paid, rejected: result.voided}
  plain: {base_url: "http://127.0.0.1:9000", idempotency_header: "", operations: {ping: {method: GET, path: /}}}
  mail: {command: mail, settled_by: {send: {tool: outbox, applied: text.contains(key)}}}
`)
	lookups := c.Lookups() // before the environment is there
	args, err := lookups["bank/pay"].Args(nil, "k", nil)
	if len(lookups) != 2 || lookups["bank/pay"].Tool != "bank/search" || lookups["mail/send"].Tool != "mail/outbox" || string(args) != `{"key":"k"}` {
		t.Errorf("the look-ups are %v, with %s, %v", lookups, args, err)
	}
	if got := lookups["bank/pay"].Read(nil, "k", []byte(`{"structuredContent":{"paid":false,"voided":true}}`)); got != action.Rejected {
		t.Errorf("the look-up reads %s", got)
	}

	t.Setenv("TEST_BANK_KEY", "t0ken")
	path := func(text string) upstream.Path { p, _ := upstream.ParsePath(text); return p }
	idempotent, _ := tool.ParseGlobs("bank/search")
	want := []upstream.Config{{
		Name: "bank", URL: "https://api.example/v1?api_key=in-query&version=2", Headers: map[string]string{"Authorization": "Bearer t0ken"},
		KeyHeader: "Idempotency-Key", Idempotent: idempotent,
		Operations: []upstream.Operation{{
			Name: "pay", Method: "POST", Path: path("/accounts/{account}/payments"), Description: "Pays ${TEST_BANK_KEY}.",
			Query: []string{"dry_run"}, Final: []int{409, 503},
			Schema: []byte(`{"required":["z"],"properties":{"z":{"maximum":9007199254740993,"enum":[1.10,"1","no",true,null]},"a":{}}}`),
		}, {Name: "search", Method: "POST", Path: path("/search")}},
	}, {
		Name: "plain", URL: "http://127.0.0.1:9000", Operations: []upstream.Operation{{Name: "ping", Method: "GET", Path: path("/")}},
	}}
	got, secrets, err := c.Servers()
	if err != nil || !reflect.DeepEqual(got[:2], want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if want := []string{"Bearer t0ken", "in-query", "t0ken"}; !slices.Equal(secrets, want) {
		t.Errorf("the secrets are %q, want %q", secrets, want)
	}
}

func TestConfigAPIMistakes(t *testing.T) {
	const (
		server = "version: 1\nservers:\n  s:\n    "
		base   = server + "base_url: http://a?v=1\n    "
		op     = base + "operations:\n      get: "
		api    = op + "{method: GET, path: /}\n      pay: {method: POST, path: /}\n      put: {method: PUT, path: /}\n    "
		lookup = api + "settled_by:\n      pay: "
	)
	for text, want := range map[string]string{
		server + "operations: {}":               "3:3: the server s has no base_url",
		server + "base_url: 'a/hunter2'":        "4:15: base_url is not an http",
		server + "base_url: 'http://a/{id}'":    "4:15: base_url is not an http",
		base:                                    "operations",
		base + "operations:":                    "5:16: there are no operations",
		base + "operations: {a/b: {}}":          `5:18: "a/b" cannot name an operation`,
		api + "url: http://a":                   "9:10: url does not apply to a server that has a base_url",
		api + "final_errors: pay":               "9:19: final_errors does not apply",
		api + "idempotency_header: Host":        "9:25: this header cannot carry",
		api + "headers: {idempotency-key: k}":   "9:14: idempotency-key carries each action's own",
		op + "{path: /}":                        "method",
		op + "{method: TRACE, path: /}":         "6:21: ",
		op + "{method: GET, path: '/a?b'}":      "6:32: a path cannot have a query",
		op + "{method: GET, path: /, quer: a}":  `6:35: unknown key "quer"; did you mean "query"?`,
		op + "{method: GET, path: /, query: v}": `6:42: "v" is in the URL already`,

		op + "{method: GET, path: '/{a}', query: [b, a]}":                            `6:51: "a" is in the URL already`,
		op + "{method: GET, path: /, query: a=1}":                                    `6:42: "a=1" is not the name`,
		op + "{method: GET, path: /, final: [202]}":                                  "6:43: final lists HTTP statuses",
		op + "{method: GET, path: /, schema: {type: array}}":                         "6:43: the schema describes all",
		op + "{method: GET, path: /, schema: {required: a}}":                         "6:43: this is not a JSON Schema that can be enforced (at '/required': got string",
		op + "{method: GET, path: /, schema: {$ref: other.json}}":                    "6:43: this is not a JSON Schema",
		op + "{method: GET, path: /, schema: {properties: {a: {pattern: '(?=a)'}}}}": "6:43: this is not a JSON Schema that can be enforced (the pattern",

		api + "settled_by: {pya: {tool: get, applied: true}}":      `9:18: the server s has no operation "pya"; did you mean "pay"?`,
		api + "settled_by: {'p*': {tool: get, applied: true}}":     "9:18: a glob does not work",
		lookup + "{tool: get}":                                     "applied",
		lookup + "{tool: s/get, applied: true}":                    "10:19: tools are named here without their server",
		lookup + "{tool: put, applied: true}":                      "10:19: a look-up must only read, and put is a PUT",
		lookup + "{tool: pay, applied: true}\n    idempotent: pay": "10:19: pay needs settling itself",
		lookup + "{tool: get, applied: 'true && reslt.paid'}":      `10:42: unknown name "reslt"; did you mean "result"?`,
		lookup + "{tool: get, applied: true, args: {key: key}}":    "10:45: args must be text",
		lookup + "{tool: get, applied: true, rejected: status}":    "10:49: the expression gives a number",
	} {
		_, err := loadConfigText(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAPIsInTheManualLoad(t *testing.T) {
	for _, page := range []string{"reference/servers.md"} {
		manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
		examples := regexp.MustCompile("(?s)```yaml\n(version: 1\n.*?)```").FindAllSubmatch(manual, -1)
		if err != nil || len(examples) == 0 {
			t.Fatalf("no examples: %v", err)
		}
		for _, example := range examples {
			mustLoadConfig(t, string(example[1]))
		}
	}
}
