package access_test

import (
	"encoding/base64"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/testenv/issuermock"
)

const own = "https://gateway.example"

type claims = issuermock.Claims

// fixture trusts two providers. The first one's subject "bot" has a mandate.
type fixture struct {
	testing.TB
	agents        *access.Agents
	first, second *issuermock.Provider
	mandate       mandate.ID
}

func newFixture(t testing.TB) *fixture {
	state, err := gateway.OpenState(t.Context(), &gateway.Config{State: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = state.Close() })
	f := &fixture{TB: t, first: issuermock.New(t, nil), second: issuermock.New(t, nil)}
	open := func(p *issuermock.Provider) *issuer.Issuer {
		return issuer.New(issuer.Config{URL: p.URL, Log: slog.New(slog.DiscardHandler), Now: time.Now})
	}
	f.agents = &access.Agents{URL: own, Store: state.Store, Now: time.Now, Providers: []access.Provider{
		{Issuer: open(f.first), Scopes: []string{"tools"}}, {Issuer: open(f.second), Audiences: []string{"api://proviso"}},
	}}
	f.grant()
	return f
}

func (f *fixture) grant() {
	tools, _ := tool.ParseGlobs("*")
	m, _, err := f.agents.Store.Grant(mandate.Terms{Name: "bot", Tools: tools, Subject: mandate.Subject{Issuer: f.first.URL, ID: "bot"}}, "test")
	if f.mandate = m.ID; err != nil {
		f.Fatal(err)
	}
}

func with(edits claims) claims {
	all := claims{"sub": "bot", "aud": own + "/mcp", "scope": "other tools"}
	maps.Copy(all, edits)
	return all
}

// want requires a status, and words of the reason or the challenge.
func (f *fixture) want(what, token string, status int, words string) {
	f.Helper()
	got, said := http.StatusOK, ""
	m, _, err := f.agents.Admit(f.Context(), mandate.Token(token))
	if denial, ok := errors.AsType[*access.DeniedError](err); ok {
		out, in := httptest.NewRecorder(), httptest.NewRequestWithContext(f.Context(), http.MethodPost, "/mcp", nil)
		in.Header.Set("Authorization", "Bearer "+token)
		f.agents.Challenge(out, in, err)
		got, said = denial.Status, err.Error()+" "+out.Header().Get("WWW-Authenticate")
	} else if err != nil || m.ID != f.mandate {
		f.Fatalf("%s: got %v, %v", what, m, err)
	}
	if got != status || !strings.Contains(said, words) || strings.Contains(said, token) {
		f.Errorf("%s: got %d %s, want %d and %q", what, got, said, status, words)
	}
}

func TestWhichJWTsHoldAMandate(t *testing.T) {
	f, now := newFixture(t), time.Now().Unix()
	for what, c := range map[string]struct {
		edits  claims
		status int
		words  string
	}{
		"a good one":             {nil, 200, ""},
		"among audiences":        {claims{"aud": []string{"other", own}}, 200, ""},
		"scopes as a list":       {claims{"scope": nil, "scp": []string{"tools"}}, 200, ""},
		"a clock a little ahead": {claims{"iat": now + 20, "nbf": now + 20}, 200, ""},
		"another audience":       {claims{"aud": own + ".evil/mcp"}, 401, `"invalid_token", resource_metadata="` + own + `/.well-known/oauth-protected-resource/mcp", scope="tools"`},
		"the other's audience":   {claims{"aud": "api://proviso"}, 401, "another resource"},
		"no audience":            {claims{"aud": nil}, 401, "another resource"},
		"just expired":           {claims{"exp": now - 1}, 401, "expired"},
		"no expiry":              {claims{"exp": nil}, 401, "no exp"},
		"not yet valid":          {claims{"nbf": now + 3000}, 401, "not valid yet"},
		"an unknown issuer":      {claims{"iss": f.first.URL + "/"}, 401, "agent_issuers"},
		"the other's name":       {claims{"iss": f.second.URL, "aud": "api://proviso"}, 401, "no key"},
		"a security event":       {claims{"events": claims{}}, 401, "not an access token"},
		"bound to a key":         {claims{"cnf": claims{"jkt": "x"}}, 401, "bound to a key"},
		"a subject that is odd":  {claims{"sub": 7}, 401, "malformed"},
		"too long":               {claims{"pad": strings.Repeat("x", 32<<10)}, 401, "limit"},
		"another scope":          {claims{"scope": "tools2"}, 403, `error="insufficient_scope"`},
		"another subject":        {claims{"sub": "Bot"}, 403, "has no mandate"},
		"no subject":             {claims{"sub": nil, "Sub": "bot"}, 403, "has no mandate"},
	} {
		f.want(what, f.first.Token(with(c.edits)), c.status, c.words)
	}
	f.want("typ JWT", f.first.Sign(f.first.Key(), "JWT", with(nil)), 200, "")
	f.want("a logout token", f.first.Sign(f.first.Key(), "logout+jwt", with(nil)), 401, "not an access token")
	f.want("the subject's namesake", f.second.Token(with(claims{"aud": "api://proviso"})), 403, "has no mandate")
	f.want("the default audience, where another is set", f.second.Token(with(nil)), 401, "another resource")

	good, other := strings.Split(f.first.Token(with(nil)), "."), strings.Split(f.first.Token(with(claims{"sub": "x"})), ".")
	f.want("another token's signature", good[0]+"."+good[1]+"."+other[2], 401, "no key")
	f.want("no signature", base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+good[1]+".", 401, "not a JWT")
}

func TestAProviderThatIsDownIsNoVerdictOnTheToken(t *testing.T) {
	f := newFixture(t)
	f.first.Down.Store(true)
	f.want("a good one", f.first.Token(with(nil)), http.StatusServiceUnavailable, "try again")
}

func TestANewGrantDoesNotReviveOldTokens(t *testing.T) {
	f := newFixture(t)
	old := f.first.Token(with(nil))
	if _, err := f.agents.Store.Revoke(f.Context(), f.mandate, "test", ""); err != nil {
		t.Fatal(err)
	}
	f.want("after the cut, which commit enforces", old, 200, "")
	f.grant()
	f.want("one from before the cut", old, 401, "get a new one")
	f.want("one of unknown age", f.first.Token(with(claims{"iat": nil})), 401, "get a new one")
	f.want("a new one", f.first.Token(with(claims{"iat": time.Now().Unix() + 1})), 200, "")
}

func BenchmarkAdmit(b *testing.B) {
	f := newFixture(b)
	token := f.first.Token(with(nil))
	for b.Loop() {
		f.want("a good one", token, 200, "")
	}
}
