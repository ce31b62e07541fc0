package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

const bank = `version: 1
facts:
  risk:
    from: [bank/credit_check, bank/sanctions_screen]
    require: any
    key: args.customer
    max_age: 5m
    spent_by: [bank/pay]
    fields:
      source: {read: tool, values: [credit_check, sanctions_screen], swaps: all}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {credit_check: 0.60, sanctions_screen: 0.52}
rules:
  - name: look-ups
    tools: [bank/credit_check, bank/sanctions_screen]
    allow: true
  - name: low-risk-payments
    tools: [bank/pay]
    needs: {risk: args.customer}
    allow: risk.score <= tables.limit[risk.source] && args.amount <= 5000
  - name: positive-amounts
    tools: [bank/pay]
    deny: args.amount <= 0
  - name: new-payees
    tools: [bank/add_payee]
    review: true
`

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// edit returns src with each old text replaced by the new one after it.
func edit(t testing.TB, src string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(src, pairs[i]) {
			t.Fatalf("the policy has no %q", pairs[i])
		}
		src = strings.Replace(src, pairs[i], pairs[i+1], 1)
	}
	return src
}

func parse(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(src), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	members, err := strictjson.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return members
}

func call(t testing.TB, name tool.Name, args string) *policy.Call {
	t.Helper()
	return &policy.Call{Tool: name, Args: object(t, args), Now: noon}
}

// lookUp returns what a score for acme leaves behind, as the store gives it back.
func lookUp(t testing.TB, p *policy.Policy, bare, score string, index int64, age time.Duration) fact.Observation {
	t.Helper()
	obs := p.Observe(call(t, tool.Join("bank", bare), `{"customer":"acme"}`), fmt.Appendf(nil, `{"structuredContent":{"score":%s}}`, score))
	if len(obs) != 1 {
		t.Fatalf("got %d observations", len(obs))
	}
	obs[0].Index, obs[0].At = index, noon.Add(-age)
	return obs[0]
}

func pay(t testing.TB, p *policy.Policy, args string, obs ...fact.Observation) (action.Decision, policy.Facts) {
	t.Helper()
	c := call(t, "bank/pay", args)
	facts := p.Needs(c).Select(obs, noon)
	return p.Decide(c, facts), facts
}

const forty = `{"customer":"acme","amount":40}`

func TestTheJointGap(t *testing.T) {
	p := parse(t, bank)
	d, _ := pay(t, p, forty, lookUp(t, p, "credit_check", "0.46", 1, 0))
	got, _ := json.Marshal(d)
	want := `{"verdict":"review","category":"joint","rule":"low-risk-payments","radius":0.06,` +
		`"witness":{"risk":{"source":"sanctions_screen","score":0.56}},` +
		`"reason":"passes as reported, but not if risk.source was sanctions_screen and risk.score is 0.1 higher (0.56)"}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if d, _ := pay(t, p, forty, lookUp(t, p, "credit_check", "0.2", 1, 0)); d.Verdict != action.Allow || *d.Radius != 0.32 {
		t.Errorf("a low score: %+v", d)
	}
}
