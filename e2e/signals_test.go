package e2e

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv/issuermock"
)

const sessionRevoked = "https://schemas.openid.net/secevent/caep/event-type/session-revoked"

func signalsTo(l *listener, more string) string {
	return fmt.Sprintf("public_url: https://gateway.example\nreceivers:\n  proxy: {signals: %q, audience: proxy.example%s}\nservers:", l.URL, more)
}

// exchange returns the status and the body of the answer.
func exchange(t *testing.T, method, url, contentType, body string) (int, string) {
	request := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// revokedSessions checks tokens as a receiver would, and returns each one's jti by its subject.
func revokedSessions(t *testing.T, gateway *process, tokens []delivery) map[string]string {
	var discovery struct {
		Issuer string
		Keys   string `json:"jwks_uri"`
	}
	var keys jose.JSONWebKeySet
	base := strings.TrimSuffix(gateway.url, "/mcp")
	_, text := exchange(t, http.MethodGet, base+"/.well-known/ssf-configuration", "", "")
	check(json.Unmarshal([]byte(text), &discovery))
	_, text = exchange(t, http.MethodGet, strings.Replace(discovery.Keys, "https://gateway.example", base, 1), "", "")
	check(json.Unmarshal([]byte(text), &keys))
	same(t, "the bits of the public key", keys.Keys[0].Key.(*rsa.PublicKey).N.BitLen() >= 2048, true)

	sessions := map[string]string{}
	for _, h := range tokens {
		signed := must(jose.ParseSignedCompact(h.body, []jose.SignatureAlgorithm{jose.RS256}))
		var c struct {
			Iss, Aud, Jti string
			Sub, Exp      any
			Subject       struct{ Format, ID string } `json:"sub_id"`
			Events        map[string]map[string]any
		}
		check(json.Unmarshal(must(signed.Verify(keys)), &c))
		got := fmt.Sprintln(h.header.Get("Content-Type"), signed.Signatures[0].Header.ExtraHeaders["typ"], c.Iss == discovery.Issuer, c.Aud, c.Sub, c.Exp, len(c.Events), len(c.Events[sessionRevoked]))
		same(t, "a token", got, "application/secevent+jwt secevent+jwt true proxy.example <nil> <nil> 1 2\n")
		if jti, seen := sessions[c.Subject.ID]; seen {
			same(t, "the jti of a repeat", c.Jti, jti)
		}
		sessions[c.Subject.ID] = c.Jti
	}
	return sessions
}

// receiverAt stops a mandate, and requires the status and the receiver's state, in a report that verifies.
func (d *deployment) receiverAt(id, wait, want string) {
	d.t.Helper()
	var report struct {
		Status    string
		Receivers []struct{ State string }
	}
	dir := filepath.Join(d.t.TempDir(), "report")
	out, _ := d.command("stop", id, "--wait", wait, "--json", "--out", dir).Output()
	check(json.Unmarshal(out, &report))
	same(d.t, "the report", fmt.Sprint(report.Status, report.Receivers), want)
	if text, status := d.run("verify", dir); status == 2 || !strings.Contains(text, "The evidence is valid") {
		d.t.Fatalf("verify: %s", text)
	}
}

func TestOnlyItsOwnWordShowsAReceiverAsEnforcing(t *testing.T) {
	proxy := newListener(t, 200) // which is not what acknowledges
	s := serveAPI(t, "servers:", signalsTo(proxy, ", enforcer: envoy"))
	enforcer := func(name string) *client.Operator {
		return must(client.NewOperator(s.gateway.config(must(s.admin.AddOperator(s.ctx, name, "enforcer")).Token)))
	}
	root := s.proposer()
	child := root.child()
	want := slices.Sorted(slices.Values([]string{root.ID, child.ID, child.child().ID}))
	s.receiverAt(root.ID, "0s", "unknown[{queued}]")

	proxy.hears(3, 200)
	proxy.status.Store(202)
	eventually(t, "all is acknowledged", func() bool { return s.backlog("proxy").Waiting == 0 })
	sessions := revokedSessions(t, s.gateway, append(proxy.hears(3, 200), proxy.hears(3, 202)...))
	same(t, "the sessions", fmt.Sprint(slices.Sorted(maps.Keys(sessions))), fmt.Sprint(want))
	same(t, "their tokens' IDs", len(slices.Compact(slices.Sorted(maps.Values(sessions)))), 3)

	// It has acknowledged, and does nothing. Nor will another's word do, or its own about a part.
	envoy := enforcer("envoy")
	must(enforcer("other").Release(s.ctx, root.ID, ""))
	must(envoy.Release(s.ctx, child.ID, ""))
	s.receiverAt(root.ID, "200ms", "unknown[{acknowledged}]")
	s.receiverAt(child.ID, "1m", "stopped[{enforced}]")
	must(envoy.Release(s.ctx, root.ID, ""))
	s.receiverAt(root.ID, "1m", "stopped[{enforced}]")
	mentions(t, s.ok("report", root.ID), "envoy confirmed at entry")
}

func TestSignalsOutliveTheRevoker(t *testing.T) {
	proxy := newListener(t, 0)
	s := serveAPI(t, "servers:", signalsTo(proxy, ""))
	root, unsent := s.proposer(), s.proposer()
	child := root.child()
	must(s.admin.Revoke(s.ctx, root.ID, client.Remark{}))
	proxy.hears(1, 0)
	s.gateway.kill()
	s.ok("mandate", "revoke", unsent.ID) // whose process ends with nothing sent

	proxy.status.Store(202)
	sessions := revokedSessions(t, s.serve(), append(proxy.hears(1, 0), proxy.hears(3, 202)...))
	same(t, "each is signalled", sessions[root.ID] != "" && sessions[child.ID] != "" && sessions[unsent.ID] != "", true)
}

func TestAStopSignalsWithNoGateway(t *testing.T) {
	proxy := newListener(t, 202)
	d := deploy(t, "servers:", signalsTo(proxy, ", enforcer: envoy"))
	id := d.grant().ID
	d.ok("receiver", "test", "proxy")
	eventually(t, "the stop has sent it", func() bool {
		out, _ := d.run("stop", id, "--wait", "1s")
		return strings.Contains(out, "acknowledged at entry")
	})
	d.edit("servers:", "exclusions: ['proxy: shut down']\nservers:")
	d.receiverAt(id, "1m", "stopped[{acknowledged}]")
	d.edit() // to remove the receiver is not enough
	d.receiverAt(id, "0s", "unknown[{acknowledged}]")
}

func TestAProvidersEventIsACut(t *testing.T) {
	idp, stranger := issuermock.New(t, nil), issuermock.New(t, nil)
	s := serveAPI(t, "servers:", fmt.Sprintf("agent_issuers: [{issuer: %q}]\ntransmitters:\n  idp: {issuer: %[1]q, audience: gateway}\nservers:", idp.URL))
	grant := func() string { return s.grant("--subject", "bot").ID }
	event := func(jti string, age time.Duration, edits issuermock.Claims) issuermock.Claims {
		claims := issuermock.Claims{"exp": nil, "aud": "gateway", "jti": jti, "sub_id": issuermock.Claims{"format": "iss_sub", "iss": idp.URL, "sub": "bot"},
			"events": issuermock.Claims{sessionRevoked: issuermock.Claims{"event_timestamp": time.Now().Add(-age).Unix()}}}
		maps.Copy(claims, edits)
		return claims
	}
	sign := func(claims issuermock.Claims) string { return idp.Sign(idp.Key(), "secevent+jwt", claims) }
	push := func(token string, status int, words string, cuts int) {
		t.Helper()
		got, text := exchange(t, http.MethodPost, s.url+"/signals", "application/secevent+jwt", token)
		same(t, "the status, with "+text, got, status)
		mentions(t, text, words)
		same(t, "cuts", len(s.entries(ledger.Cut)), cuts)
	}

	first := grant()
	push(idp.Sign(stranger.Key(), "secevent+jwt", event("1", 0, nil)), 400, "invalid_key", 0)
	push(stranger.Sign(stranger.Key(), "secevent+jwt", event("1", 0, nil)), 400, "invalid_issuer", 0)
	push(idp.Token(event("1", 0, nil)), 400, "its typ", 0)
	push(sign(event("1", 0, issuermock.Claims{"aud": "another"})), 400, "invalid_audience", 0)
	push(strings.Repeat("x", 40<<10), 400, "limit", 0)

	// A cut that cannot be stored is not acknowledged, and does not use up its jti.
	db, token := s.database(), sign(event("1", 0, nil))
	must(db.ExecContext(t.Context(), `CREATE TRIGGER broken BEFORE UPDATE ON mandates BEGIN SELECT raise(FAIL, 'broken'); END`))
	push(token, 503, "try again", 0)
	must(db.ExecContext(t.Context(), `DROP TRIGGER broken`))
	push(token, 202, "", 1)
	cut := s.entries(ledger.Cut)[0]
	same(t, "the cut", fmt.Sprint(cut.Mandate, " ", cut.By), first+" signal:idp")

	grant()
	push(sign(event("1", 0, nil)), 202, "", 1)           // a repeat, though it is dated anew
	push(sign(event("0", time.Minute, nil)), 202, "", 1) // one that was overtaken
	push(sign(event("2", 0, nil)), 202, "", 2)
}
