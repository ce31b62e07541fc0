package upstream

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

func check(t *testing.T, schema, args string) (refusal, logged string) {
	t.Helper()
	log := new(logBuffer)
	srv := &server{log: log.logger()}
	parsed, err := strictjson.ParseObject([]byte(args))
	if err != nil {
		t.Fatal(err)
	}
	if err := srv.newTool("a/b", []byte(`{"inputSchema":`+schema+`}`)).Check(parsed); err != nil {
		refusal = err.Error()
	}
	return refusal, log.String()
}

func TestCheck(t *testing.T) {
	const (
		draft7    = `"$schema":"http://json-schema.org/draft-07/schema#",`
		pay       = `{"required":["amount"],"properties":{"amount":{"type":"integer","maximum":9007199254740992},"force":{}}}`
		tree      = `{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"size":{},"kids":{"items":{"anyOf":[{"$ref":"#/$defs/n"}]}}}}}}`
		lookahead = `{"properties":{"a":{"type":"string","pattern":"^(?!x)"},"b":{"pattern":"^b"}}}`
	)
	for _, c := range []struct{ schema, args, refusal, logged string }{
		{pay, `{"amount":1.0,"other":1}`, "", ""},
		{pay, `{}`, "missing property 'amount'", ""},
		{pay, `{"amount":"1"}`, "at '/amount': got string, want integer", ""},
		{pay, `{"amount":9007199254740993}`, "at '/amount': maximum", ""},
		{pay, `{"amount":1,"Force":true}`, `"Force" differs only in case from the tool's "force"`, ""},
		{tree, `{"kids":[{"kids":[{"size":1}]}]}`, "", ""},
		{tree, `{"kids":[{"kids":[{"ſize":1}]}]}`, "only in case", ""},
		{`{"anyOf":[{"properties":{"id":{}}},{"properties":{"ID":{}}}]}`, `{"ID":1}`, "", ""},
		{`{` + draft7 + `"properties":{"a":{"items":[{"type":"string"}]}}}`, `{"a":[1]}`, "at '/a/0'", ""},
		{`{"properties":{"a":{"prefixItems":[{"type":"string"}]}}}`, `{"a":[1]}`, "at '/a/0'", ""},
		{`{` + draft7 + `"properties":{"a":{"format":"date-time"},"b":{"format":"regex"}}}`, `{"a":"2026-01-01T10:00","b":"(?!x)"}`, "", ""},
		{lookahead, `{"a":"x"}`, "", "a pattern"},
		{lookahead, `{"b":"` + strings.Repeat("x", 9999) + `"}`, "at '/b'", "a pattern"},
		{`{"properties":{"a":{"not":{"pattern":"^(?!x)"}}}}`, `{"a":"x"}`, "", "schema is not enforced"},
		{`{"type":"thing","properties":{"force":{}}}`, `{"force":1}`, "", "schema is not enforced"},
		{`{"type":"thing","properties":{"force":{}}}`, `{"FORCE":1}`, "only in case", "schema is not enforced"},
	} {
		refusal, logged := check(t, c.schema, c.args)
		if !strings.Contains(refusal, c.refusal) || (refusal == "") != (c.refusal == "") || len(refusal) > 300 ||
			!strings.Contains(logged, c.logged) || (logged == "") != (c.logged == "") {
			t.Errorf("%s with %.80s: refusal %.400q, log %q", c.schema, c.args, refusal, logged)
		}
	}
}

func TestSchemaLoadsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nothing.json")
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	web := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	for _, ref := range []string{"file://" + filepath.ToSlash(file), web.URL} {
		if refusal, logged := check(t, fmt.Sprintf(`{"$ref":%q}`, ref), `{}`); refusal != "" || !strings.Contains(logged, "not enforced") {
			t.Errorf("%s: refusal %q, log %q", ref, refusal, logged)
		}
	}
}
