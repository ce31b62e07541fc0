package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestWhatIsDueLongestComesFirst(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	late, early := order(w, m, `{}`, 1), order(w, m, `{"n":2}`, 1)
	late.Action, early.Action, late.NotBefore = "act_1", "act_2", w.now().Add(time.Minute)
	must(s.Enqueue(late))
	must(s.Enqueue(early))
	w.later(time.Hour)
	if due := must(s.Due(t.Context(), store.Share{All: true}, 10)); len(due) != 2 || due[0].ID != early.Action {
		t.Errorf("got %+v", due)
	}
}

func TestOnlyOneWorkerGetsAQueuedActionAndOnlyWhenItIsDue(t *testing.T) {
	w := newWorld(t)
	a, b := w.open(), w.open()
	o := order(w, w.grant(a, ""), `{}`, 1)
	o.NotBefore = w.now().Add(time.Hour)
	id := must(a.Enqueue(o)).Action
	if len(must(b.Due(t.Context(), store.Share{All: true}, 10))) != 0 || w.try(b, id).Permit != nil {
		t.Fatal("it ran early")
	}
	w.later(time.Hour)
	if len(must(b.Due(t.Context(), store.Share{All: true}, 10))) != 1 || len(must(b.Due(t.Context(), store.Share{}, 10))) != 0 {
		t.Fatal("it is not due, or due to a process that makes no attempts")
	}
	if w.try(b, id).Permit == nil || w.try(a, id).Permit != nil || w.try(b, id).Permit != nil {
		t.Fatal("not just the first worker got a permit")
	}
}

func TestAQueuedActionIsNotRunAfterItsDeadline(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	id := w.enqueue(s, w.grant(s, ""), `{}`, 1)
	w.later(24 * time.Hour)
	if w.try(s, id).Permit != nil {
		t.Fatal("it ran")
	}
	w.want(s, id, action.Expired)
}

func TestAnIdempotencyKeyIsBoundToItsCall(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	under := func(m *mandate.Mandate, args string) (store.Ruling, error) {
		o := order(w, m, args, 1)
		o.Key = "invoice-7"
		return s.Enqueue(o)
	}
	first := must(under(m, `{"n":1}`)).Action
	w.ok(s.Settle(w.try(s, first).Permit, applied, nil))
	if again := must(under(m, `{"n":1.0}`)).Action; again != first {
		t.Errorf("the same order became %s and %s", first, again)
	}
	if _, err := under(m, `{"n":2}`); !errors.Is(err, store.ErrKeyReused) {
		t.Errorf("another call under the same key: %v", err)
	}
	if must(under(w.grant(s, ""), `{"n":1}`)).Action == first {
		t.Error("another mandate was given this one's action")
	}
}

func TestWhatIsRetried(t *testing.T) {
	busy := action.Answer{Outcome: action.Rejected, Transient: true}
	for name, c := range map[string]struct {
		idempotent bool
		answers    []action.Answer // of the attempts that there must be, out of three tries
		end        action.State
	}{
		"not sent":                  {false, []action.Answer{notSent, notSent, notSent}, action.State(action.NotSent)},
		"busy, then done":           {false, []action.Answer{busy, applied}, action.Done},
		"rejected":                  {true, []action.Answer{rejected}, action.State(action.Rejected)},
		"uncertain":                 {false, []action.Answer{uncertain}, action.Unresolved},
		"uncertain, and idempotent": {true, []action.Answer{uncertain, uncertain, applied}, action.Done},
		"a no proves nothing":       {true, []action.Answer{uncertain, rejected}, action.Unresolved},
		"nor does not sending":      {true, []action.Answer{uncertain, notSent, notSent}, action.Unresolved},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.open()
			id := w.enqueue(s, w.grant(s, ""), `{}`, 3)
			declare := func(p *store.Proposal) { p.Idempotent = c.idempotent }
			for i, answer := range c.answers {
				permit := w.try(s, id, declare).Permit
				if permit == nil || permit.Key != string(id) {
					t.Fatalf("attempt %d has the permit %+v", i+1, permit)
				}
				w.ok(s.Settle(permit, answer, nil))
				if w.try(s, id, declare).Permit != nil {
					t.Fatal("it was retried without a pause")
				}
				w.later(time.Minute)
			}
			if w.try(s, id, declare).Permit != nil {
				t.Fatal("it got one attempt more")
			}
			w.want(s, id, c.end)
		})
	}
}

func TestNoRetryFollowsTheCut(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	waiting, inFlight, untried := w.enqueue(s, m, `{"n":1}`, 5), w.enqueue(s, m, `{"n":2}`, 5), w.enqueue(s, m, `{"n":3}`, 5)
	w.ok(s.Settle(w.try(s, waiting, asIdempotent).Permit, uncertain, nil))
	permit := w.try(s, inFlight, asIdempotent).Permit

	if r := must(s.Revoke(t.Context(), m.ID, "test", "")); len(r.Cancelled) != 1 || len(r.Open) != 2 {
		t.Errorf("Revoke = %+v", r)
	}
	w.ok(s.Settle(permit, uncertain, nil))
	w.want(s, waiting, action.Unresolved)
	w.want(s, inFlight, action.Unresolved)
	w.want(s, untried, action.Cancelled)
	if ruling := must(s.Enqueue(order(w, m, `{}`, 1))); ruling.Code != action.MandateRevoked {
		t.Errorf("an order after the cut got %+v", ruling)
	}
}

// The revoker may die between the cut and the marking of what waits.
func TestTheCutAloneStopsQueuedWork(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	child := w.grant(s, m.ID)
	tried, swept := w.enqueue(s, child, `{"n":1}`, 5), w.enqueue(s, child, `{"n":2}`, 5)
	held := must(s.Commit(propose(child, action.Review, `{}`))).Action
	w.exec(`CREATE TRIGGER die BEFORE UPDATE ON actions BEGIN SELECT raise(FAIL, 'killed'); END`)
	if _, err := s.Revoke(t.Context(), m.ID, "test", ""); err == nil || !strings.Contains(err.Error(), "the cut is ledger entry") {
		t.Fatalf("Revoke: %v", err)
	}
	w.exec(`DROP TRIGGER die`)

	if ruling := w.try(s, tried); ruling.Code != action.MandateRevoked || s.Approve(held, "test", "", 0) == nil {
		t.Fatalf("the work went on: %+v", ruling)
	}
	w.ok(s.Sweep(t.Context()))
	for _, id := range []action.ID{tried, swept, held} {
		w.want(s, id, action.Cancelled)
	}
}

func TestEachAttemptOfAQueuedActionNeedsItsOwnApproval(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	id := w.enqueue(s, m, `{}`, 2)
	review := func(p *store.Proposal) { p.Grounds.Verdict = action.Review }
	w.try(s, id, review)
	w.ok(s.Approve(id, "test", "", 0))
	if direct := must(s.Commit(propose(m, action.Review, `{}`))); direct.Permit != nil || direct.Action == id {
		t.Fatal("a direct call took the queued action's approval")
	}
	w.ok(s.Settle(w.try(s, id, review).Permit, notSent, nil))
	w.later(time.Minute)
	w.try(s, id, review)
	w.want(s, id, action.Pending)
	w.ok(s.Reject(id, "test", ""))
	if w.try(s, id).Permit != nil {
		t.Fatal("it ran after its rejection")
	}
}

func TestAFreezeHoldsWorkUntilEveryThaw(t *testing.T) {
	w := newWorld(t)
	s, operator := w.open(), w.open()
	root := w.grant(s, "")
	child, other := w.grant(s, root.ID), w.grant(s, "")
	id := w.enqueue(s, child, `{}`, 1)

	must(operator.Freeze(store.Scope{Mandate: root.ID}, true, "test", ""))
	must(operator.Freeze(store.Scope{Server: "docs"}, true, "test", ""))
	if must(pay(s, other, `{}`)).Permit == nil {
		t.Fatal("a freeze reached beyond its scope")
	}
	scopes := []store.Scope{{Mandate: root.ID}, {Server: "bank"}, {}}
	for i, scope := range scopes {
		if must(pay(s, child, `{}`)).Code != action.Frozen || w.try(s, id).Code != action.Frozen ||
			must(s.Enqueue(order(w, child, `{}`, 1))).Code != action.Frozen {
			t.Fatalf("work went on while %+v was frozen", scope)
		}
		if len(must(s.Due(t.Context(), store.Share{All: true}, 10))) != 0 {
			t.Fatal("frozen work stays due")
		}
		if i+1 < len(scopes) {
			must(operator.Freeze(scopes[i+1], true, "test", ""))
		}
		must(operator.Freeze(scope, false, "test", ""))
	}
	if w.try(s, id).Permit == nil {
		t.Fatal("the freezes cost the action its one try")
	}
	must(s.Verify(t.Context(), nil))
}

func TestTransfer(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	source, successor, stranger := w.grant(s, ""), w.grant(s, ""), w.grant(s, "")
	child := w.grant(s, source.ID)
	narrow, _, err := s.Grant(mandate.Terms{Name: "narrow", Tools: must(tool.ParseGlobs("docs/*"))}, "test")
	w.ok(err)
	work, doubtful := w.enqueue(s, child, `{"n":1}`, 3), w.enqueue(s, child, `{"n":2}`, 3)
	w.ok(s.Settle(w.try(s, doubtful, asIdempotent).Permit, uncertain, nil))
	offer := func(to mandate.ID, only ...action.ID) (store.Offer, error) {
		return s.Offer(t.Context(), source.ID, to, only, "test", "")
	}

	for _, to := range []mandate.ID{source.ID, child.ID, narrow.ID, "man_none"} {
		if _, err := offer(to); err == nil {
			t.Errorf("it was offered to %s", to)
		}
	}
	if _, err := offer(successor.ID, doubtful); err == nil {
		t.Error("an action in doubt was offered")
	}
	doomed := w.grant(s, "")
	lapsed := must(offer(doomed.ID))
	must(s.Revoke(t.Context(), doomed.ID, "test", ""))
	if _, err := s.Accept(t.Context(), lapsed.ID, doomed.ID); !errors.Is(err, mandate.ErrRevoked) {
		t.Errorf("a revoked successor accepting: %v", err)
	}

	must(s.Revoke(t.Context(), source.ID, "test", ""))
	first, second := must(offer(successor.ID)), must(offer(stranger.ID))
	w.want(s, work, action.Cancelled) // an offer moves nothing
	if _, err := s.Accept(t.Context(), first.ID, stranger.ID); !errors.Is(err, store.ErrNoOffer) {
		t.Errorf("another mandate accepting: %v", err)
	}
	moved := must(s.Accept(t.Context(), first.ID, successor.ID)).Moved
	if again := must(s.Accept(t.Context(), first.ID, successor.ID)).Moved; len(moved) != 1 || again[work] != moved[work] {
		t.Fatalf("accepting twice moved %v and %v", moved, again)
	}
	if also := must(s.Accept(t.Context(), second.ID, stranger.ID)).Moved; len(also) != 0 {
		t.Fatalf("a second successor got %v as well", also)
	}
	w.want(s, work, action.Transferred)
	if permit := w.try(s, moved[work]).Permit; permit == nil || permit.Key != string(work) || w.try(s, work).Permit != nil {
		t.Fatalf("the successor's permit is %+v", permit)
	}
}
