package console_test

import (
	"bytes"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/door/console"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
	"github.com/proviso-gate/proviso/internal/gateway"
)

const teamURL = "https://gateway.example"

// team is a state and an identity provider. Each request goes to a new node.
type team struct {
	*testing.T
	state    *gateway.State
	provider *mockoidc.MockOIDC
	oidc     console.OIDC
	log      bytes.Buffer
	cookies  map[string]*http.Cookie // the browser's
}

func newTeam(t *testing.T) *team {
	state, stateErr := gateway.OpenState(t.Context(), &gateway.Config{State: t.TempDir()})
	provider, err := mockoidc.Run()
	if err != nil || stateErr != nil {
		t.Fatal(err, stateErr)
	}
	t.Cleanup(func() { _, _ = provider.Server.Close(), state.Close() })
	return &team{T: t, state: state, provider: provider, cookies: map[string]*http.Cookie{}, oidc: console.OIDC{
		ClientID: provider.ClientID, ClientSecret: provider.ClientSecret, NameClaim: "email", GroupsClaim: "groups", Open: state.SignIn,
		Roles: map[string]mandate.Role{"platform": mandate.Admin, "finance": mandate.Reviewer, "audit": mandate.Auditor, "ada@example.com": mandate.Auditor},
	}}
}

func (m *team) ask(method, address string, form url.Values) *httptest.ResponseRecorder {
	log, oidc := slog.New(slog.NewTextHandler(&m.log, nil)), m.oidc
	oidc.Issuer = issuer.New(issuer.Config{URL: m.provider.Issuer(), Log: log, Now: time.Now})
	node := console.NewHandler(console.Config{
		API: client.Config{URL: api.LocalURL, Transport: api.InProcess(api.NewHandler(api.Config{Store: m.state.Store, Log: log}))},
		URL: teamURL, Hosts: []string{"gateway.example"}, OIDC: &oidc, Log: log,
	})
	out, in := httptest.NewRecorder(), httptest.NewRequestWithContext(m.Context(), method, teamURL+strings.TrimPrefix(address, teamURL), strings.NewReader(form.Encode()))
	in.TLS = nil // as behind a proxy
	in.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, c := range m.cookies {
		in.AddCookie(c)
	}
	node.ServeHTTP(out, in)
	for _, line := range out.Header().Values("Set-Cookie") {
		c, err := http.ParseSetCookie(line)
		if err != nil || !c.Secure || !c.HttpOnly || !strings.HasPrefix(c.Name, "__Host-") {
			m.Fatalf("the cookie is not fit for https: %s", line)
		}
		if m.cookies[c.Name] = c; c.Value == "" {
			delete(m.cookies, c.Name)
		}
	}
	return out
}

func (m *team) get(address string) *httptest.ResponseRecorder {
	return m.ask(http.MethodGet, address, nil)
}

// person has claims that replace the provider's. Nil leaves one out.
type person map[string]any

func (person) ID() string                        { return "u1" }
func (person) Userinfo([]string) ([]byte, error) { return nil, io.EOF }

func (p person) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	all := jwt.MapClaims{
		"iss": base.Issuer, "sub": base.Subject, "aud": base.Audience, "exp": base.ExpiresAt, "nonce": base.Nonce,
		"email": "ada@example.com", "email_verified": true, "groups": []string{"finance"},
	}
	maps.Copy(all, jwt.MapClaims(p))
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return all, nil
}

// authorize goes to the provider, and returns where that sends the browser.
func (m *team) authorize(p person, next string) string {
	m.Helper()
	m.provider.QueueUser(p)
	to := m.get("/console/oidc?next=" + url.QueryEscape(next)).Header().Get("Location")
	if !strings.Contains(to, "code_challenge_method=S256") {
		m.Fatalf("the browser is sent to %q: %s", to, &m.log)
	}
	out := httptest.NewRecorder()
	m.provider.Authorize(out, httptest.NewRequestWithContext(m.Context(), http.MethodGet, to, nil))
	return out.Header().Get("Location")
}

// who returns the name and role of the browser's session.
func (m *team) who() string {
	c := m.cookies["__Host-proviso_session"]
	if c == nil {
		return "nobody"
	}
	session, _ := m.state.Operator(m.Context(), mandate.Token(c.Value))
	return session.Name + " " + string(session.Role)
}

func TestWhomAProviderSignsIn(t *testing.T) {
	m := newTeam(t)
	for what, c := range map[string]struct {
		person
		groupsClaim, want string
	}{
		"a reviewer":              {nil, "groups", "oidc:ada@example.com reviewer"},
		"several groups":          {person{"groups": []any{"audit", "platform", 7, "finance", "other"}}, "groups", "oidc:ada@example.com admin"},
		"one group":               {person{"groups": "audit"}, "groups", "oidc:ada@example.com auditor"},
		"a nested claim":          {person{"realm": person{"roles": []string{"audit"}}}, "realm.roles", "oidc:ada@example.com auditor"},
		"a claim with dots":       {person{"https://a.example/g": "audit"}, "https://a.example/g", "oidc:ada@example.com auditor"},
		"by address":              {nil, "email", "oidc:ada@example.com auditor"},
		"an unverified address":   {person{"sub": "u2", "email": "bo@example.com", "email_verified": false}, "groups", "oidc:u2 reviewer"},
		"by an unverified one":    {person{"email_verified": nil}, "email", "nobody"},
		"no mapped group":         {person{"groups": []string{"Finance", ""}}, "groups", "nobody"},
		"no groups":               {person{"groups": nil}, "groups", "nobody"},
		"no subject":              {person{"sub": nil}, "groups", "nobody"},
		"another nonce":           {person{"nonce": "x"}, "groups", "nobody"},
		"no nonce":                {person{"nonce": nil}, "groups", "nobody"},
		"another audience":        {person{"aud": "x"}, "groups", "nobody"},
		"another party":           {person{"azp": "x"}, "groups", "nobody"},
		"audiences with no party": {person{"aud": []string{m.oidc.ClientID, "x"}}, "groups", "nobody"},
		"another issuer":          {person{"iss": "https://other.example"}, "groups", "nobody"},
		"an expired token":        {person{"exp": time.Now().Unix() - 5}, "groups", "nobody"},
	} {
		clear(m.cookies)
		m.oidc.GroupsClaim = c.groupsClaim
		out := m.get(m.authorize(c.person, "/console/reviews/act_1?x=1"))
		if returned := out.Header().Get("Location") == "/console/reviews/act_1?x=1"; m.who() != c.want || returned == (c.want == "nobody") {
			t.Errorf("%s: got %s with status %d, want %s", what, m.who(), out.Code, c.want)
		}
	}
}

func TestASignInBelongsToTheBrowserThatBeganIt(t *testing.T) {
	m := newTeam(t)
	theirs := m.authorize(nil, "")
	clear(m.cookies)
	refused := func(what, address string, status int) {
		t.Helper()
		if got := m.get(address).Code; got != status || m.who() != "nobody" {
			t.Errorf("%s: got %s with status %d, want %d", what, m.who(), got, status)
		}
	}
	refused("with no sign-in begun", theirs, http.StatusForbidden)
	mine := m.authorize(nil, "")
	refused("with another begun", theirs, http.StatusForbidden)
	stolen, _ := url.Parse(theirs)
	refused("their code with my state", strings.Replace(mine, "code=", "code="+url.QueryEscape(stolen.Query().Get("code"))+"&x=", 1), http.StatusBadGateway)
	refused("from another provider", m.authorize(nil, "")+"&iss=https://other.example", http.StatusBadGateway)
	refused("a refusal", m.authorize(nil, "")+"&error=access_denied", http.StatusForbidden)

	m.oidc.ClientSecret = "a-wrong-secret"
	refused("a wrong secret", m.authorize(nil, ""), http.StatusBadGateway)
	if log := m.log.String(); !strings.Contains(log, "check client_id and client_secret") || strings.Contains(log, "a-wrong-secret") {
		t.Errorf("the log says %s", log)
	}
	_ = m.provider.Server.Close()
	refused("the provider is down", "/console/oidc", http.StatusBadGateway)
}

func TestASignInLeadsOnlyToTheConsole(t *testing.T) {
	m := newTeam(t)
	for next, want := range map[string]string{
		"/console/servers/bank%2Fpay?a=b": "/console/servers/bank%2Fpay?a=b",
		`/console/a\b`:                    "/console/a%5Cb",

		"https://other.example/console/a": "", "//other.example/console/a": "", `/\other.example`: "", "javascript:/console/a": "",
		`/console/../\other.example`: "", "/console/%2e%2e/v1/ledger": "", "/console//other.example": "", "/consoles": "", "/console/a\r\nX: y": "",
		"/console/oidc": "", "/console/%6fidc/callback": "", "/console/" + strings.Repeat("a", 3000): "",
	} {
		if want == "" {
			want = "/console/"
		}
		_, link, err := m.state.MakeLink("local:ada", mandate.Auditor)
		m.get("/console/signin?next=" + url.QueryEscape(next))
		if got := m.ask(http.MethodPost, "/console/link", url.Values{"link": {" " + teamURL + "/console/link#" + string(link)}}).Header().Get("Location"); got != want || err != nil {
			t.Errorf("%.80q leads to %.80q, want %q (%v)", next, got, want, err)
		}
	}
	if open, _ := m.state.Sessions(t.Context()); len(open) != 1 {
		t.Errorf("one browser has left %d sessions open", len(open))
	}
}
