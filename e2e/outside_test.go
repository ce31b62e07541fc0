package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// withHost adds a server whose tools the agent's own host runs, and one for AuthZEN.
func withHost(edits ...string) []string {
	return append(edits,
		"servers:\n", "servers:\n  host: {door: hook}\n  shop: {door: authzen, enforcers: [edge, other], issuer: 'https://id.example'}\n",
		"facts:\n", `facts:
  tests:
    from: [host/test, shop/test]
    require: any
    supplied: true
    spent_by: [host/push, shop/push]
    fields: {failed: {read: result.failed, type: integer}}
`,
		"rules:\n", `rules:
  - {name: own, tools: ["*/ls", "*/test"], allow: true}
  - {name: tested, tools: ["*/push"], needs: [tests], allow: tests.failed == 0}
  - {name: careful, tools: ["*/rm"], review: true}
  - {name: wires, tools: ["*/wire"], needs: {risk: args.customer}, allow: risk.score <= 0.5}
`)
}

func (s *served) host(budgets ...client.Budget) proposer {
	return s.holding(must(s.admin.Grant(s.ctx, client.Terms{Name: "agent", Tools: []string{"*"}, Budgets: budgets})))
}

// asks requires a code, or with none that the call is allowed.
func (p proposer) asks(tool, args, code string) string {
	p.s.t.Helper()
	got := must(p.Ask(p.s.ctx, client.OwnCall{Tool: tool, Args: json.RawMessage(args), Ref: tool}))
	if got.Code != code || got.Allowed != (code == "") {
		p.s.t.Fatalf("%s %s: %+v, want the code %q", tool, args, got, code)
	}
	return got.Action
}

func (p proposer) reports(id, outcome, result string) client.Action {
	p.s.t.Helper()
	a, err := p.ReportOutcome(p.s.ctx, client.Outcome{Action: id, Outcome: outcome, Result: json.RawMessage(result)})
	if err != nil {
		p.s.t.Fatal(err)
	}
	return a
}

func TestAnAllowedCallOutlivesItsGatewayAndIsReportedOnce(t *testing.T) {
	s := serveAPI(t, withHost()...)
	agent, other := s.host(), s.host()
	first, second := agent.asks("host/ls", `{}`, ""), agent.asks("host/ls", `{}`, "")
	if e := s.entries(ledger.Intent); len(e) != 2 || e[0].Door != action.Hook || e[0].Process != "" {
		t.Fatalf("the intents are %+v", e)
	}
	if open := gathered(agent.Actions(s.ctx, client.ActionFilter{})); len(open) != 2 || open[0].State != client.StateUncertain {
		t.Fatalf("the open actions are %+v", open)
	}
	s.gateway.kill()
	next := s.serve()

	for name, by := range map[string]grant{"a stranger": other.grant, "its child": s.grant("--parent", agent.ID)} {
		for _, o := range []client.Outcome{{Action: first, Outcome: "applied"}, {Ref: "host/ls", Outcome: "applied"}} {
			if _, err := next.holder(by).ReportOutcome(s.ctx, o); err == nil {
				t.Errorf("%s reported %+v", name, o)
			}
		}
	}
	agent.Agent = next.holder(agent.grant)
	if a := must(agent.ReportOutcome(s.ctx, client.Outcome{Ref: "host/ls", Outcome: "applied"})); a.ID != second || a.State != client.StateApplied {
		t.Fatalf("the reference settled %+v, want the newest", a)
	}
	agent.reports(first, "uncertain", "")
	for _, id := range []string{first, second} {
		if _, err := agent.ReportOutcome(s.ctx, client.Outcome{Action: id, Outcome: "rejected"}); err == nil {
			t.Errorf("%s was reported twice", id)
		}
	}
}

func TestAnAgentCannotStandInForAnotherServer(t *testing.T) {
	s := serveAPI(t, withHost()...)
	agent := s.host()
	for _, tool := range []string{"bank/credit_check", "shop/test", "proviso/remember", "nowhere/ls"} {
		id := agent.asks(tool, `{"customer":"ann"}`, "denied")
		if _, err := agent.ReportOutcome(s.ctx, client.Outcome{Action: id, Outcome: "applied", Result: []byte(`{"score":0}`)}); err == nil {
			t.Errorf("a result of %s was taken", tool)
		}
	}
	sent := agent.do("note", `{}`, "applied")
	if _, err := agent.ReportOutcome(s.ctx, client.Outcome{Action: sent.ID, Outcome: "rejected"}); err == nil {
		t.Error("the outcome of a call that the gateway sent was taken")
	}
	if a := agent.ends(must(agent.Propose(s.ctx, client.Proposal{Tool: "host/ls"})).ID, "refused denied"); a.Attempts != 0 {
		t.Errorf("the queue tried %+v", a)
	}
	s.proposer().asks("host/ls", `{}`, "denied") // its mandate has only the bank

	for edit, words := range map[[2]string]string{
		{"from: [bank/credit_check,", "from: [host/credit_check, bank/credit_check,"}:              "mark risk with supplied: true",
		{"    supplied: true\n", "    supplied: true\n    fetch: {tool: host/test, args: '{}'}\n"}: "cannot fetch",
	} {
		policy := strings.NewReplacer(withHost()...).Replace(bankPolicy)
		s.write("other.yaml", strings.Replace(policy, edit[0], edit[1], 1))
		s.write("other-config.yaml", strings.NewReplacer(withHost("SERVER", s.bank.URL)...).Replace(bankConfig)+"policy: other.yaml\n")
		if out, status := s.run("-c", "other-config.yaml", "policy", "check"); status == 0 || !strings.Contains(out, words) {
			t.Errorf("policy check gave %d: %s\nwant %q", status, out, words)
		}
	}
}

func TestAnAgentsWordGivesNothingBack(t *testing.T) {
	s := serveAPI(t, withHost()...)
	agent := s.host(client.Budget{Tools: []string{"host/push"}, Limit: "2"})
	tested := func(failed int) {
		agent.reports(agent.asks("host/test", `{}`, ""), "applied", fmt.Sprintf(`{"failed":%d}`, failed))
	}
	agent.asks("host/push", `{}`, "fact_missing")
	tested(1)
	agent.asks("host/push", `{}`, "denied")
	tested(0)
	push := agent.asks("host/push", `{}`, "")
	tested(0)
	agent.asks("host/push", `{}`, "fact_missing") // no look-up counts while the first may yet happen
	if a := agent.reports(push, "not_sent", ""); a.State != client.StateRejected {
		t.Fatalf("it is %s", a.State)
	}
	agent.asks("host/push", `{}`, "fact_missing")
	tested(0)
	agent.reports(agent.asks("host/push", `{}`, ""), "not_sent", "")
	tested(0)
	agent.asks("host/push", `{}`, "budget_exhausted")
}

// own opens the local state, as the process of one hook does.
func (d *deployment) own(g grant, after func(broker.Step)) *gateway.Own {
	config := must(gateway.LoadConfig(filepath.Join(d.dir, "proviso.yaml")))
	own := must(gateway.OpenOwn(d.t.Context(), config, gateway.Options{Log: slog.New(slog.DiscardHandler), After: after}, mandate.Token(g.Token)))
	d.t.Cleanup(func() { check(own.Close()) })
	return own
}

func TestOneApprovalAllowsOneOfThoseWhoWait(t *testing.T) {
	s := serveAPI(t, withHost("hold: 0s", "hold: 5m")...)
	agent := s.host()
	request := agent.asks("host/rm", `{"path":"a"}`, "review_pending") // at once, whatever the configuration's hold
	answers := make(chan client.Permission, 3)
	var asking sync.WaitGroup
	defer asking.Wait()
	used, use := context.WithCancel(s.ctx)
	defer use()
	for i := range cap(answers) {
		held := make(chan struct{})
		hold := sync.OnceFunc(func() { close(held) })
		own := s.own(agent.grant, func(step broker.Step) {
			if step != broker.Review {
				return
			}
			if hold(); i > 0 { // these look only once the approval is gone
				<-used.Done()
			}
		})
		asking.Go(func() {
			p, _ := own.Ask(s.ctx, client.OwnCall{Tool: "host/rm", Args: []byte(`{"path":"a"}`), Wait: patience})
			answers <- p
		})
		receive(t, held)
	}
	s.ok("review", "approve", request)
	if p := receive(t, answers); !p.Allowed || p.Action != request {
		t.Fatalf("the first got %+v", p)
	}
	use()
	s.ok("review", "reject", s.pending())
	for range 2 {
		if p := receive(t, answers); p.Allowed || p.Code != "review_rejected" {
			t.Errorf("another got %+v", p)
		}
	}
}

func TestAServerWithADoorIsListed(t *testing.T) {
	s, doors := serveAPI(t, withHost()...), map[string]string{}
	for server, err := range s.admin.Servers(t.Context()) {
		check(err)
		doors[server.Name] = must(s.admin.Server(t.Context(), server.Name)).Door
	}
	same(t, "the doors", fmt.Sprint(doors), "map[bank: host:hook shop:authzen]")
}

func TestAStopAccountsForWhatOthersPerform(t *testing.T) {
	s := serveAPI(t, withHost()...)
	agent := s.host()
	agent.reports(agent.asks("host/ls", `{}`, ""), "applied", `"a b"`)
	late, silent := agent.asks("host/ls", `{}`, ""), agent.asks("host/ls", `{}`, "")
	agent.asks("host/rm", `{}`, "review_pending")
	w := world{deployment: s.deployment}
	w.stop(agent.ID, "0s", "unknown", "completed_earlier", "unknown", "unknown", "prevented")
	agent.asks("host/ls", `{}`, "mandate_revoked")

	agent.reports(late, "applied", "")
	w.stop(agent.ID, "0s", "unknown", "completed_earlier", "completed_after_cut", "unknown", "prevented")
	if out := s.ok("action", "resolve", "--unreported", agent.ID, "--outcome", "rejected", "--note", "the laptop was off"); !strings.Contains(out, "1 action") {
		t.Fatal(out)
	}
	w.stop(agent.ID, "0s", "stopped", "completed_earlier", "completed_after_cut", "attested", "prevented")
	s.ok("stop", agent.ID, "--out", "report")
	if out := s.ok("verify", "report"); !strings.Contains(strings.Join(strings.Fields(out), " "), "someone else") {
		t.Errorf("the report does not say who performs the effects: %s", out)
	}

	agent.reports(silent, "applied", "") // which contradicts the person
	if a := w.account(agent.ID, "0s"); a.Status == "stopped" {
		t.Errorf("after a contradiction the stop is %+v", a)
	}
}

func TestObserveModeAllowsOthersCallsButNotAfterTheCut(t *testing.T) {
	s := serveAPI(t, withHost("listen:", "mode: observe\nlisten:")...)
	agent := s.host()
	agent.asks("host/anything", `{}`, "")
	if e := s.entries(ledger.Intent)[0]; !e.Observe || *e.Verdict != action.Deny {
		t.Errorf("the intent is %+v", e)
	}
	agent.asks("bank/pay", `{}`, "denied")
	s.ok("mandate", "revoke", agent.ID)
	agent.asks("host/anything", `{}`, "mandate_revoked")
}

func TestAskingOnLocalStateStartsOnlyWhatAFetchNeeds(t *testing.T) {
	d := deploy(t, withHost(withFetch("${BANK_KEY}", bankKey)...)...)
	agent := d.grant("--tools", "*")
	ask := func(tool, args string) (processes int) {
		own := d.own(agent, nil)
		if p := must(own.Ask(t.Context(), client.OwnCall{Tool: tool, Args: []byte(args)})); !p.Allowed {
			t.Fatalf("%s: %+v", tool, p)
		}
		return len(must(own.Store.Processes(t.Context(), 0)))
	}
	if n := ask("host/ls", `{}`); n != 0 {
		t.Errorf("%d gateways were started for a call that needs no server", n)
	}
	d.bank.score("credit_check", safe)
	if n := ask("host/wire", `{"customer":"ann"}`); n != 1 {
		t.Errorf("%d gateways were started for a fetch", n)
	}
}

func TestAStopWaitsForTheReportOfWhatWasJustAllowed(t *testing.T) {
	s := serveAPI(t, withHost()...)
	agent := s.host()
	running := agent.asks("host/ls", `{}`, "")
	statuses := make(chan string, 1)
	go func() {
		report, _ := s.admin.Stop(s.ctx, agent.ID, client.StopRequest{WaitSeconds: patience.Seconds()})
		statuses <- report.Status
	}()
	eventually(t, "the stop has begun", func() bool { return len(s.entries(ledger.Incident)) > 0 })
	s.ledger() // which takes longer than a stop that does not wait
	agent.reports(running, "applied", "")
	if status := receive(t, statuses); status != "stopped" {
		t.Errorf("the stop is %q", status)
	}
}

func TestManyUnreportedActionsAreListedCountedAndResolved(t *testing.T) {
	const each, askers = 130, 8 // past a page, and past what a report lists
	s := serveAPI(t, withHost()...)
	agent, other := s.host(), s.host()
	child := s.holding(must(agent.Delegate(s.ctx, client.Terms{Name: "child", Tools: []string{"host/*"}})))
	var asking sync.WaitGroup
	for range askers {
		asking.Go(func() {
			for range each {
				must(child.Ask(s.ctx, client.OwnCall{Tool: "host/ls"}))
			}
		})
	}
	asking.Wait()
	agent.asks("host/rm", `{}`, "review_pending")
	other.asks("host/ls", `{}`, "")
	if open := gathered(agent.Actions(s.ctx, client.ActionFilter{})); len(open) != each*askers+1 {
		t.Errorf("%d actions are listed", len(open))
	}
	if cut := must(s.admin.Revoke(s.ctx, agent.ID, client.Remark{})); cut.Unreported != each*askers {
		t.Errorf("the revocation counts %d", cut.Unreported)
	}
	stop := func() (r report.Report) {
		out, _ := s.command("stop", agent.ID, "--wait", "0s", "--json").Output()
		check(json.Unmarshal(out, &r))
		return r
	}
	want := report.Performer{Door: action.Hook, Allowed: each * askers, Unknown: each * askers, Unlisted: each*askers - report.MaxUnreported}
	if r := stop(); r.Status != report.Undecided || r.Counts[report.Unknown] != report.MaxUnreported || r.Unlisted != 0 || r.Performers[0] != want {
		t.Errorf("the stop is %s, with %v and %+v", r.Status, r.Counts, r.Performers)
	}
	if n := must(s.admin.ResolveUnreported(s.ctx, agent.ID, client.Resolution{Outcome: "applied", Note: "they only read"})).Actions; n != each*askers {
		t.Errorf("%d were resolved", n)
	}
	if r, open := stop(), gathered(s.admin.Actions(s.ctx, client.ActionFilter{})); r.Status != report.Stopped || len(open) != 1 {
		t.Errorf("the stop is %s, and %d actions are open, want only the other mandate's", r.Status, len(open))
	}
}
