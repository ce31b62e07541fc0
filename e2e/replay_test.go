package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/lab"
)

// replay requires the counts of decisions that are the same, changed, unknown and lost.
func (d *deployment) replay(want string, flags ...string) (r lab.Replayed) {
	d.t.Helper()
	out, status := d.run(append([]string{"policy", "replay", "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		d.t.Fatal(out)
	}
	if got := fmt.Sprint(r.Same, r.Changed, r.Unknown, r.Lost); got != want || status != min(r.Changed+r.Unknown, 1) {
		d.t.Errorf("%v: got %s and status %d, want %s: %s", flags, got, status, want, out)
	}
	return r
}

func TestReplayReproducesEveryVerdict(t *testing.T) {
	d := deploy(t)
	first := bankPolicy + `  - {name: juniors, tools: [bank/note], review: 'mandate.depth > 0 && mandate.labels.team == "ops" && now > timestamp("2020-01-01T00:00:00Z")'}` + "\n"
	d.write("policy.yaml", first)
	g, root := d.serve(), d.grant("--label", "team=ops")
	a, child := g.agent(root), g.agent(d.grant("--parent", root.ID))

	a.pay("fact_missing")
	a.lookUp()
	a.pay("")
	a.pay("fact_missing") // spent
	d.bank.score("sanctions_screen", unsafe)
	a.call("sanctions_screen", acme, "")
	a.lookUp()
	a.pay("denied") // the worse of two
	d.bank.score("sanctions_screen", safe)
	d.bank.score("credit_check", jointGap)
	a.call("sanctions_screen", acme, "")
	a.lookUp()
	d.ok("review", "approve", a.pay("review_pending").action)
	a.pay("")
	child.call("note", `{}`, "review_pending")
	a.call("note", `{}`, "")
	d.bank.score("credit_check", `"high"`)
	a.lookUp()
	a.pay("fact_missing")                  // unreadable
	a.call("no_such_tool", `{}`, "denied") // these two are no verdicts of the rules
	g.agent(d.grant("--tools", "bank/pay")).call("note", `{}`, "denied")
	const unjudged = 2

	queued := must(g.holder(root).Propose(t.Context(), client.Proposal{Tool: "bank/pay", Args: []byte(`{"customer":"acme","amount":-1}`)}))
	eventually(t, "the queued payment is refused", func() bool { return strings.Contains(d.ok("ledger", "show", queued.ID), "refusal") })

	d.write("limit.rego", "package p\nallow if input.risk.score <= 0.25\n")
	d.write("policy.yaml", strings.NewReplacer("max_age: 5m", "max_age: 50ms",
		"risk.score <= tables.limit[risk.source] && args.amount <= 5000", "{rego: limit.rego, query: data.p.allow}").Replace(bankPolicy))
	g.logs("is reloaded", 1)
	d.bank.score("credit_check", safe)
	a.lookUp()
	a.call("sanctions_screen", acme, "")
	time.Sleep(60 * time.Millisecond)
	a.pay("fact_missing") // stale
	g.kill()

	d.edit("listen:", "mode: observe\nlisten:", "max_age: 50ms", "max_age: 5m")
	g = d.serve()
	a = g.agent(root)
	a.call("close_account", `{}`, "")
	a.lookUp()
	a.pay("")
	d.ok("mandate", "revoke", root.ID)
	a.pay("mandate_revoked")
	d.write("limit.rego", "gone")

	verdicts := len(d.entries(ledger.Refusal)) + len(d.entries(ledger.Request)) + len(d.entries(ledger.Intent)) - unjudged
	if verdicts < 21 {
		t.Fatalf("only %d verdicts", verdicts)
	}
	d.replay(fmt.Sprint(verdicts, 0, 0, 0), "--recorded")
	d.ok("ledger", "erase", string(d.entries(ledger.Intent)[1].Action))
	d.replay(fmt.Sprint(verdicts-1, 0, 0, 1), "--recorded")

	remote := d.command("policy", "replay", "--recorded", "--gateway", g.url)
	remote.Env = append(remote.Environ(), "PROVISO_OPERATOR_TOKEN="+d.credential("eve", "auditor"))
	if out, err := remote.CombinedOutput(); err != nil || !strings.Contains(string(out), fmt.Sprintf("%d the same, 0 changed", verdicts-1)) {
		t.Errorf("through the gateway: %v: %s", err, out)
	}
}

func TestReplayOfAChangedPolicy(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	a.pay("fact_missing")
	a.call("note", acme, "")
	lookUp := func() { a.lookUp(); time.Sleep(2 * time.Millisecond) } // past the least max_age below
	lookUp()
	a.pay("")
	d.bank.score("credit_check", jointGap)
	lookUp()
	d.ok("review", "approve", a.pay("review_pending").action)
	a.pay("")

	d.replay("7 0 0 0")
	if out := d.ok("policy", "audit", "--ledger"); !strings.Contains(out, "3 records, of which 33.3%") || !strings.Contains(out, "left out: 3") {
		t.Error(out)
	}
	const notes = "  - {tools: [bank/note], needs: {risk: args.customer}, %s: risk.score > 0.5}\nrules-end"
	for _, c := range []struct{ old, changed, want, why string }{
		{"drift: 0.10", "drift: 0.01", "5 2 0 0", ""},
		{"max_age: 5m", "max_age: 1ms", "4 3 0 0", ""},
		{"require: any", "require: all", "4 3 0 0", ""},
		{"max_age: 5m", "max_age: 1h", "3 0 4 0", "an older look-up may now count"},
		{"result.score", "result.rating", "3 0 4 0", "read in another way"},
		{"    spent_by: [bank/pay]\n", "", "3 0 4 0", "other tools spent it"},
		{"range: [0, 1]", "range: [0, 2]", "6 0 1 0", "unreadable may now count"},
		{"needs: {risk: args.customer}", "needs: {risk: args.amount}", "3 0 4 0", "no rule needed it"},
		{"rules-end", fmt.Sprintf(notes, "deny"), "6 0 1 0", "no rule needed it"},
		{"rules-end", fmt.Sprintf(notes, "allow"), "7 0 0 0", ""}, // another rule allows it anyway
	} {
		d.write("draft.yaml", strings.TrimSuffix(strings.Replace(bankPolicy+"rules-end", c.old, c.changed, 1), "rules-end"))
		if r := d.replay(c.want, "-p", "draft.yaml"); len(r.Differences) > 0 && !strings.Contains(r.Differences[0].Unknown, c.why) {
			t.Errorf("%s: %+v", c.changed, r.Differences[0])
		}
	}
}
