package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// Row 4.
func pausedInsideTheTransaction(t *testing.T) {
	together(t, 2, []part{{"SQLite", func(t *testing.T) { worldOn(t, "", "").pausedWithTheFilesLock() }}, {"PostgreSQL", func(t *testing.T) {
		w := newFleet(t, fleetOptions{})
		sender := w.nodes[0]
		revokeAndResume := func(g grant, paying <-chan reply, resume func()) {
			check(w.revokeAt(w.nodes[1], g))
			resume()
			if r := receive(t, paying); r.code != unavailable && r.code != revoked {
				t.Fatalf("the sender answered %s", r.raw)
			}
			w.paid(g.ID, 0)
		}

		// In the middle of a message, where the server's own time limit does not run.
		g, holding := w.mandate(), sender.link.HoldAt(anIntent)
		paying := sender.agent(g).begin(t.Context(), "pay", order(g.ID, ""))
		receive(t, holding)
		resume := sender.Load().freeze()
		revokeAndResume(g, paying, func() {
			sender.link.Release()
			resume()
		})

		// Between two statements.
		g = w.mandate()
		p := w.faulty(sender, fault{PauseInside: 1})
		paying = p.agent(g).begin(t.Context(), "pay", order(g.ID, ""))
		revokeAndResume(g, paying, p.pause())

		same(t, "attempts", len(w.entries(ledger.Intent)), 0)
		same(t, "the report", outline(w.stopAt(sender, g, patience)), "stopped")
	}}})
}

// Row 5. Two nodes are paused at once: one after its commit, and one after its last check.
func pausedAfterTheCommit(t *testing.T) {
	pauseBoth := func(w *world, tool string) (early, late grant, resume func()) {
		early, late = w.mandate(), w.mandate()
		first, second := w.faulty(w.nodes[0], fault{Pause: broker.Commit}), w.faulty(w.nodes[2], fault{Pause: broker.Permit})
		calls := []<-chan reply{first.agent(early).begin(t.Context(), tool, order("early", "")), second.agent(late).begin(t.Context(), tool, order("late", ""))}
		resumeFirst, resumeSecond := first.pause(), second.pause()
		return early, late, func() {
			resumeFirst()
			resumeSecond()
			for _, call := range calls {
				receive(w.t, call)
			}
			eventually(w.t, "both answers are recorded", func() bool { return len(w.entries(ledger.Late)) == 2 })
		}
	}
	together(t, 2, []part{{"a plain sink", func(t *testing.T) {
		w := newFleet(t, fleetOptions{})
		early, late, resume := pauseBoth(w, "traceable")
		for _, g := range []grant{early, late} {
			eventually(t, "its node is found silent", func() bool {
				r := w.stopAt(w.nodes[1], g, time.Second)
				if r.Status == "stopped" || strings.Contains(string(r.JSON), `"`+string(closure.Closed)+`"`) {
					t.Fatalf("its sender is only paused, but the report is %s", r.JSON)
				}
				return outline(r) == "unknown unknown" && w.sink.counts().NotFound > 1
			})
		}
		resume()
		same(t, "the one whose permit ran out", outline(w.stopAt(w.nodes[1], early, patience)), "stopped prevented")
		r := w.stopAt(w.nodes[1], late, patience)
		same(t, "the one that nothing could hold back", outline(r), "stopped completed_after_cut")
		same(t, "its effects, by the report", r.Applied, 1)
		w.paid("early", 0)
		w.paid("late", 1)
	}}, {"a fencing sink", func(t *testing.T) {
		w := newFleet(t, fleetOptions{})
		early, late, resume := pauseBoth(w, "fenced")
		for _, g := range []grant{early, late} {
			r := w.stopAt(w.nodes[1], g, patience)
			same(t, "the status, with its sender still paused", r.Status, "stopped")
			mentions(t, r.Statement, "clock margin of 2s")
		}
		resume()
		same(t, "payments that the sink refused", w.sink.counts().RefusedPayments, 1)
		same(t, "payments", len(w.sink.effects()), 0)
		same(t, "the status afterwards", w.stopAt(w.nodes[2], late, patience).Status, "stopped")
	}}})
}

// Row 6.
func cutOffFromTheDatabase(t *testing.T) {
	w := newFleet(t, fleetOptions{})
	dark, reset := w.nodes[0], w.nodes[2]
	g, live := w.mandate(), w.mandate()
	for _, m := range w.nodes { // so that each has all that it could keep
		m.agent(g).call("pay", order("before", ""), "")
		m.agent(live).call("pay", order("before", ""), "")
	}
	dark.link.Hold()
	reset.link.Reset()
	check(w.revokeAt(w.nodes[1], g))
	var calls []<-chan reply
	for _, m := range []*machine{dark, reset} {
		calls = append(calls, m.agent(g).begin(t.Context(), "pay", order("cut off", "")), m.agent(live).begin(t.Context(), "pay", order("cut off", "")))
	}
	for _, call := range calls {
		expect(t, call, unavailable)
	}
	w.nodes[1].agent(live).call("pay", order("meanwhile", ""), "")
	same(t, "the report", w.stopAt(w.nodes[1], g, patience).Status, "stopped")
	dark.link.Release()
	reset.link.Release()
	w.recovered()
	w.refusedEverywhere(g, revoked)
	w.paid("cut off", 0)

	// Only the answer to the commit is lost.
	g = w.mandate()
	dark.link.DropAnswerTo(anIntent, itsCommit)
	dark.agent(g).call("pay", order("unknown commit", ""), unavailable)
	eventually(t, "the intent, which was recorded after all, is ended as not sent", func() bool {
		return slices.ContainsFunc(w.entries(ledger.Outcome), func(e ledger.Entry) bool { return string(e.Mandate) == g.ID && e.Outcome == action.NotSent })
	})
	same(t, "the report", w.stopAt(reset, g, patience).Status, "stopped")
	w.paid("unknown commit", 0)

	// An agent that was told of a doubt here could pay again at another node, which knows of none.
	g = w.mandate()
	dropped := dark.link.DropAnswerTo(anOutcome, itsCommit)
	dark.agent(g).call("pay", order("recorded after all", ""), "")
	receive(t, dropped)
	holding := dark.link.HoldAt(anOutcome)
	paying := dark.agent(g).begin(t.Context(), "pay", order("recorded again", ""))
	receive(t, holding)
	dark.link.LeadTo(w.db)
	expect(t, paying, "")
	same(t, "the report", outline(w.stopAt(reset, g, patience)), "stopped completed_earlier completed_earlier")
}
