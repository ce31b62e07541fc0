package api_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

const inactive = `{"active":false}`

// form posts to an OAuth route, and requires a status and some words.
func (f *fixture) form(route, authorization, body string, status int, words string) []byte {
	f.t.Helper()
	got, answer := f.ask("", http.MethodPost, "/v1/oauth/"+route, body, "Content-Type", "application/x-www-form-urlencoded; charset=UTF-8", "Authorization", authorization)
	if got != status || !strings.Contains(string(answer), words) {
		f.t.Errorf("%s of %.40q as %.20q: %d %s, want %d %s", route, body, authorization, got, answer, status, words)
	}
	return answer
}

func basic(name, token string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+token))
}

func (f *fixture) enforcer() string {
	_, token, err := f.store.AddOperator("the edge", mandate.Enforcer, "test")
	check(err)
	return string(token)
}

func TestOnlyAnEnforcerMayIntrospect(t *testing.T) {
	f := newFixture(t)
	edge, token := f.enforcer(), "token="+f.tokens["mandate"]
	for _, who := range []string{"", "Bearer " + f.tokens["auditor"], "Bearer " + f.tokens["mandate"], basic("admin", edge), basic("the edge", "wrong")} {
		f.form("introspect", who, token, http.StatusUnauthorized, `"error":"invalid_`)
	}
	if leases := must(f.store.Leases(t.Context(), f.mandate.ID)); leases != nil {
		t.Errorf("leases: %+v", leases)
	}
	for _, who := range []string{"Bearer " + edge, basic("the+edge", edge), basic("the edge", edge)} {
		f.form("introspect", who, token+"&token_type_hint=anything", http.StatusOK, `"active":true`)
	}
	for _, body := range []string{"", "token=", token + "&" + token, "token=%zz", "token=" + strings.Repeat("x", 64<<10)} {
		f.form("introspect?"+token, "Bearer "+edge, body, http.StatusBadRequest, "invalid_request")
	}
}

func TestIntrospectionGivesAShortLeaseOrSaysNothing(t *testing.T) {
	f := newFixture(t)
	edge := "Bearer " + f.enforcer()
	child, token, err := f.store.Grant(mandate.Terms{Name: "child", Parent: f.mandate.ID, Tools: must(tool.ParseGlobs("bank/get_*", "bank/x admin"))}, "test")
	check(err)
	var got struct {
		Sub, Scope string
		Exp        int64
		Mandates   []string
	}
	check(json.Unmarshal(f.form("introspect", edge, "token="+string(token), http.StatusOK, `"active":true`), &got))
	leases := must(f.store.Leases(t.Context(), child.ID))
	if got.Sub != string(child.ID) || got.Scope != "bank/get_* bank/x%20admin" || len(got.Mandates) != 2 ||
		got.Exp > time.Now().Add(mandate.LeaseFor).Unix() || len(leases) != 1 || leases[0].Expires.Unix() != got.Exp {
		t.Errorf("got %+v, with the leases %+v", got, leases)
	}
	must(f.store.Revoke(t.Context(), f.mandate.ID, "test", ""))
	for _, other := range []string{string(token), "unknown", f.tokens["admin"]} {
		f.form("introspect", edge, "token="+other, http.StatusOK, inactive)
	}
}

func TestRevokingATokenCutsItsMandate(t *testing.T) {
	f := newFixture(t)
	edge := f.enforcer()
	for _, who := range []string{"", "itself", basic("the+edge", edge)} {
		m, token, err := f.store.Grant(mandate.Terms{Name: "child", Parent: f.mandate.ID, Tools: f.mandate.Tools}, "test")
		check(err)
		f.form("revoke", "Bearer "+f.tokens["auditor"], "token="+string(token), http.StatusUnauthorized, "invalid_token")
		if must(f.store.Chain(t.Context(), m.ID)).Cut() != nil {
			t.Fatal("a refused request cut it")
		}
		if who == "itself" {
			who = "Bearer " + string(token)
		}
		for range 2 {
			f.form("revoke", who, "token="+string(token)+"%0D%0A", http.StatusOK, "{}")
		}
		if chain := must(f.store.Chain(t.Context(), m.ID)); chain[0].Cut == nil || chain[1].Cut != nil {
			t.Errorf("as %.20q, the chain became %+v", who, chain)
		}
	}
	f.form("revoke", "Bearer "+edge, "token=unknown", http.StatusOK, "{}")
	for _, other := range []string{edge, "a.json.token"} {
		f.form("revoke", "", "token="+other, http.StatusBadRequest, "unsupported_token_type")
	}
	must(f.store.Holder(t.Context(), mandate.Token(f.tokens["mandate"]))) // so that only the write fails
	check(f.store.Close())
	f.form("revoke", "", "token="+f.tokens["mandate"], http.StatusServiceUnavailable, "temporarily_unavailable")
}
