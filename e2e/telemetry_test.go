package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

const (
	serverSpan, clientSpan, innerSpan = tracepb.Span_SPAN_KIND_SERVER, tracepb.Span_SPAN_KIND_CLIENT, tracepb.Span_SPAN_KIND_INTERNAL

	agentTrace, agentSpan = "0123456789abcdef0123456789abcdef", "fedcba9876543210"
	agentParent           = "00-" + agentTrace + "-" + agentSpan + "-01"
)

func fetchWith(t *testing.T, url, token string) (status int, body string) {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (p *process) scrape(token string) (status int, body string) {
	return fetchWith(p.t, strings.TrimSuffix(p.url, "/mcp")+"/metrics", token)
}

func tracedCall(tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"seven","method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"traceparent":%q,"tracestate":"a=b"}}}`,
		tool, args, agentParent)
}

func TestMetrics(t *testing.T) {
	d := deploy(t, "servers:", "metrics: {listen: '127.0.0.1:0'}\nreceivers:\n"+webhook("pager", newListener(t, 500))+"servers:")
	g, m, token := d.serve(), d.grant(), d.credential("prometheus", "auditor")
	a := g.agent(m)
	d.bank.score("credit_check", jointGap)
	a.lookUp()
	a.pay("review_pending")
	a.call("made_up", `{}`, "denied")
	d.bank.dropNext("note")
	a.call("note", `{}`, "outcome_uncertain")
	must(g.holder(m).Propose(t.Context(), client.Proposal{Tool: "bank/note", Args: json.RawMessage(`{"n":1}`), At: time.Now().Add(time.Hour)}))
	must(g.holder(m).Revoke(t.Context(), must(g.holder(m).Delegate(t.Context(), bankTerms())).ID, client.Remark{}))

	for _, stranger := range []string{"", m.Token} {
		status, _ := g.scrape(stranger)
		same(t, "the status for no auditor", status, http.StatusUnauthorized)
	}
	_, text := g.scrape(token)
	mentions(t, text,
		`proviso_verdicts_total{category="joint",code="review_pending",server="bank",verdict="review"} 1`,
		`proviso_verdicts_total{category="robust",code="",server="bank",verdict="allow"} 1`,
		`proviso_verdicts_total{category="",code="denied",server="",verdict="deny"} 1`,
		`proviso_outcomes_total{outcome="uncertain",server="bank"} 1`, `proviso_outcomes_total{outcome="not_sent",server="bank"} 0`,
		`mcp_server_operation_duration_seconds_count{error_type="tool_error",gen_ai_tool_name="pay",mcp_method_name="tools/call"} 1`,
		`mcp_client_operation_duration_seconds_count{error_type="",gen_ai_tool_name="credit_check",mcp_method_name="tools/call",server="bank"} 1`,
		`proviso_open_actions{state="pending"} 1`, `proviso_open_actions{state="uncertain"} 1`, `proviso_open_actions{state="queued"} 1`,
		`proviso_outbox_messages{receiver="pager"} 2`, `proviso_server_info{condition=`, `http_route="/v1/agent/actions"`,
		"proviso_revocation_duration_seconds_count 1\n", "proviso_decision_duration_seconds_count 3\n", "proviso_commit_duration_seconds_count 4\n",
		"proviso_ready 1", "proviso_queue_overdue_seconds 0\n", fmt.Sprintf("proviso_ledger_entries %d\n", len(d.ledger())), "go_goroutines")
	lacks(t, text, "made_up", m.ID, "proviso_review_oldest_seconds 0\n", "proviso_lock_wait_seconds_count 0\n", "proviso_batch_operations_count 0\n")

	names := func(pattern, text string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			if !strings.HasPrefix(match[1], "go_") && !strings.HasPrefix(match[1], "process_") {
				all = append(all, match[1])
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	doc := string(must(os.ReadFile("../docs/reference/telemetry.md")))
	served := names(`(?m)^# TYPE (\w+)`, text)
	same(t, "the documented metrics", fmt.Sprint(names("(?m)^\\| `((?:proviso|mcp|http)_\\w+)` \\|", doc)), fmt.Sprint(served))
	for _, name := range names(`(?m)^ +expr: .*?\b(proviso_\w+?)(?:_bucket)?\b`, doc) {
		same(t, "an alert's "+name+" is served", slices.Contains(served, name), true)
	}

	own := regexp.MustCompile(`http://\S+/metrics`)
	eventually(t, "the log names the metrics' address", func() bool { return own.MatchString(g.logged()) })
	_, text = fetchWith(t, own.FindString(g.logged()), "")
	mentions(t, text, `proviso_open_actions{state="pending"} 1`)
}

func TestTraces(t *testing.T) {
	c, headers := newCollector(t), make(chan http.Header, 1)
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, in *http.Request) { headers <- in.Header }))
	t.Cleanup(api.Close)
	d := deploy(t, "servers:", "servers:\n  shop: {base_url: "+api.URL+", operations: {order: {method: POST, path: /orders}}}",
		"bank/note]", "bank/note, shop/order]")
	g, m := d.traced(c, 20), d.grant("--tools", "*")
	a := g.agent(m)

	const args = `{"text": "private words", "n": 1.50}`
	_, r := a.post(t.Context(), tracedCall("note", args), "traceparent", "00-"+strings.Repeat("1", 32)+"-"+agentSpan+"-01")
	same(t, "the code", r.code, "")
	common := []string{"mcp.method.name", "tools/call", "gen_ai.tool.name", "note", "gen_ai.operation.name", "execute_tool", "network.transport", "tcp", "error.type", ""}
	door := c.finds("tools/call note", serverSpan, append(common, "jsonrpc.request.id", "seven", "proviso.verdict", "allow", "service.name", "proviso")...)
	id := door.attrs["proviso.action.id"]
	pass := c.finds("action", innerSpan, "proviso.action.id", id, "proviso.mandate.id", m.ID, "proviso.tool", "bank/note")
	sent := c.finds("tools/call note", clientSpan,
		append(common, "proviso.action.id", id, "proviso.outcome", "applied", "server.address", "127.0.0.1", "mcp.protocol.version", "2025-11-25")...)
	same(t, "the chain", fmt.Sprint(door.trace, door.parent, pass.parent, sent.parent, door.links), fmt.Sprint(agentTrace, agentSpan, door.id, pass.id, 1))
	same(t, "the arguments", d.bank.calls("note")[0], args)
	d.bank.mu.Lock()
	same(t, "the server's _meta", d.bank.received[0].meta, `{"traceparent":"00-`+agentTrace+"-"+sent.id+`-01","tracestate":"a=b"}`)
	d.bank.mu.Unlock()

	_, r = a.post(t.Context(), tracedCall("add_payee", payee))
	held := c.finds("tools/call add_payee", serverSpan, "error.type", "tool_error", "proviso.action.id", r.action, "proviso.verdict", "review", "proviso.code", "review_pending")
	same(t, "its status is an error", held.failed, true)
	eventually(t, "the log has the trace", func() bool { return strings.Contains(g.logged(), "trace_id="+agentTrace) })

	d.bank.answer("credit_check", `"error":{"code":-32602,"message":"private words"}`)
	a.call("credit_check", acme, "protocol error")
	c.finds("tools/call credit_check", clientSpan, "error.type", "-32602", "rpc.response.status_code", "-32602")
	a.post(t.Context(), `{"jsonrpc":"2.0","id":1,"method":"made/up"}`)
	c.finds("_OTHER", serverSpan, "error.type", "-32601")

	a.post(t.Context(), tracedCall("order", `{}`))
	got := receive(t, headers)
	same(t, "an API's context", got.Get("traceparent")+got.Get("tracestate"), "00-"+agentTrace+"-"+c.finds("POST order", clientSpan).id+"-01")

	queued := must(g.holder(m).Propose(t.Context(), bankCall("sanctions_screen", acme))).ID
	c.finds("POST /v1/agent/actions", serverSpan, "proviso.action.id", queued)
	same(t, "a queued dispatch's parent", c.finds("tools/call sanctions_screen", clientSpan).parent, c.finds("action", innerSpan, "proviso.action.id", queued).id)
	lacks(t, c.sent(), "private words", "acme", "receipt", "robust")
}

func TestAFencedCallIsTracedAndFlushedAtShutdown(t *testing.T) {
	needPauses(t) // or any signal
	w, _ := fencedBank(t)
	c := newCollector(t)
	g := w.traced(c, 3_600_000)
	_, r := g.agent(w.grant()).post(t.Context(), tracedCall("pay", forty))
	same(t, "the code", r.code, "")
	w.booked(1)
	same(t, "what is sent before the end", c.sent(), "")
	check(g.cmd.Process.Signal(os.Interrupt))
	receive(t, g.ended)
	c.finds("tools/call pay", clientSpan, "proviso.outcome", "applied")
}

func TestNoSecretReachesLogsMetricsOrSpans(t *testing.T) {
	t.Parallel()
	database, c, hook, slack := pgtest.Start(t), newCollector(t), newListener(t, 500), newListener(t, 404)
	provider := must(mockoidc.Run())
	t.Cleanup(func() { _ = provider.Server.Close() })
	const clientSecret, slackPath = "not-what-the-provider-has", "/services/T0/B0/slack-key"
	d := deployOn(t, database.URL(), "servers:", fmt.Sprintf(
		"log: {level: debug, format: json}\noidc: {issuer: %q, client_id: %q, client_secret: %s, roles: {reviewer: finance}}\nreceivers:\n%s  chat: {slack: %q}\nservers:",
		provider.Issuer(), provider.ClientID, clientSecret, webhook("pager", hook), slack.URL+slackPath))
	c.refuses.Store(true)
	g, m, token := d.traced(c, 20), d.grant(), d.credential("prometheus", "auditor")
	a, base := g.agent(m), strings.TrimSuffix(g.url, "/mcp")
	logs := func(words string) {
		t.Helper()
		eventually(t, "the log has "+words, func() bool { return strings.Contains(g.logged(), words) })
	}
	secrets := []string{bankKey, database.Password, clientSecret, newSecret[len("whsec_"):], "/private-path", slackPath, collectorKey, m.Token, token}

	a.call("add_payee", payee, "review_pending")
	logs("spans are being lost")
	c.refuses.Store(false)
	logs(`"receiver":"pager"`)
	logs(`"receiver":"chat"`)
	d.bank.answer("note", fmt.Sprintf(`"error":{"code":-32603,"message":%q}`, fmt.Sprint(secrets)))
	a.call("note", `{}`, "outcome_uncertain")

	// The provider refuses the client's secret.
	signIn := must(http.NewRequestWithContext(t.Context(), http.MethodGet, base+"/console/oidc", nil))
	refusal, err := (&http.Client{Jar: must(cookiejar.New(nil))}).Do(signIn)
	check(err)
	check(refusal.Body.Close())
	logs("check client_id and client_secret")

	// No part quotes its own secret, so an agent that has found them all does it for them.
	for _, secret := range secrets {
		a.post(t.Context(), fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":%[1]q}}`, secret))
		a.post(t.Context(), fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q}`, secret))
		fetchWith(t, base+"/v1/agent/actions/"+url.PathEscape(secret), m.Token)
	}
	eventually(t, "each is hidden", func() bool { return strings.Count(g.logged(), `named \"[secret]\"`) == len(secrets) })

	_, metrics := g.scrape(token)
	database.Kill()
	a.call("credit_check", acme, "state_unavailable")
	logs("not ready")
	status, without := g.scrape(token)
	same(t, "a scrape without the database", status, http.StatusOK)
	mentions(t, without, "proviso_state_up 0", "proviso_ready 0", `code="state_unavailable"`)
	lacks(t, without, "proviso_open_actions", `proviso_spans_total{result="lost"} 0`, "proviso_batch_failures_total 0")
	database.Restart(t)
	c.finds("action", innerSpan, "error.type", "state_unavailable")

	mentions(t, c.sent(), "[secret]")
	lacks(t, g.logged()+metrics+without+c.sent(), secrets...)
	for line := range strings.Lines(g.logged()) {
		same(t, "it is JSON: "+line, json.Valid([]byte(line)), true)
	}
}
