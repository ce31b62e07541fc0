package e2e

import (
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// Row 10.
func theDatabaseGoesBack(t *testing.T) {
	together(t, 2, []part{
		{"a synchronous standby", aSynchronousStandbyIsPromoted},
		{"a lagging standby", aLaggingStandbyIsPromoted},
		{"an old backup", anOldBackupIsRestored},
		{"a full disk", theDatabasesDiskFills},
	})
}

// moveTo leads the commands, and some nodes, to another server.
func (w *world) moveTo(db *pgtest.Server, nodes ...*machine) {
	w.write("proviso.yaml", strings.ReplaceAll(w.configuration(), w.db.Address, db.Address))
	w.db = db
	w.t.Cleanup(func() { w.verdict() }) // while that server runs
	for _, m := range nodes {
		m.link.LeadTo(db)
	}
}

// One node stays with the old primary, which has no standby left to confirm a commit.
func aSynchronousStandbyIsPromoted(t *testing.T) {
	old := pgtest.Start(t)
	standby, _ := old.Standby(t)
	old.Exec(t, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	old.Restart(t) // a reload would take hold at no known time
	w := newFleet(t, fleetOptions{db: old})
	before, after, left := w.mandate(), w.mandate(), w.nodes[2]
	left.agent(after).call("pay", order("before", ""), "")
	check(w.revokeAt(left, before))

	standby.Promote(t)
	w.moveTo(standby, w.nodes[:2]...)
	eventually(t, "a node uses the new primary", func() bool { return w.revokeAt(w.nodes[0], after) == nil })
	for _, m := range w.nodes[:2] {
		w.refusedAt(m, before, revoked, unavailable)
		w.refusedAt(m, after, revoked, unavailable)
	}
	same(t, "the report", w.stopAt(w.nodes[0], after, patience).Status, "stopped")

	// The old primary calls a commit a success if its wait for the standby is cancelled.
	paying := left.agent(after).begin(t.Context(), "pay", order("split", ""))
	eventually(t, "the node that stayed has answered", func() bool {
		old.Exec(t, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		return len(paying) > 0
	})
	expect(t, paying, unavailable)
	w.paid("split", 0)
	left.link.LeadTo(standby)
	w.refusedEverywhere(after, revoked, unavailable)
}

func aLaggingStandbyIsPromoted(t *testing.T) {
	w := newFleet(t, fleetOptions{db: pgtest.Start(t)})
	g, live := w.mandate(), w.mandate()
	standby, stream := w.db.Standby(t)
	stream.Reset()
	check(w.revokeAt(w.nodes[0], g))
	w.refusedEverywhere(g, revoked)

	standby.Promote(t)
	w.moveTo(standby, w.nodes[:]...)
	w.barredUntilRecovered(g, live)
}

// No process that saw the cut is left.
func anOldBackupIsRestored(t *testing.T) {
	w := newFleet(t, fleetOptions{db: pgtest.Start(t)})
	g, live := w.mandate(), w.mandate()
	restore := w.db.Backup(t)
	check(w.revokeAt(w.nodes[0], g))
	for _, m := range w.nodes {
		m.Load().kill()
	}
	w.db.Kill()

	w.moveTo(restore(), w.nodes[:]...)
	for _, m := range w.nodes {
		w.restart(m)
	}
	w.barredUntilRecovered(g, live)
}

func (w *world) barredUntilRecovered(cut, live grant) {
	w.t.Helper()
	w.refusedEverywhere(live, unavailable, unreadable)
	w.refusedEverywhere(cut, unavailable, unreadable, revoked)
	eventually(w.t, "the revoker says what to do", func() bool { return strings.Contains(w.nodes[0].Load().logged(), "proviso state recover") })

	recovery := w.command("state", "recover")
	recovery.Dir = w.nodes[0].dir
	out, err := recovery.CombinedOutput()
	if err != nil {
		w.t.Fatalf("the recovery ended with %v: %s", err, out)
	}
	mentions(w.t, string(out), cut.ID)
	w.recovered()
	w.refusedEverywhere(cut, revoked)
}

func theDatabasesDiskFills(t *testing.T) {
	db := pgtest.Start(t)
	disk := db.Machine(t)
	w := newFleet(t, fleetOptions{db: db})
	before, during := w.mandate(), w.mandate()
	check(w.revokeAt(w.nodes[0], before))
	paying := w.nodes[2].agent(during).begin(t.Context(), "pay", order("under way", holdBack))
	eventually(t, "the sink holds a payment", func() bool { return w.sink.counts().Held == 1 })

	free := disk.FillDisk()
	w.refusedEverywhere(during, unavailable, unreadable)
	if w.revokeAt(w.nodes[0], during) == nil {
		t.Error("a cut that could not be written was acknowledged")
	}
	w.sink.release()
	eventually(t, "the sink has paid", func() bool { return w.payments("under way") == 1 })
	mentions(t, db.Log(), "No space left on device")

	free()
	db.Restart(t)
	w.recovered()
	w.refusedEverywhere(before, revoked)
	if receive(t, paying).code != "" { // it took too long to record
		w.nodes[1].agent(during).call("pay", order("under way", holdBack), "outcome_uncertain")
	}
	r := w.stopAt(w.nodes[1], during, patience)
	same(t, "the status", r.Status, "stopped")
	same(t, "the payment that was under way", r.Items[0].State, "applied")
	w.paid("under way", 1)
}
