package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// edge is another gateway, which asks by AuthZEN.
type edge struct {
	*client.Operator
	s     *served
	token string
}

func (s *served) edge(name, role string) edge {
	token := s.credential(name, role)
	return edge{must(client.NewOperator(client.Config{URL: s.url, Token: token})), s, token}
}

type evaluated struct {
	Decision bool
	Context  struct {
		Action, Verdict, Code string
		Error                 struct{ Status int }
	}
	Evaluations []evaluated

	status int
	header http.Header
	raw    string
}

func (e edge) post(path, body string, headers ...string) (got evaluated) {
	request := must(http.NewRequestWithContext(e.s.ctx, http.MethodPost, e.s.url+path, strings.NewReader(body)))
	for pair := range slices.Chunk(append([]string{"Authorization", "Bearer " + e.token, "Content-Type", "application/json"}, headers...), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	got.status, got.header, got.raw = response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))
	if got.status == http.StatusOK && got.raw != "" {
		check(json.Unmarshal([]byte(got.raw), &got))
	}
	return got
}

const (
	evaluation  = "/access/v1/evaluation"
	evaluations = "/access/v1/evaluations"
)

// toolCall has the shape of the MCP profile.
func toolCall(mandate, tool, args, context string) string {
	return fmt.Sprintf(`{"subject":{"type":"mandate","id":%q},"action":{"name":"tools/call","properties":%s},"resource":{"type":"tool","id":%q},"context":%s}`,
		mandate, args, tool, context)
}

// decides requires a code, or with none that the call is allowed.
func (e edge) decides(body, code string, headers ...string) string {
	e.s.t.Helper()
	got := e.post(evaluation, body, headers...)
	if got.status != http.StatusOK || got.Context.Code != code || got.Decision != (code == "") {
		e.s.t.Fatalf("%s\ngot %d %s, want the code %q", body, got.status, got.raw, code)
	}
	return got.Context.Action
}

func TestAuthZENKeepsToItsSpecification(t *testing.T) {
	s := serveAPI(t, withHost("listen:", "public_url: https://gateway.example\nlisten:")...)
	e, id := s.edge("edge", "enforcer"), s.host().ID
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(s.ctx, http.MethodGet, s.url+"/.well-known/authzen-configuration", nil)))
	check(err)
	defer response.Body.Close()
	if found := string(must(io.ReadAll(response.Body))); found != `{"access_evaluation_endpoint":"https://gateway.example/access/v1/evaluation",`+
		`"access_evaluations_endpoint":"https://gateway.example/access/v1/evaluations","policy_decision_point":"https://gateway.example"}` {
		t.Errorf("discovery gives %s", found)
	}

	subject, ls, folder := `"subject":{"type":"mandate","id":"`+id+`"}`, `"action":{"name":"ls"}`, `"resource":{"type":"folder","id":"/"}`
	object := func(members ...string) string { return "{" + strings.Join(members, ",") + "}" }
	for body, status := range map[string]int{
		object(subject, ls, folder, `"new":[1]`, `"context":{"time":"now"}`): 200,
		object(subject, `"action":{"name":"format"}`, folder):                200, // a denial is no error
		object(subject, ls, folder, `"evaluations":[]`):                      200,
		object(ls, folder): 400, object(subject, folder): 400, object(subject, ls): 400,
		object(`"subject":{"id":"a"}`, ls, folder): 400, object(`"subject":"ann"`, ls, folder): 400,
		object(subject, `"action":{"name":7}`, folder): 400, object(subject, `"action":{"name":"ls","properties":[]}`, folder): 400,
		object(subject, ls, `"resource":{"type":"folder"}`): 400, object(subject, ls, ls, folder): 400,
		object(subject, `"action":{"name":"ls\n"}`, folder):                                                                     400,
		object(subject, `"action":{"name":"ls","properties":{"resource":1}}`, folder):                                           400,
		object(subject, `"action":{"name":"tools/call"}`, `"resource":{"type":"tool","id":"ls","properties":{"arguments":{}}}`): 400,
		object(subject, ls, folder, `"context":{"server":"host"}`):                                                              403,
		"": 400, "{": 400, "[]": 400, strings.Repeat(" ", 4<<20) + "{}": 413,
	} {
		for _, path := range []string{evaluation, evaluations} {
			if got := e.post(path, body, "X-Request-ID", "r-1"); got.status != status || got.header.Get("X-Request-ID") != "r-1" || got.Evaluations != nil {
				t.Errorf("%s %.200s\ngot %d %s, want %d", path, body, got.status, got.raw, status)
			}
		}
	}
	good := object(subject, ls, folder)
	for token, status := range map[string]int{"": 401, s.host().Token: 401, s.credential("other", "auditor"): 403, s.credential("unlisted", "supplier"): 403} {
		if got := e.post(evaluation, good, "Authorization", "Bearer "+token); got.status != status || (status == 401) != (got.header.Get("WWW-Authenticate") != "") {
			t.Errorf("with the token %q: %d %s", token, got.status, got.raw)
		}
	}
	if got := e.post(evaluation, good, "Content-Type", "text/plain"); got.status != 400 {
		t.Errorf("as text: %d", got.status)
	}

	batch := func(semantic, items string) string {
		return object(subject, ls, folder, `"options":{"evaluations_semantic":"`+semantic+`"}`, `"evaluations":[`+items+`]`)
	}
	const no, broken = `{"action":{"name":"format"}}`, `{"resource":{"type":"folder"}}`
	for body, want := range map[string][]bool{
		batch("", "{},"+no+","+broken+",{}"):         {true, false, false, true},
		batch("execute_all", no+",{}"):               {false, true},
		batch("deny_on_first_deny", "{},"+no+",{}"):  {true, false},
		batch("deny_on_first_deny", broken+",{}"):    {false},
		batch("permit_on_first_permit", no+",{},{}"): {false, true},
		batch("whichever", "{}"):                     nil,
		batch("", strings.Repeat("{},", 1000)+"{}"):  nil,
		object(subject, folder, `"action":{"name":"ls","properties":{"a":"`+strings.Repeat("a", 1<<20)+`"}}`, `"evaluations":[`+strings.Repeat("{},", 16)+`{}]`): nil,
	} {
		before, got := len(s.entries(ledger.Intent)), e.post(evaluations, body)
		var decisions []bool
		for _, one := range got.Evaluations {
			if decisions = append(decisions, one.Decision); one.Decision {
				before++
			}
		}
		if !slices.Equal(decisions, want) || (want == nil) != (got.status >= 400) || len(s.entries(ledger.Intent)) != before {
			t.Errorf("%.300s\ngot %d %s, want %v and an intent for each permit", body, got.status, got.raw, want)
		}
	}
}

func TestAuthZENTakesTheMCPProfilesRequests(t *testing.T) {
	s := serveAPI(t, withHost("  - {name: positive-amounts", `  - {name: docs, tools: [shop/resources/read], allow: 'args.uri == "doc://a"'}
  - {name: orders, tools: [shop/refund], allow: args.resource.id == "7" && args.resource.properties.total >= args.amount}
  - {name: positive-amounts`)...)
	e, g := s.edge("edge", "enforcer"), s.grant("--tools", "shop/**", "--subject", "ann")
	ask := func(who, name, kind, id, code string) {
		t.Helper()
		e.decides(fmt.Sprintf(`{"subject":{"type":"identity","id":%q},"context":{"agent":"app"},"action":{"name":%q},"resource":{"type":%q,"id":%q}}`, who, name, kind, id), code)
	}
	ask("ann", "initialize", "mcp_server", "https://shop.example", "")
	ask("ann", "tools/list", "mcp_server", "https://shop.example", "")
	if intents := s.entries(ledger.Intent); len(intents) != 0 {
		t.Errorf("opening a session left %+v", intents)
	}
	ask("ann", "initialize", "database", "orders", "denied")
	ask("ann", "tools/call", "tool", "ls", "")
	ask("ann", "tools/call", "tool", "rm", "review_pending")
	ask("ann", "resources/read", "resource", "doc://a", "")
	ask("ann", "resources/read", "resource", "doc://b", "denied")
	ask("bob", "tools/call", "tool", "ls", "no_mandate")
	e.decides(toolCall("m_none", "ls", `{}`, `{}`), "no_mandate")
	for amount, code := range map[int]string{9: "", 11: "denied"} {
		e.decides(fmt.Sprintf(`{"subject":{"type":"user","id":"ann"},"action":{"name":"refund","properties":{"amount":%d}},`+
			`"resource":{"type":"order","id":"7","properties":{"total":10}}}`, amount), code)
	}
	s.ok("mandate", "revoke", g.ID)
	ask("ann", "initialize", "mcp_server", "https://shop.example", "mandate_revoked")
	ask("ann", "tools/call", "tool", "ls", "mandate_revoked")
}

func TestOnlyASupplierSuppliesAndOnlyWhatIsMarked(t *testing.T) {
	s := serveAPI(t, withHost()...)
	supplier, enforcer, id := s.edge("edge", "supplier"), s.edge("other", "enforcer"), s.host().ID
	passing := toolCall(id, "push", `{}`, `{"facts":{"tests":{"failed":0}}}`)
	for _, refused := range []struct {
		by     edge
		body   string
		status int
	}{
		{enforcer, passing, 403},
		{enforcer, `{"evaluations":[` + toolCall(id, "ls", `{}`, `{}`) + `,` + passing + `]}`, 403},
		{supplier, toolCall(id, "wire", acme, `{"facts":{"risk":{"source":"credit_check","score":0}}}`), 400},
		{supplier, toolCall(id, "push", `{}`, `{"facts":{"tests":{"failed":"none"}}}`), 400},
		{supplier, toolCall(id, "push", `{}`, `{"facts":{"test":{"failed":0}}}`), 400},
	} {
		if got := refused.by.post(evaluations, refused.body); got.status != refused.status {
			t.Errorf("%s\ngot %d %s", refused.body, got.status, got.raw)
		}
	}
	look := enforcer.decides(toolCall(id, "test", `{}`, `{}`), "")
	if _, err := enforcer.ReportOutcome(s.ctx, client.Outcome{Action: look, Outcome: "applied", Result: []byte(`{"failed":0}`)}); err == nil {
		t.Error("an enforcer's result was taken")
	}
	if _, err := supplier.ReportOutcome(s.ctx, client.Outcome{Action: look, Outcome: "applied"}); err == nil {
		t.Error("one enforcer reported on another's action")
	}
	must(enforcer.ReportOutcome(s.ctx, client.Outcome{Action: look, Outcome: "applied"}))

	push := supplier.decides(passing, "", "X-Request-ID", "r-1")
	if intents := s.entries(ledger.Intent); len(intents) != 2 || intents[1].By != "edge" || intents[1].Door != action.AuthZEN || !slices.Equal(intents[1].Supplied, []string{"tests"}) {
		t.Errorf("the intents are %+v", intents)
	}
	if a := must(supplier.ReportOutcome(s.ctx, client.Outcome{Ref: "r-1", Outcome: "applied"})); a.ID != push {
		t.Errorf("the request's ID settled %+v", a)
	}
	enforcer.decides(toolCall(id, "push", `{}`, `{}`), "fact_missing") // it was for one call

	look = supplier.decides(toolCall(id, "test", `{}`, `{}`), "")
	must(supplier.ReportOutcome(s.ctx, client.Outcome{Action: look, Outcome: "applied", Result: []byte(`{"failed":3}`)}))
	supplier.decides(passing, "denied") // a kind word buries no bad answer
	if out := s.ok("policy", "replay"); !strings.Contains(out, "0 changed, 0 unknown") {
		t.Errorf("the decisions cannot be made again: %s", out)
	}
}

func TestAnEnforcersWordGivesBackAndADryRunTakesNothing(t *testing.T) {
	s := serveAPI(t, withHost()...)
	e, id := s.edge("edge", "supplier"), s.host(client.Budget{Tools: []string{"shop/push"}, Limit: "1"}).ID
	report := func(action, outcome, result string) {
		must(e.ReportOutcome(s.ctx, client.Outcome{Action: action, Outcome: outcome, Result: []byte(result)}))
	}
	report(e.decides(toolCall(id, "test", `{}`, `{}`), ""), "applied", `{"failed":0}`)
	push, rehearsal := toolCall(id, "push", `{}`, `{}`), toolCall(id, "push", `{}`, `{"dry_run":true}`)
	if a := must(s.admin.Action(s.ctx, e.decides(rehearsal, ""))); a.State != client.StateDryRun {
		t.Errorf("a dry run is %+v", a)
	}
	e.decides(toolCall(id, "rm", `{}`, `{"dry_run":true}`), "review_needed")
	if open := gathered(s.admin.Actions(s.ctx, client.ActionFilter{})); len(open) != 0 {
		t.Fatalf("dry runs left %+v", open)
	}
	request := e.decides(toolCall(id, "rm", `{}`, `{}`), "review_pending")
	s.ok("review", "approve", request)
	e.decides(toolCall(id, "rm", `{}`, `{"dry_run":true}`), "")
	if used := e.decides(toolCall(id, "rm", `{}`, `{}`), ""); used != request {
		t.Errorf("the approval of %s allowed %s", request, used)
	}
	first := e.decides(push, "")
	e.decides(rehearsal, "fact_missing")
	report(first, "not_sent", "")
	report(e.decides(push, ""), "rejected", "")
	e.decides(push, "fact_missing")
	report(e.decides(toolCall(id, "test", `{}`, `{}`), ""), "applied", `{"failed":0}`)
	e.decides(rehearsal, "budget_exhausted")
}

// The limits of a decision service, by the source of a score.
const strictLimit, looseLimit = 0.488808, 0.568808

// decisionService stores a decision for each record: approve if the score is below its source's limit.
func decisionService(t *testing.T) (decide func(source string, score float64), approvals func() int) {
	var mu sync.Mutex
	var stored []bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var record struct {
			Source string
			Score  float64
		}
		if json.NewDecoder(r.Body).Decode(&record) == nil {
			stored = append(stored, record.Score < map[string]float64{"strict": strictLimit, "loose": looseLimit}[record.Source])
		}
		check(json.NewEncoder(w).Encode(stored))
	}))
	t.Cleanup(service.Close)
	send := func(method, body string) (all []bool) {
		response, err := service.Client().Do(must(http.NewRequestWithContext(t.Context(), method, service.URL, strings.NewReader(body))))
		check(err)
		defer response.Body.Close()
		check(json.NewDecoder(response.Body).Decode(&all))
		return all
	}
	return func(source string, score float64) {
			send(http.MethodPost, fmt.Sprintf(`{"source":%q,"score":%g}`, source, score))
		},
		func() int {
			return len(slices.DeleteFunc(send(http.MethodGet, ""), func(approved bool) bool { return !approved }))
		}
}

func TestADecisionServiceApprovesNoRecordInTheJointGap(t *testing.T) {
	const fields = `supplied: true, fields: {source: {values: [strict, loose], swaps: all}, score: {range: [0, 1]}}`
	rule := func(tool, fact string) string {
		return fmt.Sprintf("  - {name: %s, tools: [shop/%[1]s], needs: [%s], allow: '%[2]s.score < (%[2]s.source == \"strict\" ? %g : %g)'}\n", tool, fact, strictLimit, looseLimit)
	}
	s := serveAPI(t, withHost(
		"\ntables:", "\n  doubted: {"+fields+", doubt: {faults: 1, drift: 0.1}}\n  exact: {"+fields+"}\ntables:",
		"  - {name: positive-amounts", rule("certified", "doubted")+rule("point", "exact")+"  - {name: positive-amounts")...)
	e, id := s.edge("edge", "supplier"), s.host().ID

	// run puts 100 records, served as loose, through a gate, and reads the approvals back.
	run := func(gate string, lowest, highest float64) int {
		decide, approvals := decisionService(t)
		scores, items := make([]float64, 100), make([]string, 100)
		for i := range scores {
			scores[i] = lowest + (highest-lowest)*(float64(i)+0.5)/100
			record := fmt.Sprintf(`{"source":"loose","score":%g}`, scores[i])
			items[i] = toolCall(id, gate, fmt.Sprintf(`{"case":"%g"}`, scores[i]), `{"facts":{"doubted":`+record+`,"exact":`+record+`}}`)
		}
		got := e.post(evaluations, `{"evaluations":[`+strings.Join(items, ",")+`]}`)
		for i, score := range scores {
			if got.Evaluations[i].Decision {
				decide("loose", score)
			}
		}
		return approvals()
	}
	// In the gap, a record passes with the other source and with drift, but not with both.
	const gapFrom, gapTo = strictLimit - 0.1, looseLimit - 0.1
	decide, approvals := decisionService(t)
	if decide("strict", gapFrom+0.001+0.1); approvals() != 0 {
		t.Fatal("the service approves of the true record")
	}
	if point, certified, robust := run("point", gapFrom, gapTo), run("certified", gapFrom, gapTo), run("certified", 0, gapFrom); point != 100 || certified != 0 || robust != 100 {
		t.Errorf("of 100 records in the gap, a point gate let %d approvals through and the certified one %d; of 100 robust ones, %d", point, certified, robust)
	}
	requests := s.entries(ledger.Request)
	if len(requests) != 100 || slices.ContainsFunc(requests, func(e ledger.Entry) bool { return e.Category != action.Joint }) {
		t.Errorf("%d records were put to reviewers, want 100 of the category joint", len(requests))
	}
}
