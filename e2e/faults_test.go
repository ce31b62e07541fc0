package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

var atOnce time.Time

// The tool may be repeated, and has tries left: only the cut forbids a resend.
func TestKilledThenRevoked(t *testing.T) {
	for _, c := range []struct {
		step                broker.Step
		tool                string
		effects             int
		status, disposition string
	}{
		{broker.Admit, "repeatable", 0, "stopped", "prevented"},
		{broker.Gather, "repeatable", 0, "stopped", "prevented"},
		{broker.Decide, "repeatable", 0, "stopped", "prevented"},
		{broker.Commit, "repeatable", 0, "unknown", "unknown"},
		{broker.Permit, "repeatable", 0, "unknown", "unknown"},
		{broker.Dispatch, "repeatable", 1, "unknown", "unknown"},
		{broker.Dispatch, "traceable", 1, "stopped", "completed_after_cut"},
		{broker.Settle, "repeatable", 1, "stopped", "completed_earlier"},
	} {
		t.Run(string(c.step)+", "+c.tool, func(t *testing.T) {
			w := newWorld(t, "")
			m, doomed := w.grant(), w.node(fault{Kill: c.step})
			// It may be dead before it can answer.
			_, _ = doomed.holder(m).Propose(t.Context(), client.Proposal{Tool: "bank/" + c.tool, Args: []byte(order("a", "")), Tries: 3})
			receive(t, doomed.ended)

			w.ok("mandate", "revoke", m.ID)
			w.drain(w.gateway(), time.Now().Add(time.Second)) // past the first retry
			w.stop(m.ID, "30s", c.status, c.disposition)
			w.paid("a", c.effects)
		})
	}
}

// On SQLite the database dies with its last process, so that is covered too.
func TestTheRevokerIsKilled(t *testing.T) {
	for name, c := range map[string]struct {
		fault
		cuts int
	}{
		"before its commit":              {fault{KillInside: 1}, 0},
		"before it cancels what waits":   {fault{KillInside: 2}, 1},
		"before it replies":              {fault{KillInside: 3}, 1},
		"as soon as it has acknowledged": {fault{}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			m, g := w.grant(), w.gateway()
			w.queue(g.holder(m), "pay", "a", "", time.Now().Add(time.Hour))
			g.kill()
			w.revoker(c.fault, m.ID).acknowledges(c.KillInside == 0)
			if cuts := w.entries(ledger.Cut); len(cuts) != c.cuts {
				t.Fatalf("the ledger has the cuts %+v, want %d", cuts, c.cuts)
			}
			if c.cuts == 0 {
				w.ok("mandate", "revoke", m.ID)
			}

			w.drain(w.node(fault{Clock: 2 * time.Hour}), atOnce)
			w.stop(m.ID, "30s", "stopped", "prevented")
			w.paid("a", 0)
			if cuts := w.entries(ledger.Cut); len(cuts) != 1 {
				t.Errorf("repeating it made the cuts %+v", cuts)
			}
		})
	}
}

func (w *world) pausedWithTheFilesLock() {
	t := w.t
	m, g := w.grant(), w.node(fault{PauseInside: 1})
	paying := g.agent(m).begin(t.Context(), "pay", order("a", ""))
	resume := g.pause()
	for _, command := range [][]string{{"mandate", "revoke", m.ID}, {"stop", m.ID}} {
		if out, status := w.run(command...); status != 2 || !strings.Contains(out, "resume or end that process") {
			t.Fatalf("%s: exit status %d: %s", command[0], status, out)
		}
	}

	resume()
	expect(t, paying, "") // rightly, since no cut was acknowledged
	w.stop(m.ID, "30s", "stopped", "completed_earlier")
}

func TestPausedAfterTheCommit(t *testing.T) {
	needPauses(t)
	for _, c := range []struct {
		step        broker.Step
		effects     int
		disposition string
	}{
		{broker.Commit, 0, "prevented"},           // its permit runs out
		{broker.Permit, 1, "completed_after_cut"}, // nothing can hold it back, so it is reported
	} {
		t.Run(string(c.step), func(t *testing.T) {
			w := newWorld(t, "")
			m, g := w.grant(), w.node(fault{Pause: c.step})
			paying := g.agent(m).begin(t.Context(), "pay", order("a", ""))
			resume := g.pause()
			w.stop(m.ID, store.SendWithin.String(), "incomplete", "pending")
			w.paid("a", 0)

			resume()
			receive(t, paying)
			w.stop(m.ID, "30s", "stopped", c.disposition)
			w.paid("a", c.effects)
		})
	}
}

// loseAnswer has the sink apply a payment and close a connection that has been
// used before, which is when net/http is tempted to send it again.
func (w *world) loseAnswer(a agent, ref string) reply {
	a.call("pay", order("before "+ref, ""), "")
	return receive(w.t, a.begin(w.t.Context(), "pay", order(ref, dropAnswer)))
}

func TestTheAnswerIsLost(t *testing.T) { newWorld(t, "").theAnswerIsLost() }

func (w *world) theAnswerIsLost() {
	m := w.grant()
	a := w.gateway().agent(m)
	lost := w.loseAnswer(a, "a")
	w.gateway().agent(m).call("pay", order("a", dropAnswer), "outcome_uncertain")
	w.stop(m.ID, "30s", "unknown", "completed_earlier", "unknown")

	w.ok("action", "resolve", lost.action, "--outcome", "applied", "--note", "it is on the statement")
	w.stop(m.ID, "30s", "stopped", "completed_earlier", "attested")
	w.paid("a", 1)
}

func TestTheRequestArrivesAfterNotFound(t *testing.T) {
	w := newWorld(t, "")
	w.timeOut("1s")
	w.theRequestArrivesAfterNotFound()
}

func (w *world) theRequestArrivesAfterNotFound() {
	t := w.t
	m, g := w.grant(), w.gateway()
	id := w.queue(g.holder(m), "traceable", "a", holdBack, atOnce).ID
	eventually(t, "a look-up has found nothing", func() bool { return w.sink.counts().NotFound > 0 })
	if a := w.account(m.ID, "1s"); a.Status == "stopped" {
		t.Fatalf("the sink can still accept it, but the report is %+v", a)
	}

	w.sink.release()
	eventually(t, "the late answer is recorded", func() bool { return len(w.entries(ledger.Late)) > 0 })
	if late := w.entries(ledger.Late)[0]; string(late.Action) != id || late.Outcome != action.Applied {
		t.Errorf("the late answer is %+v", late)
	}
	w.stop(m.ID, "30s", "stopped", "completed_after_cut")
	if w.paid("a", 1); w.sink.counts().Held != 1 {
		t.Error("it was sent again")
	}
}

// queueAndRevoke revokes before a queued payment is due, and lets its time come.
func (w *world) queueAndRevoke(g *process, admin *client.Operator) {
	m, due := w.grant(), time.Now().Add(2*time.Second)
	w.queue(g.holder(m), "pay", m.ID, "", due)
	must(admin.Revoke(w.t.Context(), m.ID, client.Remark{}))
	w.drain(g, due)
}

func TestQueuedWorkIsCheckedAgain(t *testing.T) {
	w := newWorld(t, "")
	g := w.gateway()
	w.queueAndRevoke(g, w.administrator()(g))
}

func TestOnlyAnIndependentSuccessorTakesOver(t *testing.T) {
	newWorld(t, "").onlyAnIndependentSuccessorTakesOver()
}

func (w *world) onlyAnIndependentSuccessorTakesOver() {
	t, ctx, g := w.t, w.t.Context(), w.gateway()
	admin, root := w.administrator()(w.gateway()), w.grant("--tools", "bank/pay")
	refused := func(what, words string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("%s: got %v, want %q", what, err, words)
		}
	}
	_, err := g.holder(root).Delegate(ctx, client.Terms{Name: "wider", Tools: []string{"bank/*"}})
	refused("a wider child", "bank/*", err)

	w.queue(g.holder(root), "pay", "a", "", time.Now().Add(time.Hour))
	child, doomed, heir := w.grant("--parent", root.ID, "--tools", "bank/pay"), w.grant(), w.grant()
	_, err = admin.Transfer(ctx, client.Transfer{Source: root.ID, Successor: child.ID})
	refused("a descendant", "independent", err)

	must(admin.Revoke(ctx, root.ID, client.Remark{}))
	offer := must(admin.Transfer(ctx, client.Transfer{Source: root.ID, Successor: doomed.ID}))
	_, err = g.holder(heir).Accept(ctx, offer.ID)
	refused("another's offer", "no such offer", err)
	must(admin.Revoke(ctx, doomed.ID, client.Remark{}))
	_, err = g.holder(doomed).Accept(ctx, offer.ID)
	refused("a revoked successor", "revoked", err)

	offer = must(admin.Transfer(ctx, client.Transfer{Source: root.ID, Successor: heir.ID}))
	must(g.holder(heir).Accept(ctx, offer.ID))
	moved := must(g.holder(heir).Accept(ctx, offer.ID)).Moved
	w.stop(root.ID, "30s", "stopped", "transferred")

	later := w.node(fault{Clock: 2 * time.Hour})
	if a := must(later.holder(heir).Follow(ctx, moved[offer.Actions[0]])); a.State != client.StateApplied {
		t.Fatalf("the successor's action is %+v", a)
	}
	w.drain(later, atOnce)
	w.paid("a", 1)
}
