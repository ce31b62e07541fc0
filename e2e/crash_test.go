package e2e

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

func TestKilledAtEachStep(t *testing.T) {
	const atServer = "the server has it"
	for _, c := range []struct {
		step    broker.Step
		effects int
		outcome action.Outcome // "" if there must be no intent
		retry   string
	}{
		{broker.Admit, 0, "", ""},
		{broker.Gather, 0, "", ""},
		{broker.Decide, 0, "", ""},
		{broker.Review, 0, "", ""},
		{broker.Commit, 0, action.Uncertain, "outcome_uncertain"},
		{atServer, 1, action.Uncertain, "outcome_uncertain"},
		{broker.Dispatch, 1, action.Uncertain, "outcome_uncertain"},
		{broker.Settle, 1, action.Applied, "fact_missing"},
	} {
		for _, reviewed := range []bool{false, true} {
			if c.step == broker.Review && !reviewed {
				continue
			}
			t.Run(fmt.Sprintf("%s, reviewed %v", c.step, reviewed), func(t *testing.T) {
				d := deploy(t)
				g, m := d.serve(), d.grant()
				if reviewed {
					d.bank.score("credit_check", jointGap)
				}
				g.agent(m).lookUp()
				if reviewed && c.step != broker.Review {
					d.ok("review", "approve", g.agent(m).pay("review_pending").action)
				}
				g.kill()

				doomed := d.node(fault{Kill: c.step})
				if c.step == atServer {
					d.bank.next("pay", func(http.ResponseWriter) { doomed.kill() })
				}
				doomed.agent(m).pay("no reply")
				receive(t, doomed.ended)

				a := d.serve().agent(m)
				if c.step == broker.Review {
					d.ok("review", "approve", d.pending())
				}
				intents, outcomes := payments(d.entries(ledger.Intent)), payments(d.entries(ledger.Outcome))
				if c.outcome == "" && len(intents)+len(outcomes) != 0 ||
					c.outcome != "" && (len(intents) != 1 || len(outcomes) != 1 || outcomes[0].Outcome != c.outcome) {
					t.Fatalf("the ledger has the intents %+v and the outcomes %+v; want %q", intents, outcomes, c.outcome)
				}
				d.bank.want("pay", c.effects)

				a.pay(c.retry)
				if c.retry == "" {
					d.bank.want("pay", 1)
				} else {
					d.bank.want("pay", c.effects)
				}
			})
		}
	}
}

func payments(entries []ledger.Entry) (found []ledger.Entry) {
	for _, e := range entries {
		if e.Tool == "bank/pay" {
			found = append(found, e)
		}
	}
	return found
}

func TestShutdownLetsAnAttemptFinishAndReleasesHeldCalls(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot interrupt another process")
	}
	d := deploy(t, "hold: 0s", "hold: 5m")
	g := d.serve()
	a := g.agent(d.grant())
	held := a.begin(t.Context(), "add_payee", payee)
	d.pending()
	arrived, release := d.bank.stallNext("note")
	sent := a.begin(t.Context(), "note", `{}`)
	receive(t, arrived)

	check(g.cmd.Process.Signal(os.Interrupt))
	expect(t, held, "review_pending")
	release()
	expect(t, sent, "")
	if receive(t, g.ended); !g.cmd.ProcessState.Success() {
		t.Errorf("it ended with %v", g.cmd.ProcessState)
	}
}
