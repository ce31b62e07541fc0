package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// These play an agent that retries, and must not pay twice.

func TestRetryingAnUncertainCall(t *testing.T) {
	for name, fail := range map[string]func(*server){
		"the answer is lost": func(s *server) { s.dropNext("pay") },
		"HTTP 502":           func(s *server) { s.next("pay", func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }) },
		"an internal error":  func(s *server) { s.answer("pay", `"error":{"code":-32603,"message":"oops"}`) },
		"a redirect": func(s *server) {
			s.next("pay", func(w http.ResponseWriter) {
				w.Header().Set("Location", s.URL)
				w.WriteHeader(http.StatusTemporaryRedirect)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t)
			g, m := d.serve(), d.grant()
			a := g.agent(m)
			a.lookUp()
			fail(d.bank)
			id := a.pay("outcome_uncertain").action
			d.bank.answer("pay", `"result":{"content":[]}`)

			if again := a.pay("outcome_uncertain").action; again != id {
				t.Errorf("the retry was told of %s, want %s", again, id)
			}
			a.lookUp()
			a.call("pay", `{ "amount": 40.0, "customer": "\u0061cme" }`, "outcome_uncertain")
			g.agent(d.grant("--parent", m.ID)).pay("outcome_uncertain")
			g.kill()
			a = d.serve().agent(m)
			a.pay("outcome_uncertain")
			d.bank.want("pay", 1)

			d.ok("action", "resolve", id, "--outcome", "applied", "--note", "it is in the bank's book")
			d.no("only an uncertain action", "action", "resolve", id, "--outcome", "rejected", "--note", "second thoughts")
			a.lookUp()
			a.pay("")
		})
	}
}

func TestRetryingWhileTheServerIsDown(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	d.bank.dropNext("note")
	a.call("note", `{}`, "outcome_uncertain")
	d.bank.Close()
	a.call("note", `{"another":1}`, "server_unavailable")
	a.call("note", `{}`, "outcome_uncertain")
}

func TestAnIdempotentToolMayBeRetried(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant())
	d.bank.dropNext("credit_check")
	a.call("credit_check", acme, "outcome_uncertain")
	d.bank.want("credit_check", 1) // by the agent, never by the gateway
	a.lookUp()
}

func TestTimingOutAndRetryingAtOnce(t *testing.T) {
	d := deploy(t)
	p := d.stdio(d.grant())
	arrived, _ := d.bank.stallNext("note")
	p.send(callMessage(1, "note", `{}`))
	receive(t, arrived)
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, callMessage(2, "note", `{}`))
	if r := expect(t, p.replies, "outcome_uncertain"); !strings.Contains(r.raw, `"id":2`) {
		t.Errorf("that is not the retry's reply: %s", r.raw)
	}
	d.bank.want("note", 1)
}

const (
	fillDisk = `CREATE TRIGGER full BEFORE INSERT ON ledger BEGIN SELECT raise(FAIL, 'the disk is full'); END`
	freeDisk = `DROP TRIGGER full`
)

func TestNothingIsSentIfTheStateCannotBeWritten(t *testing.T) {
	d := deploy(t)
	m := d.grant()
	a, db := d.serve().agent(m), d.database()
	must(db.ExecContext(t.Context(), fillDisk))
	a.call("note", `{}`, "state_unavailable")
	d.bank.want("note", 0)
	if out, status := d.run("mandate", "revoke", m.ID); status != 2 || !strings.Contains(out, "NOT be revoked") {
		t.Errorf("a revocation that was not written gave %d: %s", status, out)
	}
	must(db.ExecContext(t.Context(), freeDisk))
	a.call("note", `{}`, "")
}

func TestAnAnswerThatCannotBeRecordedIsWithheld(t *testing.T) {
	d := deploy(t)
	a, db := d.serve().agent(d.grant()), d.database()
	d.bank.next("note", func(http.ResponseWriter) { must(db.ExecContext(t.Context(), fillDisk)) })
	if r := a.call("note", `{}`, "outcome_uncertain"); strings.Contains(r.raw, "receipt") {
		t.Errorf("the agent saw it: %s", r.raw)
	}
	must(db.ExecContext(t.Context(), freeDisk))
	a.call("note", `{}`, "outcome_uncertain")
	eventually(t, "the outcome is recorded", func() bool { return len(d.entries(ledger.Outcome)) == 1 })
	if outcome := d.entries(ledger.Outcome)[0].Outcome; outcome != action.Uncertain {
		t.Errorf("the ledger says %s, but the agent was told otherwise", outcome)
	}
	a.call("note", `{}`, "outcome_uncertain")
	d.bank.want("note", 1)
}
