package store_test

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const refusedByFence = action.State(action.Rejected)

func asFenced(p *store.Proposal) { p.Fenced, p.Probed = true, true }

func lookUp(s *store.Store, id action.ID) *store.Permit {
	return must(s.Ask(id, "bank/status", []byte(`{}`)))
}

// stoppedClock keeps the clock still, so that only the test moves it.
func stoppedClock(t *testing.T) (w *world, s *store.Store, m *mandate.Mandate) {
	w = newWorld(t)
	w.still = time.Now().Truncate(time.Second)
	s = w.open()
	return w, s, w.grant(s, "")
}

func TestNotFoundIsFinalOnlyIfAskedPastTheFence(t *testing.T) {
	w, s, m := stoppedClock(t)
	permit := w.try(s, w.enqueue(s, m, `{}`, 1), asFenced).Permit
	w.ok(s.Settle(permit, action.Answer{Outcome: action.Uncertain}, nil)) // even with no sender left
	closes := time.Unix(permit.Claims.SendBy, 0).Add(mandate.ClockMargin)

	w.later(closes.Sub(w.now()) - time.Millisecond)
	early := lookUp(s, permit.Action)
	w.later(time.Millisecond)
	w.ok(s.Reconcile(early, action.Rejected, nil))
	w.want(s, permit.Action, action.Unresolved)

	last := lookUp(s, permit.Action)
	if last.Claims.NotBefore != closes.Unix() || last.Claims.Mandates != nil {
		t.Fatalf("the server could answer %+v before its own clock shows %d", last.Claims, closes.Unix())
	}
	w.ok(s.Reconcile(last, action.Rejected, nil))
	w.want(s, permit.Action, refusedByFence)
}

func TestAFurtherRoundMovesTheFence(t *testing.T) {
	w, s, m := stoppedClock(t)
	permit := w.try(s, w.enqueue(s, m, `{}`, 1), asFenced).Permit
	w.ok(s.Settle(permit, uncertain, nil))
	w.later(time.Minute)
	stale := lookUp(s, permit.Action)
	if next, _, err := s.Continue(permit, []byte(`{}`)); err != nil || next.Claims.Attempt == permit.Claims.Attempt {
		t.Fatalf("got %+v, %v", next, err)
	}
	w.ok(s.Reconcile(stale, action.Rejected, nil))
	w.want(s, permit.Action, action.Unresolved)

	w.later(time.Minute)
	w.ok(s.Reconcile(lookUp(s, permit.Action), action.Rejected, nil))
	w.want(s, permit.Action, refusedByFence)
	if next, _, _ := s.Continue(permit, []byte(`{}`)); next != nil {
		t.Error("a round was permitted after the last word")
	}
}

func TestAnAttemptWithoutAFenceIsNotCoveredByALaterOne(t *testing.T) {
	w, s, m := stoppedClock(t)
	id := w.enqueue(s, m, `{}`, 2)
	w.ok(s.Settle(w.try(s, id, asIdempotent).Permit, uncertain, nil))
	w.later(time.Minute)
	w.ok(s.Settle(w.try(s, id, asIdempotent, asFenced).Permit, uncertain, nil))
	w.later(time.Hour)
	w.ok(s.Reconcile(lookUp(s, id), action.Rejected, nil))
	w.want(s, id, action.Unresolved)
}

func TestAStopAsksPastALiveSenderAndABrokenFenceShows(t *testing.T) {
	w, s, root := stoppedClock(t)
	m := w.grant(s, root.ID)
	permit := w.try(s, w.enqueue(s, m, `{}`, 1), asFenced).Permit
	w.try(s, w.enqueue(s, m, `{"plain":true}`, 1), func(p *store.Proposal) { p.Probed = true })
	if got := permit.Claims.Mandates; len(got) != 2 || got[1] != string(root.ID) {
		t.Fatalf("the permit's chain is %v", got)
	}
	must(s.Revoke(t.Context(), root.ID, "test", ""))
	must(s.Incident(store.StopRequest{Mandate: root.ID}))
	w.later(time.Minute)
	if due := must(s.Due(t.Context(), store.Share{}, 9)); len(due) != 1 || due[0].ID != permit.Action {
		t.Fatalf("due: %+v", due)
	}
	w.ok(s.Reconcile(lookUp(s, permit.Action), action.Rejected, nil))
	w.want(s, permit.Action, refusedByFence)

	w.ok(s.Late(permit, applied))
	if history := must(s.History(t.Context(), permit.Action)); !history[len(history)-1].Conflict {
		t.Errorf("no conflict in %+v", history)
	}
}
