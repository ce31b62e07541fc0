package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (w *world) ask(s *store.Store, m *mandate.Mandate, n int, want action.Code) action.ID {
	w.Helper()
	r := must(s.Commit(propose(m, action.Review, fmt.Sprintf(`{"n":%d}`, n))))
	if r.Code != want || r.Wait != (want == "") || r.Permit != nil {
		w.Fatalf("request %d: %+v, want the code %q", n, r, want)
	}
	return r.Action
}

func TestAReviewQuotaBindsTheWholeSubtree(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	root, _, err := s.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*")), Budgets: []mandate.Budget{{Reviews: true, Limit: "2", Seconds: 60}}}, "test")
	w.ok(err)
	first := w.ask(s, &root, 1, "")
	w.ok(s.Cancel(w.ask(s, w.grant(s, root.ID), 2, ""), "test"))
	w.ask(w.open(), w.grant(s, root.ID), 3, action.ReviewQuota)
	queued := w.enqueue(s, &root, `{}`, 1)
	w.try(s, queued, func(p *store.Proposal) { p.Grounds.Verdict = action.Review })
	w.want(s, queued, action.Refused)

	// What asks nobody anew goes on.
	w.ask(s, &root, 1, "")
	w.ok(s.Approve(first, "test", "", 0))
	if must(s.Commit(propose(&root, action.Review, `{"n":1}`))).Permit == nil || must(pay(s, &root, `{}`)).Permit == nil {
		t.Error("the quota held back an approved or an allowed call")
	}
	if used := must(s.Used(t.Context(), &root)); used[0] != "2" {
		t.Errorf("%s of the quota is used, want 2", used[0])
	}
	w.later(time.Minute)
	w.ask(s, &root, 3, "")
}

func TestATreeHasAReviewQuotaByDefault(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	root := w.grant(s, "")
	child := w.grant(s, root.ID)
	for n := range 100 {
		w.ask(s, child, n, "")
	}
	w.ask(s, root, 100, action.ReviewQuota)
	w.ask(s, w.grant(s, ""), 100, "")
}

func TestAFetchThatIsNoLongerWantedIsNotMade(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	p := propose(m, action.Allow, `{}`)
	p.Serves = &store.Fetch{For: propose(m, action.Deny, `{"n":1}`), Wanted: func([]fact.Observation, time.Time) bool { return false }}
	if r := must(s.Commit(p)); r.Permit != nil {
		t.Error("it got a permit")
	}
}
