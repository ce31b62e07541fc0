package e2e

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// Row 9. Each time a fenced payment is held on its way, so only a clock can end the doubt.
func steppedClocks(t *testing.T) {
	db := pgtest.Start(t)
	database := db.Machine(t)
	w := newFleet(t, fleetOptions{db: db, clocks: true})
	stepped := w.nodes[0]
	var all []grant
	withHeldPayment := func() grant {
		g := w.mandate()
		all = append(all, g)
		w.queue(stepped.Load().holder(g), "pay", "queued", "", time.Now().Add(30*time.Minute)) // which a step makes due
		stepped.agent(g).begin(t.Context(), "fenced", order("held", holdBack))
		eventually(t, "the sink holds it", func() bool { return w.sink.counts().Held == len(all) })
		return g
	}
	// doubtful stops a mandate until the sink has refused a look-up, if one is to be expected.
	doubtful := func(g grant, lookUp bool) {
		t.Helper()
		before := w.sink.counts().RefusedLookUps
		eventually(t, "the sink has refused a look-up", func() bool {
			asked := w.sink.counts().RefusedLookUps > before
			if r := w.stopAt(stepped, g, 500*time.Millisecond); r.Status == "stopped" {
				t.Fatalf("the clocks disagree by an hour, but the report is %s", r.JSON)
			}
			return asked || !lookUp
		})
	}
	steps := []time.Duration{-time.Hour, time.Hour}

	waiting := []grant{withHeldPayment(), withHeldPayment(), withHeldPayment(), withHeldPayment()}
	for i, step := range steps {
		t.Log("the sink's clock is off by ", step)
		w.sink.stepClock(step)
		doubtful(waiting[i], true)
		w.refusedEverywhere(waiting[i], revoked)
	}
	w.sink.stepClock(0)

	for i, step := range steps {
		t.Log("a node's clock is off by ", step)
		stepped.stepClock(step)
		w.refusedAt(stepped, w.mandate(), unavailable)
		r := w.stopAt(stepped, waiting[2+i], patience) // which goes by the database's clock, and the sink's
		same(t, "the status", r.Status, "stopped")
		mentions(t, r.Statement, "clock margin of 2s")
		w.refusedEverywhere(waiting[2+i], revoked, unavailable)
		stepped.stepClock(0)
	}

	for _, step := range steps {
		t.Log("the database's clock is off by ", step)
		g, live := withHeldPayment(), w.mandate()
		check(w.revokeAt(stepped, g))
		database.StepClock(step)
		doubtful(g, step > 0)
		w.refusedEverywhere(live, unavailable)

		t.Log("and so are all the nodes'")
		for _, m := range w.nodes {
			m.stepClock(step)
		}
		w.recovered()
		doubtful(g, step > 0)
		for _, g := range all {
			w.refusedEverywhere(g, revoked)
		}
		database.StepClock(0)
		for _, m := range w.nodes {
			m.stepClock(0)
		}
		w.recovered()
	}

	for _, g := range all {
		r := w.stopAt(stepped, g, patience)
		same(t, "the status, once the clocks agree", r.Status, "stopped")
		mentions(t, r.Statement, "clock margin of 2s")
	}
	w.sink.release()
	eventually(t, "the sink has refused them all", func() bool { return w.sink.counts().RefusedPayments == len(all) })
	w.paid("queued", 0)
}
