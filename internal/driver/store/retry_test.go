package store_test

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// awaitingRetry queues an idempotent call whose first attempt is uncertain.
func awaitingRetry(t *testing.T) (*world, *store.Store, *mandate.Mandate, *store.Permit) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	permit := w.try(s, w.enqueue(s, m, `{}`, 9), asIdempotent).Permit
	w.ok(s.Settle(permit, uncertain, nil))
	w.later(time.Minute)
	return w, s, m, permit
}

func TestALateAcceptancePermitsNoRetry(t *testing.T) {
	w, s, m, permit := inDoubt(t, func(p *store.Proposal) { p.Probed = true })
	w.ok(s.Late(permit, action.Answer{Outcome: action.Accepted}))
	w.want(s, permit.Action, action.Unfinished)
	if ruling := must(pay(s, m, `{}`)); ruling.Code != action.OutcomeUncertain {
		t.Fatalf("while it is only accepted, the retry got %+v", ruling)
	}
	w.later(time.Minute)
	w.ok(s.Reconcile(must(s.Ask(permit.Action, "bank/status", []byte(`{}`))), action.Applied, nil))
	if ruling := must(pay(s, m, `{}`)); ruling.Code != action.OutcomeUncertain {
		t.Fatalf("once it is applied, the retry got %+v", ruling)
	}
}

func TestNotFoundSettlesNothingWhileTheRequestIsOpen(t *testing.T) {
	w, s, _, permit := inDoubt(t, func(p *store.Proposal) { p.Probed = true })
	for _, want := range []action.State{action.Unresolved, action.State(action.Rejected)} {
		w.later(time.Minute)
		w.ok(s.Reconcile(must(s.Ask(permit.Action, "bank/status", []byte(`{}`))), action.Rejected, nil))
		w.want(s, permit.Action, want)
		w.ok(s.Late(permit, action.Answer{Outcome: action.Uncertain}))
	}
}

func TestNoRetryOnceTheToolIsNotIdempotent(t *testing.T) {
	w, s, _, first := awaitingRetry(t)
	if w.try(s, first.Action).Permit != nil {
		t.Fatal("it was sent again")
	}
	w.want(s, first.Action, action.Unresolved)
}

func TestAPersonCanResolveWhatAwaitsARetry(t *testing.T) {
	w, s, _, first := awaitingRetry(t)
	w.ok(s.Resolve(first.Action, action.Applied, "test", "it is on the statement"))
	w.want(s, first.Action, action.Done)
}

func TestADirectRetryOfQueuedWorkKeepsItsKey(t *testing.T) {
	w, s, m, first := awaitingRetry(t)
	for _, when := range []string{"waits", "is tried again"} {
		p := propose(m, action.Allow, `{}`)
		p.Idempotent = true
		retry := must(s.Commit(p)).Permit
		if w.ok(s.Settle(retry, notSent, nil)); retry.Key != first.Key {
			t.Errorf("while the first %s, the retry has the key %s and not %s", when, retry.Key, first.Key)
		}
		w.try(s, first.Action, asIdempotent)
	}
}

func TestALateSuccessKeepsItsResult(t *testing.T) {
	w, s, _, first := awaitingRetry(t)
	second := w.try(s, first.Action, asIdempotent).Permit
	w.ok(s.Late(first, applied))
	w.ok(s.Settle(second, rejected, nil))
	w.want(s, first.Action, action.Done)
	if answer := must(s.Answer(t.Context(), first.Action)); string(answer.Result) != string(applied.Result) {
		t.Errorf("its answer is %+v", answer)
	}
}

func TestAnUncertainPaymentKeepsSpending(t *testing.T) {
	subjects := []fact.Subject{{Fact: "risk", Key: `"acme"`}}
	w, s, m, permit := inDoubt(t, func(p *store.Proposal) { p.Spends = subjects })
	spent := func() bool {
		lookUp := must(s.Commit(propose(m, action.Allow, `{"look":1}`))).Permit
		w.ok(s.Settle(lookUp, applied, []fact.Observation{{Subject: subjects[0], Values: []byte(`{}`)}}))
		return must(s.Observations(t.Context(), m, action.Fingerprint{}, subjects))[0].Spent
	}
	if !spent() {
		t.Error("a look-up counts while the payment may yet land")
	}
	if w.ok(s.Late(permit, applied)); spent() {
		t.Error("a look-up after the payment does not count")
	}
}

func TestATransferRepeatsNoEffect(t *testing.T) {
	w, s, source, _ := inDoubt(t)
	successor := w.grant(s, "")
	keyed := func(m *mandate.Mandate) {
		o := order(w, m, `{"refund":17}`, 1)
		o.Key = "refund-17"
		must(s.Enqueue(o))
	}
	w.enqueue(s, source, `{}`, 5) // the retry of the call in doubt
	keyed(source)
	keyed(successor)
	fresh := w.enqueue(s, source, `{"new":1}`, 1)
	must(s.Revoke(t.Context(), source.ID, "test", ""))
	offer := must(s.Offer(t.Context(), source.ID, successor.ID, nil, "test", ""))
	if moved := must(s.Accept(t.Context(), offer.ID, successor.ID)).Moved; len(moved) != 1 || moved[fresh] == "" {
		t.Errorf("want only %s to move, got %v", fresh, moved)
	}
}

func TestWhatIsRejectedInAFreezeIsNotDueAtTheThaw(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	id := w.enqueue(s, w.grant(s, ""), `{}`, 1)
	w.try(s, id, func(p *store.Proposal) { p.Grounds.Verdict = action.Review })
	must(s.Freeze(store.Scope{}, true, "test", ""))
	w.ok(s.Approve(id, "test", "", 0))
	w.try(s, id)
	w.ok(s.Reject(id, "test", ""))
	must(s.Freeze(store.Scope{}, false, "test", ""))
	if due := must(s.Due(t.Context(), store.Share{All: true}, 10)); len(due) > 0 {
		t.Errorf("%+v is due, and no worker can end that", due)
	}
}

func TestADeadlineIn1970HasPassed(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	o := order(w, w.grant(s, ""), `{}`, 1)
	o.Deadline = time.Unix(0, 0)
	if w.try(s, must(s.Enqueue(o)).Action).Permit != nil {
		t.Error("it ran")
	}
}

// A write is made again if the answer to its commit is lost.
func TestALateAnswerThatIsRecordedAgainEndsNoOtherDoubt(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	id := w.enqueue(s, w.grant(s, ""), `{}`, 2)
	first := w.try(s, id, asIdempotent).Permit
	w.ok(s.Settle(first, uncertain, nil))
	w.later(time.Minute)
	second := w.try(s, id, asIdempotent).Permit
	w.ok(s.Settle(second, uncertain, nil))
	w.ok(s.Late(first, rejected))
	w.ok(s.Late(first, rejected))
	w.want(s, id, action.Unresolved)
	w.ok(s.Late(second, rejected))
	w.want(s, id, action.State(action.Rejected))
}

func TestNoRoundFollowsAPersonsLastWord(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	permit := must(s.Commit(propose(w.grant(s, ""), action.Allow, `{}`))).Permit
	w.ok(s.Settle(permit, uncertain, nil)) // as a takeover does
	w.ok(s.Resolve(permit.Action, action.Rejected, "test", "the bank has no such payment"))
	if next, code, err := s.Continue(permit, []byte(`{}`)); next != nil || code != action.OutcomeUncertain {
		t.Errorf("the identical call is free by now, and the round got %+v, %q, %v", next, code, err)
	}
}
