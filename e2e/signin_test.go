package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func TestSignInByLink(t *testing.T) {
	s := serveAPI(t)
	b := newTab(t, s.url)
	b.open("/reviews?from=mail")
	b.shows("proviso console")

	// On local state, the command knows only the configuration's port.
	var link client.Link
	check(json.Unmarshal([]byte(s.ok("console", "--role", "reviewer", "--json")), &link))
	_, path, _ := strings.Cut(link.URL, "/console")
	preview := newTab(t, s.url)
	preview.open(path)
	preview.until(`location.hash == ""`)
	preview.inspect("link")

	b.open(path)
	b.until(`location.hash == ""`)
	b.press("Sign in")
	b.shows(link.Name)
	same(t, "the page", evaluate[string](b, `location.pathname + location.search`), "/console/reviews?from=mail")
	same(t, "what a script can read", evaluate[string](b, `"cookies:" + document.cookie`), "cookies:")
	same(t, "a second use", preview.press("Sign in"), http.StatusForbidden)
	preview.shows("has been used")

	b.unfold(link.Name)
	b.press("Sign out")
	b.shows("You are signed out")
	in, out := s.entries(ledger.SignIn), s.entries(ledger.SignOut)
	if len(in) != 1 || len(out) != 1 || !strings.HasPrefix(in[0].By, "local:") || in[0].Role != "reviewer" || out[0].ID != in[0].ID {
		t.Errorf("the ledger has %+v and %+v", in, out)
	}
	if _, token, _ := strings.Cut(path, "#"); strings.Contains(s.gateway.logged(), token) {
		t.Error("the link is in the log")
	}
}

func TestSignInByOIDC(t *testing.T) {
	provider := must(mockoidc.Run())
	t.Cleanup(func() { _ = provider.Server.Close() })
	s := serveAPI(t, "servers:", fmt.Sprintf("oidc: {issuer: %q, client_id: %q, client_secret: %q, roles: {reviewer: finance}}\nservers:",
		provider.Issuer(), provider.ClientID, provider.ClientSecret))
	p := s.proposer()
	id := p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "bo@example.com", EmailVerified: true, Groups: []string{"sales"}})
	provider.QueueUser(&mockoidc.MockUser{Subject: "2", Email: "rita@example.com", EmailVerified: true, Groups: []string{"finance"}})

	b := newTab(t, s.url)
	b.open("/reviews/" + id)
	same(t, "someone in no group", b.press("Sign in with"), http.StatusForbidden)
	b.shows("bo@example.com is in no group")
	b.inspect("signin")
	b.press("Sign in with")
	b.shows("oidc:rita@example.com")
	b.press("Approve")
	p.ends(id, "applied")
	same(t, "who approved", s.entries(ledger.Approval)[0].By, "oidc:rita@example.com")
	same(t, "who that is", s.entries(ledger.SignIn)[0].Subject.ID, "2")

	s.ok("session", "end", gathered(s.admin.Sessions(s.ctx))[0].ID)
	b.load(chromedp.Reload())
	b.shows("Sign in with")
}

func TestLinksHaveTheHostAsItWasWritten(t *testing.T) {
	s := serveAPI(t, "listen: 127.0.0.1:0", "listen: localhost:0")
	if link := must(s.admin.MakeLink(s.ctx, "")).URL; !strings.HasPrefix(link, strings.Replace(s.url, "127.0.0.1", "localhost", 1)+"/console/") {
		t.Errorf("the link is %s", link)
	}
}

func TestAProviderThatIsDownKeepsNobodyElseOut(t *testing.T) {
	provider := must(mockoidc.Run())
	check(provider.Server.Close())
	s := serveAPI(t, "servers:", fmt.Sprintf("oidc: {issuer: %q, client_id: a, roles: {admin: a}}\nagent_issuers: {issuer: %[1]q}\nservers:", provider.Issuer()))
	s.gateway.agent(s.grant()).lookUp()
	s.no("the identity provider "+provider.Issuer()+" cannot be used", "doctor")
	_, link, _ := strings.Cut(must(s.admin.MakeLink(s.ctx, "")).URL, "#")
	same(t, "who is signed in", must(client.SignIn(s.ctx, s.gateway.config(link))).Name, "ada")
}

// An agent with a shell can serve a page beside the console, and ask a reviewer to look.
func TestAnotherPortGetsNoSession(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	id := p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(w, `<p>got [%s%s]</p><a href="%s/console/reviews/%s">Open the review</a>`,
			html.EscapeString(in.Header.Get("Cookie")), html.EscapeString(in.Referer()), s.url, id)
	}))
	defer neighbour.Close()

	b := newTab(t, s.url)
	for range 2 {
		b.load(chromedp.Navigate(must(s.admin.MakeLink(s.ctx, "")).URL))
		b.press("Sign in")
		b.shows("1 call waits")
	}
	same(t, "the sessions of one browser", len(gathered(s.admin.Sessions(s.ctx))), 1)
	same(t, "the address that might be pasted", evaluate[string](b, `location.pathname`), "/console/reviews")
	for _, path := range []string{"/", "/console/", "/console/reviews", "/console/~" + strings.Repeat("A", 26) + "/"} {
		b.load(chromedp.Navigate(neighbour.URL + path))
		b.shows("got []")
	}

	// A notification's link has no nook, and someone else's has theirs.
	b.press("Open the review")
	b.shows("Approve")
	b.open("/~" + strings.Repeat("A", 26) + "/reviews/" + id)
	b.press("Approve")
	b.shows("You approved")
	p.ends(id, "applied")
	b.open("/reviews/" + id)
	b.load(chromedp.Reload())
	b.shows("Approved by you")
}
