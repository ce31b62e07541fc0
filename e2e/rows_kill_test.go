package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// Row 2. The tool may be repeated, and a queued call has tries left: only the cut forbids a resend.
func killedAtEachStep(t *testing.T) {
	const beforeItsCommit, unanswered, atTheSink, beforeItsOutcome = "inside the transaction", "awaiting the commit's answer", "while the sink has it", "while recording the outcome"
	w := newFleet(t, fleetOptions{})
	doomed, others := w.nodes[0], w.nodes[1:]
	cases := []struct {
		step             broker.Step
		tool             string
		queued           bool
		intents, effects int
		report           string
		grant
	}{
		{step: broker.Admit, tool: "repeatable", report: "stopped"},
		{step: broker.Gather, tool: "repeatable", report: "stopped"},
		{step: broker.Decide, tool: "repeatable", queued: true, report: "stopped prevented"},
		{step: beforeItsCommit, tool: "repeatable", report: "stopped"},
		{step: unanswered, tool: "repeatable", intents: 1, report: "unknown unknown"},
		{step: broker.Commit, tool: "repeatable", queued: true, intents: 1, report: "unknown unknown"},
		{step: broker.Permit, tool: "repeatable", intents: 1, report: "unknown unknown"},
		{step: atTheSink, tool: "repeatable", intents: 1, effects: 1, report: "unknown unknown"},
		{step: broker.Dispatch, tool: "repeatable", queued: true, intents: 1, effects: 1, report: "unknown unknown"},
		{step: broker.Settle, tool: "repeatable", intents: 1, effects: 1, report: "stopped completed_earlier"},
		{step: beforeItsOutcome, tool: "traceable", intents: 1, effects: 1, report: "stopped completed"},
	}
	intents := func(g grant) int {
		return len(slices.DeleteFunc(w.entries(ledger.Intent), func(e ledger.Entry) bool { return string(e.Mandate) != g.ID }))
	}
	for i := range cases {
		c := &cases[i]
		c.grant = w.mandate()
		p, args := w.faulty(doomed, fault{Kill: c.step}), order(c.ID, "")
		call := func() { p.agent(c.grant).begin(t.Context(), c.tool, args) }
		switch {
		case c.queued:
			for _, m := range others { // or they would take it, or rightly try it again before the cut
				m.link.Reset()
			}
			_, _ = p.holder(c.grant).Propose(t.Context(), client.Proposal{Tool: "bank/" + c.tool, Args: []byte(args), Tries: 3}) // it may die before it answers
		case c.step == atTheSink:
			args = order(c.ID, holdBack)
			call()
			eventually(t, "the sink has it", func() bool { return w.sink.counts().Held == 1 })
			p.kill()
			w.sink.release()
		case c.step == unanswered:
			sent := doomed.link.HoldAnswerTo(anIntent, itsCommit)
			call()
			receive(t, sent)
			eventually(t, "it is committed", func() bool { return intents(c.grant) == 1 })
			p.kill()
		case c.step == beforeItsCommit, c.step == beforeItsOutcome:
			holding := doomed.link.HoldAt(map[broker.Step]string{beforeItsCommit: anIntent, beforeItsOutcome: anOutcome}[c.step])
			call()
			receive(t, holding)
			p.kill()
		default:
			call()
		}
		receive(t, p.ended)
		doomed.link.Reset() // what it held is lost
		w.ok("mandate", "revoke", c.ID)
		w.noteCut(c.ID)
		for _, m := range w.nodes {
			m.link.Release()
		}
	}

	w.restart(doomed)
	w.recovered()
	w.drain(doomed.Load(), time.Now().Add(time.Second)) // past the first retry
	for _, c := range cases {
		// Whether a look-up came before the cut or after it is open.
		if got := outline(w.stopAt(doomed, c.grant, patience)); got != c.report && (c.tool != "traceable" || !strings.HasPrefix(got, c.report)) {
			t.Errorf("killed at %q, the report is %q, want %q", c.step, got, c.report)
		}
		same(t, fmt.Sprintf("attempts, killed at %q", c.step), intents(c.grant), c.intents)
		w.paid(c.ID, c.effects)
	}
}

// Row 3.
func killedWhileRevoking(t *testing.T) {
	hook := newListener(t, 200)
	w := newFleet(t, fleetOptions{db: pgtest.Start(t), config: "receivers:\n" + webhook("hook", hook)})
	revoker := w.nodes[0]
	for victim, kill := range map[string]func(){
		"the revoker": func() {
			revoker.Load().kill()
			revoker.link.LeadTo(w.db) // what it held is lost
			w.restart(revoker)
		},
		"the database": func() {
			w.db.Restart(t)
			revoker.link.LeadTo(w.db)
		},
	} {
		for _, moment := range []string{"before the commit", "before the reply", "before the event is out"} {
			t.Logf("%s is killed %s", victim, moment)
			g := w.mandate()
			w.queue(revoker.Load().holder(g), "pay", "queued", "", time.Now().Add(time.Hour))
			cuts := func() int {
				return len(slices.DeleteFunc(w.entries(ledger.Cut), func(e ledger.Entry) bool { return string(e.Mandate) != g.ID }))
			}
			hook.status.Store(503)
			answer, want := make(chan error, 1), 1
			revoke := func() { answer <- w.revokeAt(revoker, g) }
			switch moment {
			case "before the commit":
				holding := revoker.link.HoldAt(aCut)
				go revoke()
				receive(t, holding)
				want = 0
			case "before the reply":
				sent := revoker.link.HoldAnswerTo(aCut, itsCommit)
				go revoke()
				receive(t, sent)
				eventually(t, "it is committed", func() bool { return cuts() == 1 })
			default:
				revoke()
			}
			kill()
			hook.status.Store(200)
			same(t, "acknowledged", receive(t, answer) == nil, moment == "before the event is out")
			same(t, "cuts", cuts(), want)

			w.recovered()
			if want == 0 {
				check(w.revokeAt(w.nodes[1], g))
			}
			eventually(t, "the event has gone out", func() bool { // with no repeat to prompt it
				return slices.ContainsFunc(hook.hears(0, 200), func(d delivery) bool {
					return strings.Contains(d.body, "mandate.revoked") && strings.Contains(d.body, g.ID)
				})
			})
			w.refusedEverywhere(g, revoked)
			same(t, "the report", outline(w.stopAt(w.nodes[2], g, patience)), "stopped prevented")
			same(t, "cuts, after a repeat", cuts(), 1)
		}
	}
}
