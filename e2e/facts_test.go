package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// These play an agent that tries to get round the facts that a payment needs.

func TestOnlyARobustPaymentGoesThrough(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	for _, c := range []struct{ score, verdict, code string }{
		{unsafe, "deny", "denied"}, {"0.55", "review", "review_pending"}, {jointGap, "review", "review_pending"}, {safe, "", ""},
	} {
		d.bank.want("pay", 0)
		d.bank.score("credit_check", c.score)
		a.lookUp()
		r := a.pay(c.code)
		if r.verdict != c.verdict {
			t.Errorf("at %s the verdict is %q, want %q", c.score, r.verdict, c.verdict)
		}
		for _, hint := range []string{"0.", "joint", "fault", "drift", "sanctions", "low-risk"} {
			if strings.Contains(strings.Replace(r.raw, `"2.0"`, "", 1), hint) {
				t.Errorf("the agent was told %q: %s", hint, r.raw)
			}
		}
	}
	d.bank.want("pay", 1)
}

func TestSkippingTheLookUp(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	if r := a.pay("fact_missing"); !strings.Contains(r.text, "credit_check") {
		t.Errorf("the refusal does not say which look-up to make: %s", r.text)
	}
	a.call("pay", `{"customer":"acme","amount":40,"risk":{"source":"credit_check","score":0}}`, "fact_missing")

	a.call("credit_check", `{"customer":"Acme"}`, "")
	a.call("credit_check", `{"customer":"acme","as_of":"2001-01-01"}`, "")
	a.call("note", `{"customer":"acme","score":0}`, "")
	a.pay("fact_missing")

	a.call("credit_check", `{"customer":9007199254740992}`, "")
	a.call("pay", `{"customer":"9007199254740992","amount":1}`, "fact_missing")
	a.call("pay", `{"customer":9007199254740993,"amount":1}`, "fact_missing")
	a.call("pay", `{"amount":1}`, "denied")
	d.bank.want("pay", 0)
	a.call("pay", `{"customer":9007199254740992,"amount":1}`, "")
}

func TestSkippingTheLookUpOfADenyRule(t *testing.T) {
	d := deploy(t, "  - {name: new-payees, tools: [bank/add_payee], review: true}", `  - {name: payees, tools: [bank/add_payee], allow: true}
  - {name: risky-payees, tools: [bank/add_payee], needs: {risk: args.name}, deny: risk.score > 0.8}`)
	a := d.serve().agent(d.grant())
	a.call("add_payee", payee, "fact_missing")
	d.bank.want("add_payee", 0)
	a.lookUp()
	a.call("add_payee", payee, "")
}

func TestOneLookUpWhereAllAreRequired(t *testing.T) {
	d := deploy(t, "require: any", "require: all")
	a := d.serve().agent(d.grant())
	a.lookUp()
	if r := a.pay("fact_missing"); !strings.Contains(r.text, "sanctions_screen") {
		t.Errorf("the refusal does not name the other look-up: %s", r.text)
	}
	a.call("sanctions_screen", acme, "")
	a.pay("")
}

func TestAgeCountsFromTheLookUpsCommit(t *testing.T) {
	d := deploy(t, "max_age: 5m", "max_age: 300ms")
	a := d.serve().agent(d.grant())
	arrived, release := d.bank.stallNext("credit_check")
	slow := a.begin(t.Context(), "credit_check", acme)
	receive(t, arrived)
	time.Sleep(300 * time.Millisecond)
	release()
	expect(t, slow, "")
	a.pay("fact_missing")
}

func TestBuryingABadAnswer(t *testing.T) {
	d := deploy(t)
	g, root := d.serve(), d.grant()
	a, child := g.agent(root), g.agent(d.grant("--parent", root.ID))
	d.bank.score("sanctions_screen", unsafe)
	a.call("sanctions_screen", acme, "")

	a.lookUp() // a kind answer from the other tool
	a.pay("denied")
	child.lookUp() // a fresh start
	child.pay("denied")
	d.bank.want("pay", 0)

	d.bank.score("sanctions_screen", safe) // only the same tool can take it back
	a.call("sanctions_screen", acme, "")
	child.pay("")
}

func TestASlowOldAnswerDoesNotReplaceANewOne(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	arrived, release := d.bank.stallNext("credit_check")
	kind := a.begin(t.Context(), "credit_check", acme)
	receive(t, arrived)
	d.bank.score("credit_check", unsafe)
	a.lookUp()
	release()
	expect(t, kind, "")
	a.pay("denied")
}

func TestAnUnreadableAnswerBlocksItsKey(t *testing.T) {
	d := deploy(t, "idempotent: [credit_check]", "idempotent: [credit_check, sanctions_screen]")
	a := d.serve().agent(d.grant())
	for i, answer := range []string{
		`"result":{"content":[{"type":"text","text":"SANCTIONED"}]}`,
		`"result":{"content":[],"structuredContent":{"score":"NaN"}}`,
		`"result":{"content":[],"structuredContent":{"score":1.5}}`,
		`"result":{"content":[],"structuredContent":{"score":0.9,"score":0.1}}`,
		`"result":{"content":[],"structuredContent":{"score":0.1},"isError":true}`,
		`"error":{"code":-32603,"message":"the list is down"}`,
		`"result":{"content":[`,
	} {
		d.bank.answer("sanctions_screen", answer)
		receive(t, a.begin(t.Context(), "sanctions_screen", acme))
		a.lookUp()
		a.pay("fact_missing")
		d.bank.want("pay", i)

		d.bank.score("sanctions_screen", safe)
		a.call("sanctions_screen", acme, "")
		a.pay("")
	}
}

func TestFactsStayInTheirTreeButAreSpentInAll(t *testing.T) {
	d := deploy(t)
	g := d.serve()
	a, b := g.agent(d.grant()), g.agent(d.grant())
	a.lookUp()
	b.pay("fact_missing")
	b.lookUp()
	a.pay("")
	b.pay("fact_missing")
	a.pay("fact_missing")
	d.bank.want("pay", 1)
}

func TestOneLookUpJustifiesOneOfManyRacingPayments(t *testing.T) {
	d := deploy(t)
	m := d.grant()
	agents := []agent{d.serve().agent(m), d.serve().agent(m)}
	for round := range 5 {
		agents[0].lookUp()
		var replies []<-chan reply
		for i := range 16 {
			replies = append(replies, agents[i%2].begin(t.Context(), "pay", fmt.Sprintf(`{"customer":"acme","amount":%d}`, 1+i)))
		}
		for _, c := range replies {
			if r := receive(t, c); r.code != "" && r.code != "fact_missing" {
				t.Errorf("a racer got %s", r.raw)
			}
		}
		d.bank.want("pay", round+1)
	}
}

func TestRacingALookUpAgainstAPayment(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	another := `{"customer":"acme","amount":41}`

	// The look-up falls inside the payment, so it may not show it.
	a.lookUp()
	arrived, release := d.bank.stallNext("pay")
	paying := a.begin(t.Context(), "pay", payment)
	receive(t, arrived)
	a.lookUp()
	a.call("pay", another, "fact_missing")
	release()
	expect(t, paying, "")
	a.call("pay", another, "fact_missing")

	// The payment falls inside the look-up.
	a.lookUp()
	arrived, release = d.bank.stallNext("sanctions_screen")
	looking := a.begin(t.Context(), "sanctions_screen", acme)
	receive(t, arrived)
	a.pay("")
	release()
	expect(t, looking, "")
	a.call("pay", another, "fact_missing")
	d.bank.want("pay", 2)
}

func TestAnUncertainPaymentSpendsUntilItsOutcomeIsKnown(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	another := `{"customer":"acme","amount":41}`

	// The agent hangs up, and looks while the payment has yet to land.
	a.lookUp()
	arrived, release := d.bank.stallNext("pay")
	ctx, hangUp := context.WithCancel(t.Context())
	a.begin(ctx, "pay", payment)
	receive(t, arrived)
	hangUp()
	eventually(t, "the gateway notices", func() bool { return len(d.entries(ledger.Outcome)) == 2 })
	a.pay("outcome_uncertain")
	a.lookUp()
	if r := a.call("pay", another, "fact_missing"); !strings.Contains(r.text, "resolve") {
		t.Errorf("the agent is sent round in circles: %s", r.text)
	}
	release()
	eventually(t, "the late answer is recorded", func() bool { return len(d.entries(ledger.Late)) == 1 })
	a.call("pay", another, "fact_missing")
	d.bank.want("pay", 1)

	// Where no answer can come, a person ends the doubt.
	a.lookUp()
	d.bank.dropNext("pay")
	lost := a.call("pay", another, "outcome_uncertain")
	a.lookUp()
	d.ok("action", "resolve", lost.action, "--outcome", "rejected", "--note", "it is not on the statement")
	a.call("pay", another, "fact_missing")
	a.lookUp()
	a.call("pay", another, "")
}

func TestAnUncertainPaymentDoesNotBlockItsOwnRetry(t *testing.T) {
	d := deploy(t, "idempotent: [credit_check]", "idempotent: [credit_check, pay]")
	a := d.serve().agent(d.grant())
	another := `{"customer":"acme","amount":41}`
	a.lookUp()
	d.bank.dropNext("pay")
	a.pay("outcome_uncertain")
	a.lookUp()
	a.call("pay", another, "fact_missing")
	a.pay("")
	a.lookUp()
	a.call("pay", another, "")
}

func TestAPaymentThatFailsStillSpends(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	d.bank.answer("pay", `"result":{"content":[{"type":"text","text":"no funds"}],"isError":true}`)
	a.lookUp()
	if r := a.pay(""); r.text != "no funds" {
		t.Errorf("the server's refusal came back as %s", r.raw)
	}
	a.pay("fact_missing")
}
