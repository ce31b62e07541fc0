package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/testenv/issuermock"
)

// federated is a gateway that trusts an identity provider, whose subject "bot" has a mandate.
type federated struct {
	*served
	provider *issuermock.Provider
	bot      grant
}

func federate(t *testing.T, edits ...string) *federated {
	f := &federated{}
	f.provider = issuermock.New(t, func() string { return f.gateway.url })
	f.served = serveAPI(t, append(edits, "servers:", fmt.Sprintf("agent_issuers: [{issuer: %q, scopes: [tools]}]\nservers:", f.provider.URL))...)
	f.bot = f.grant("--subject", "bot")
	return f
}

func (f *federated) jwt(life time.Duration) grant {
	return grant{f.bot.ID, f.provider.Token(issuermock.Claims{"sub": "bot", "aud": f.gateway.url, "scope": "tools", "exp": time.Now().Add(life).Unix()})}
}

func TestTheOfficialClientFindsItsWayToAToken(t *testing.T) {
	bank := newServer(t)
	var forwarded sync.Map
	watched := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		forwarded.Store(string(must(httputil.DumpRequest(in, true))), true)
		bank.ServeHTTP(w, in)
	}))
	t.Cleanup(watched.Close)
	f := federate(t, "url: SERVER", "url: "+watched.URL)

	for _, version := range []string{mcpwire.Modern, mcpwire.Legacy} {
		oauth := must(extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{
			Credentials: &oauthex.ClientCredentials{ClientID: "bot", ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: issuermock.Secret}},
		}))
		transport := &sdk.StreamableClientTransport{Endpoint: f.gateway.url, OAuthHandler: oauth}
		session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(f.ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}))
		if result := must(session.CallTool(f.ctx, &sdk.CallToolParams{Name: "note"})); result.IsError {
			t.Errorf("in %s the call got %+v", version, result)
		}
		check(session.Close())
		token := must(must(oauth.TokenSource(f.ctx)).Token()).AccessToken
		for request := range forwarded.Range {
			if strings.Contains(request.(string)+f.gateway.logged(), token[strings.LastIndex(token, "."):]) {
				t.Errorf("the token has reached the log, or the server: %s", request)
			}
		}
	}
	if intents := f.entries(ledger.Intent); len(intents) != 2 || string(intents[1].Mandate) != f.bot.ID {
		t.Errorf("the ledger has %+v", intents)
	}
	for _, path := range []string{"", "/mcp"} { // where a client looks that has seen no challenge
		found := must(oauthex.GetProtectedResourceMetadata(f.ctx, f.url+"/.well-known/oauth-protected-resource"+path, f.url+path, http.DefaultClient))
		same(t, "the authorization server", found.AuthorizationServers[0], f.provider.URL)
	}
}

func TestASubjectsMandateFromGrantToCut(t *testing.T) {
	f := federate(t)
	same(t, "its own token", f.bot.Token, "")
	same(t, "the ledger's subject", f.entries(ledger.Grant)[0].Terms.Subject.Issuer, f.provider.URL)
	f.no("can have only one", "mandate", "grant", "--name", "again", "--tools", "bank/*", "--subject", "bot")
	f.no("not among agent_issuers", "mandate", "grant", "--name", "other", "--tools", "bank/*", "--subject", "bot", "--issuer", f.provider.URL+"/")

	token := f.jwt(time.Hour)
	agent := f.gateway.holder(token)
	same(t, "the mandate in the API", must(agent.Mandate(f.ctx)).ID, f.bot.ID)
	terms := bankTerms()
	terms.Subject = client.Subject{Issuer: f.provider.URL, ID: "friend"}
	_, delegated := agent.Delegate(f.ctx, terms)
	_, operated := must(client.NewOperator(f.gateway.config(token.Token))).Session(f.ctx)
	for err, code := range map[error]string{delegated: client.CodeForbidden, operated: client.CodeUnauthenticated} {
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}

	f.gateway.agent(token).call("note", "{}", "")
	f.ok("mandate", "revoke", f.bot.ID)
	f.gateway.agent(f.jwt(time.Hour)).call("note", "{}", "mandate_revoked")
	f.grant("--subject", "bot")
	status, _ := f.gateway.agent(token).post(f.ctx, callMessage(1, "note", "{}"))
	same(t, "an old token's status", status, http.StatusUnauthorized)
	f.bank.want("note", 1)
}

func TestNoWaitOutlastsItsToken(t *testing.T) {
	f := federate(t, "hold: 0s", "hold: 1h")
	lasting := f.gateway.agent(f.jwt(time.Hour))
	queued := must(f.gateway.holder(f.jwt(time.Hour)).Propose(f.ctx, client.Proposal{Tool: "bank/note", At: time.Now().Add(time.Hour)})).ID
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()

	// Each is asked again if its token has lapsed on the way, as on a busy machine.
	var all sync.WaitGroup
	for _, c := range []struct{ method, path, body, version, want string }{
		{http.MethodGet, "/mcp", "", mcpwire.Legacy, ""},
		{http.MethodPost, "/mcp", callMessage(1, "add_payee", payee), mcpwire.Legacy, "review_pending"},
		{http.MethodGet, "/v1/agent/actions/" + queued + "?wait=300", "", "", "queued"},
		{http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},"_meta":{"` +
			mcpwire.MetaVersion + `":"` + mcpwire.Modern + `","` + mcpwire.MetaCapabilities + `":{}}}}`, mcpwire.Modern, `"result"`},
	} {
		all.Go(func() {
			for status := http.StatusUnauthorized; status == http.StatusUnauthorized; {
				out := must(http.NewRequestWithContext(ctx, c.method, f.url+c.path, strings.NewReader(c.body)))
				out.Header = http.Header{
					"Authorization": {"Bearer " + f.jwt(2*time.Second).Token}, "Accept": {"application/json, text/event-stream"},
					"Mcp-Session-Id": {"one"}, "Mcp-Protocol-Version": {c.version},
				}
				if c.version == mcpwire.Modern {
					out.Header.Set("Mcp-Method", mcpwire.Listen)
				}
				in, err := http.DefaultClient.Do(out)
				if err != nil {
					t.Errorf("%s %s: %v", c.path, c.body, err)
					return
				}
				body, err := io.ReadAll(in.Body)
				in.Body.Close()
				if status = in.StatusCode; err != nil || status != http.StatusUnauthorized && (status != http.StatusOK || !strings.Contains(string(body), c.want)) {
					t.Errorf("%s %s: got %d %s, %v", c.path, c.body, status, body, err)
				}
			}
		})
	}
	all.Wait()

	// The request stays open, and a new token takes it up.
	f.ok("review", "approve", f.pending())
	f.bank.want("add_payee", 0)
	lasting.call("add_payee", payee, "")
}
