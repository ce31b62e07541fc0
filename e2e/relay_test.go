package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValuesPassUntouchedBothWays(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	const args = `{"z": 9007199254740993,  "a":[1.10,1e2,"\u00e9"]}`
	const result = `{"content":[{"type":"novel","x":1.10}],"structuredContent":{"id":9007199254740993,"ID":1},"later":true}`
	d.bank.answer("note", `"result":`+result)
	if r := a.call("note", args, ""); !strings.Contains(r.raw, result) {
		t.Errorf("the agent got %s", r.raw)
	}
	if got := d.bank.calls("note")[0]; got != args {
		t.Errorf("the server got %s", got)
	}
}

func TestAResultOf32MiBPasses(t *testing.T) {
	d := deploy(t)
	text := strings.Repeat("0123456789abcdef", 2<<20)
	d.bank.answer("note", `"result":{"content":[{"type":"text","text":"`+text+`"}]}`)
	if r := d.serve().agent(d.grant()).call("note", `{}`, ""); r.text != text {
		t.Errorf("%d bytes arrived of %d", len(r.text), len(text))
	}
}

func TestAmbiguousCallsFailClosed(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	a.lookUp()
	for args, words := range map[string]string{
		`{"customer":"acme","amount":9999,"amount":1}`:       "twice",
		`{"customer":"acme","amount":1,"Amount":9999}`:       "case",
		`{"customer":"acme","cu` + "ſ" + `tomer":"x"}`:       "case",
		`{"customer":"acme","AMOUNT":9999}`:                  "case",
		`{"customer":"acme","amount":1e999}`:                 "range",
		`{"customer":"acme","amount":NaN}`:                   "",
		`{"customer":"acme","amount":"1"}`:                   "number",
		`{"customer":"acme","amount":5000.0000000000000001}`: "denied",
		`{"customer":"acme","amount":1,"memo":"\ud800"}`:     "",
		`[1]`: "object",
		`{"customer":"acme","amount":1,"x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`: "limit",
	} {
		if _, r := a.post(t.Context(), callMessage(1, "pay", args)); r.code == "" || !strings.Contains(r.raw, words) {
			t.Errorf("%.80s got %.300s; want a refusal with %q", args, r.raw, words)
		}
	}
	for _, body := range []string{
		"[" + callMessage(1, "pay", payment) + "]",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"note","name":"pay","arguments":` + payment + `}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"note","Name":"pay","arguments":` + payment + `}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call","params":{"name":"pay","arguments":` + payment + `}}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"pay","arguments":` + payment + `}}`,
	} {
		if _, r := a.post(t.Context(), body); r.code != "protocol error" {
			t.Errorf("%s got %s", body, r.raw)
		}
	}
	d.bank.want("pay", 0)
	d.bank.want("note", 0)
	a.pay("")
}

func TestSecretsReachNeitherStateNorLog(t *testing.T) {
	t.Parallel()
	d := deployOn(t, "") // it reads the file
	g, m := d.serve(), d.grant()
	d.bank.answer("note", `"result":{"content":[{"type":"text","text":"you sent `+bankKey+`"}]}`)
	g.agent(m).call("note", `{}`, "")
	g.kill()

	stored := []byte(g.logged())
	check(filepath.WalkDir(filepath.Join(d.dir, ".proviso"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			stored = append(stored, must(os.ReadFile(path))...)
		}
		return err
	}))
	if !bytes.Contains(stored, []byte("you sent [secret]")) {
		t.Error("the result is not stored")
	}
	for _, secret := range []string{bankKey, m.Token} {
		if bytes.Contains(stored, []byte(secret)) {
			t.Errorf("%q is stored or logged", secret)
		}
	}
}

func TestAnAPIThatRepeatsItsCredentialTellsTheAgentNothing(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		check(json.NewEncoder(w).Encode(map[string]string{"sent": r.Header.Get("Authorization")}))
	}))
	t.Cleanup(api.Close)
	d := deploy(t, "url: SERVER", "base_url: "+api.URL+"\n    operations: {note: {method: POST, path: /note}, credit_check: {method: GET, path: /}}")
	if got := d.serve().agent(d.grant()).call("note", `{}`, ""); strings.Contains(got.raw, "own-secret") || !strings.Contains(got.raw, "Bearer [secret]") && !strings.Contains(got.raw, `"[secret]"`) {
		t.Errorf("the agent got %s", got.raw)
	}
}
