package store_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func budgeted(t *testing.T, budgets ...mandate.Budget) (*world, *store.Store, *mandate.Mandate) {
	w := newWorld(t)
	s := w.open()
	m, _, err := s.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*")), Budgets: budgets}, "test")
	w.ok(err)
	return w, s, &m
}

func (w *world) wantUsed(s *store.Store, m *mandate.Mandate, want ...string) {
	w.Helper()
	if got := must(s.Used(w.Context(), m)); !slices.Equal(got, want) {
		w.Fatalf("the budgets have used %q, want %q", got, want)
	}
}

func TestParallelDescendantsCannotOverspend(t *testing.T) {
	w, s, root := budgeted(t, mandate.Budget{Sum: "amount", Limit: "3"})
	gateways := []*store.Store{s, w.open(), w.open()}
	var paid atomic.Int64
	var agents sync.WaitGroup
	for i := range 12 {
		child := w.grant(s, w.grant(s, root.ID).ID)
		agents.Go(func() {
			for range 5 {
				if must(pay(gateways[i%3], child, `{"amount":0.1}`)).Permit != nil {
					paid.Add(1)
				}
			}
		})
	}
	agents.Wait()
	if paid.Load() != 30 { // in doubles, the thirtieth would not fit
		t.Errorf("%d payments of 0.1 went through a budget of 3", paid.Load())
	}
	w.wantUsed(s, root, "3")
}

func TestASummedArgumentMustBeANumberThatIsNotNegative(t *testing.T) {
	w, s, m := budgeted(t, mandate.Budget{Sum: "order.total", Limit: "100"}, mandate.Budget{Limit: "0", Tools: must(tool.ParseGlobs("docs/*"))})
	for _, total := range []string{`"total":-1`, `"total":-1e-300`, `"total":"5"`, `"total":null`, `"total":[1]`, `"Total":5`, ``} {
		if ruling := must(pay(s, m, `{"order":{`+total+`}}`)); ruling.Code != action.InvalidArguments {
			t.Errorf("%s got %+v", total, ruling)
		}
	}
	if ruling := must(s.Commit(propose(m, action.Review, `{"order":{"total":100.0000000000000001}}`))); ruling.Code != action.BudgetExhausted {
		t.Errorf("a call past the budget got %+v", ruling)
	}
	must(pay(s, m, `{"order":{"total":1e2}}`))
	w.wantUsed(s, m, "100", "0")
}

func TestARateSlides(t *testing.T) {
	w, s, m := budgeted(t, mandate.Budget{Limit: "2", Seconds: 3600})
	for i, want := range []bool{true, true, false, true, true, false} { // at 0, 25, 50, 75, 100 and 125 minutes
		if got := must(pay(s, m, fmt.Sprintf(`{"n":%d}`, i))).Permit != nil; got != want {
			t.Fatalf("call %d went through: %v", i, got)
		}
		w.later(25 * time.Minute)
	}
	w.wantUsed(s, m, "1")
}

func TestWhatAnAttemptCosts(t *testing.T) {
	w, s, m := budgeted(t, mandate.Budget{Limit: "9"}, mandate.Budget{Sum: "amount", Limit: "40", Seconds: 86400})
	id := w.enqueue(s, m, `{"amount":40}`, 3)
	for _, step := range []struct {
		answer     action.Answer
		calls, sum string
	}{{notSent, "0", "0"}, {uncertain, "1", "40"}, {applied, "2", "40"}} {
		w.ok(s.Settle(w.try(s, id, asIdempotent).Permit, step.answer, nil))
		w.wantUsed(s, m, step.calls, step.sum)
		w.later(time.Minute)
	}
}

func TestARetryCountsInItsOwnWindow(t *testing.T) {
	w, s, m := budgeted(t, mandate.Budget{Sum: "amount", Limit: "100", Seconds: 3600})
	first, second := w.enqueue(s, m, `{"amount":100,"n":1}`, 9), w.enqueue(s, m, `{"amount":100,"n":2}`, 9)
	for _, id := range []action.ID{first, second} {
		w.later(time.Hour)
		w.ok(s.Settle(w.try(s, id).Permit, action.Answer{Outcome: action.Rejected, Transient: true}, nil))
	}
	w.later(50 * time.Minute)
	w.ok(s.Settle(w.try(s, second).Permit, applied, nil))
	w.later(50 * time.Minute)
	if ruling := w.try(s, first); ruling.Code != action.BudgetExhausted {
		t.Fatalf("a second payment within the hour got %+v", ruling)
	}
	w.later(10 * time.Minute)
	w.ok(s.Settle(w.try(s, first).Permit, applied, nil))
	w.wantUsed(s, m, "100")
}
