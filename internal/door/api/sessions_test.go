package api_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/client"
)

// dial returns a client's configuration for each token.
func (f *fixture) dial() func(token string) client.Config {
	server := httptest.NewServer(f.handler)
	f.t.Cleanup(server.Close)
	return func(token string) client.Config { return client.Config{URL: server.URL, Token: token} }
}

func wantStatus(t *testing.T, what string, err error, status int) {
	t.Helper()
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != status {
		t.Errorf("%s: got %v, want status %d", what, err, status)
	}
}

func TestALinkGivesOneSessionAndNoMoreThanItsMakerHas(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	with := f.dial()
	maker := must(client.NewOperator(with(f.tokens["reviewer"])))
	for role, status := range map[string]int{"admin": http.StatusForbidden, "enforcer": http.StatusBadRequest, "Admin": http.StatusBadRequest} {
		_, err := maker.MakeLink(ctx, role)
		wantStatus(t, "a link as "+role, err, status)
	}
	if status, _ := f.ask(f.tokens["reviewer"], http.MethodPost, "/v1/links", `{"name":"admin"}`); status != http.StatusBadRequest {
		t.Errorf("a link in another's name got %d", status)
	}

	_, link, _ := strings.Cut(must(maker.MakeLink(ctx, "auditor")).URL, "/console/link#")
	_, err := must(client.NewOperator(with(link))).Session(ctx)
	wantStatus(t, "a link as an operator's token", err, http.StatusUnauthorized)
	session := must(client.SignIn(ctx, with(link)))
	for what, token := range map[string]string{"a used link": link, "a session as a link": session.Token} {
		_, err = client.SignIn(ctx, with(token))
		wantStatus(t, what, err, http.StatusUnauthorized)
	}

	person := must(client.NewOperator(with(session.Token)))
	if who := must(person.Session(ctx)); who.Name != "reviewer" || who.Role != "auditor" || who.ID != session.ID || who.Token != "" {
		t.Errorf("the session is %+v", who)
	}
	if status, _ := f.ask(session.Token, http.MethodPost, "/v1/reviews/0/approve", "{}"); status != http.StatusForbidden {
		t.Errorf("an auditor's session got %d for an approval", status)
	}
	_, err = person.MakeLink(ctx, "")
	wantStatus(t, "a link from a session", err, http.StatusConflict)
	wantStatus(t, "signing out a lasting token", maker.SignOut(ctx), http.StatusConflict)
	// Status 200 would say that it is revoked.
	if status, _ := f.ask("", http.MethodPost, "/v1/oauth/revoke", "token="+session.Token, "Content-Type", "application/x-www-form-urlencoded"); status != http.StatusBadRequest {
		t.Errorf("revoking a session as a mandate's token got %d", status)
	}
	check(person.SignOut(ctx))
	_, err = person.Session(ctx)
	wantStatus(t, "after signing out", err, http.StatusUnauthorized)
}
