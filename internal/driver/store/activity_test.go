package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/activity"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// searchAll follows a search to its last page.
func (w *world) searchAll(s *store.Store, search store.Search) (ids []action.ID) {
	for {
		found := must(s.Search(w.Context(), search))
		for _, a := range found.Actions {
			ids = append(ids, a.Action)
		}
		if search.Before = found.Next; found.Next == 0 {
			return ids
		}
	}
}

func (w *world) counted(s *store.Store, period string) map[activity.Class]int64 {
	tallies, behind, err := s.Tallies(w.Context(), activity.Periods[period], w.now())
	if w.ok(err); behind != 0 {
		w.Fatalf("the index lacks %d entries", behind)
	}
	byClass := map[activity.Class]int64{}
	for _, t := range tallies {
		byClass[t.Class] += t.Actions
	}
	return byClass
}

func under(rule string, category action.Category, p *store.Proposal) *store.Proposal {
	if p.Grounds.Rule, p.Grounds.Category = rule, category; p.Grounds.Verdict == action.Deny {
		p.Code = action.Denied
	}
	return p
}

func TestAnActionIsCountedOnceAsItNowStands(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	expect := func(step string, class activity.Class, state action.State) {
		t.Helper()
		for period := range activity.Periods {
			if got := w.counted(s, period); len(got) != 1 || got[class] != 1 {
				t.Fatalf("%s, the %s has %+v, want one %+v", step, period, got, class)
			}
		}
		for _, other := range []action.State{action.Queued, action.Pending, action.Approved, action.Done} {
			if got := w.searchAll(s, store.Search{Filter: activity.Filter{State: string(other)}, Limit: 9}); (len(got) == 1) != (other == state) {
				t.Fatalf("%s, those that are %s are %v", step, other, got)
			}
		}
	}
	held := func(p *store.Proposal) { p.Grounds.Verdict = action.Review; under("limit", action.Joint, p) }
	class := activity.Class{Handling: activity.Reviewed, Verdict: "review", Rule: "limit", Category: action.Joint, Answer: activity.Waiting}

	id := w.enqueue(s, m, `{"iban":"DE02"}`, 2)
	expect("queued", activity.Class{}, action.Queued)
	w.try(s, id, held)
	expect("held", class, action.Pending)
	w.later(5 * time.Minute)
	w.ok(s.Approve(id, "ada", "", 0))
	class.Answer, class.Wait = activity.Approved, 2
	expect("approved", class, action.Approved)
	w.ok(s.Settle(w.try(s, id, held).Permit, notSent, nil))
	expect("not sent", class, action.Queued)
	w.later(time.Minute)
	w.ok(s.Settle(w.try(s, id).Permit, applied, nil)) // allowed this time, but it did need a person
	expect("applied", class, action.Done)
	must(s.EraseAction(t.Context(), id, "ada"))
	expect("erased", class, action.Done)

	tallies, _, err := s.Tallies(t.Context(), activity.Periods["day"], w.now())
	if w.ok(err); tallies[0].Waited < 300_000 || tallies[0].Waited > 590_000 {
		t.Errorf("it waited %d ms", tallies[0].Waited)
	}
	w.later(2 * time.Hour)
	if hour, day := w.counted(s, "hour"), w.counted(s, "day"); len(hour) != 0 || len(day) != 1 {
		t.Errorf("two hours later, the hour has %v and the day %v", hour, day)
	}
}

// made is an action as the test that made it knows it.
type made struct {
	id      action.ID
	mandate *mandate.Mandate
	filter  activity.Filter
	class   activity.Class
}

func (w *world) makeAction(s *store.Store, m *mandate.Mandate, r *rand.Rand) made {
	verdict, rule := action.Verdict(r.IntN(3)), fmt.Sprint("rule-", r.IntN(3))
	p := under(rule, action.Drift, propose(m, verdict, fmt.Sprintf(`{"n":"%d"}`, r.Uint64())))
	p.Tool, p.Review = []tool.Name{"bank/pay", "bank/look", "mail/send"}[r.IntN(3)], 24*time.Hour
	ruling := must(s.Commit(p))
	a := made{ruling.Action, m, activity.Filter{Server: p.Tool.Server(), Tool: string(p.Tool), Verdict: verdict.String(), Rule: rule},
		activity.Class{Verdict: verdict.String(), Rule: rule, Category: action.Drift}}
	switch verdict {
	case action.Allow:
		w.ok(s.Settle(ruling.Permit, applied, nil))
		a.filter.State, a.class = "applied", activity.Class{Handling: activity.Unattended}
	case action.Review:
		a.filter.State, a.class.Handling, a.class.Answer = "pending", activity.Reviewed, activity.Waiting
	case action.Deny:
		a.filter.State, a.class.Handling, a.class.Code = "refused", activity.Refused, action.Denied
	}
	return a
}

func TestActivityIsExactWhileTwoProcessesFold(t *testing.T) {
	w := newWorld(t)
	s, other := w.open(), w.open()
	root, _, err := s.Grant(mandate.Terms{Name: "root", Tools: must(tool.ParseGlobs("*")), Budgets: []mandate.Budget{{Reviews: true, Limit: "99999"}}}, "test")
	w.ok(err)
	child := w.grant(s, root.ID)
	mandates := []*mandate.Mandate{&root, child, w.grant(s, child.ID)}

	const workers, each = 64, 56 // past the end of a block
	all := make([]made, workers*each)
	inParallel := func(do func(i int)) {
		var working, folding sync.WaitGroup
		done := make(chan struct{})
		for _, s := range []*store.Store{s, other} {
			folding.Go(func() {
				for {
					select {
					case <-done:
						return
					case <-time.After(20 * time.Millisecond):
						must(s.Search(t.Context(), store.Search{Limit: 1}))
					}
				}
			})
		}
		for worker := range workers {
			working.Go(func() {
				for i := range each {
					do(worker*each + i)
				}
			})
		}
		working.Wait()
		close(done)
		folding.Wait()
	}
	inParallel(func(i int) { all[i] = w.makeAction(s, mandates[i%3], rand.New(rand.NewPCG(1, uint64(i)))) })
	w.later(2 * time.Hour)
	inParallel(func(i int) {
		if a := &all[i]; a.filter.State == "pending" && i%2 == 0 {
			w.ok(s.Reject(a.id, "ada", ""))
			a.filter.State, a.class.Answer, a.class.Wait = "declined", activity.Rejected, 4
		}
	})
	want, first := map[activity.Class]int64{}, map[action.ID]int64{}
	for _, a := range all {
		want[a.class]++
	}
	for _, e := range slices.Backward(must(s.Entries(t.Context(), 0, 1<<20))) {
		first[e.Action] = e.Index
	}
	slices.SortFunc(all, func(a, b made) int { return cmp.Compare(first[b.id], first[a.id]) })

	for _, when := range []string{"as folded", "made afresh"} {
		if got := w.counted(other, "day"); !maps.Equal(got, want) {
			t.Errorf("%s, the counts are\n%v, want\n%v", when, got, want)
		}
		for _, f := range []activity.Filter{
			{State: "declined", Rule: "rule-1"}, {State: "pending", Server: "mail"}, {Mandate: child.ID, Tool: "bank/pay", Verdict: "deny"},
			{Verdict: "deny", State: "applied"}, {Rule: "none"},
		} {
			var ids []action.ID
			for _, a := range all {
				has := []string{"", a.filter.Server, a.filter.Tool, a.filter.Verdict, a.filter.Rule, a.filter.State}
				lacks := slices.ContainsFunc([]string{f.Server, f.Tool, f.Verdict, f.Rule, f.State}, func(v string) bool { return !slices.Contains(has, v) })
				if !lacks && (f.Mandate == "" || a.mandate != &root) {
					ids = append(ids, a.id)
				}
			}
			if got := w.searchAll(s, store.Search{Filter: f, Limit: 37}); !slices.Equal(got, ids) {
				t.Errorf("%s, %+v finds %d actions, want %d in order", when, f, len(got), len(ids))
			}
		}
		w.exec(`DELETE FROM activity_cursor`)
	}
}

func TestASearchKeepsToItsTimes(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	var ids []action.ID
	var times []time.Time
	for i := range 5 {
		ids = slices.Insert(ids, 0, must(pay(s, m, fmt.Sprintf(`{"n":%d}`, i))).Action)
		times = append(times, must(s.History(t.Context(), ids[0]))[0].Time)
		w.later(time.Hour)
	}
	for _, c := range []struct {
		since, until time.Time
		want         []action.ID
	}{
		{times[1], times[3], ids[2:4]}, {times[1].Add(time.Microsecond), time.Time{}, ids[:3]}, {time.Time{}, times[0], nil}, {times[3], times[1], nil}, {w.now(), time.Time{}, nil},
	} {
		if got := w.searchAll(s, store.Search{Since: c.since, Until: c.until, Limit: 1}); !slices.Equal(got, c.want) {
			t.Errorf("from %v until %v: got %v, want %v", c.since, c.until, got, c.want)
		}
	}
}

func TestASearchThatFindsNothingIsBounded(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	must(pay(s, m, `{}`))
	must(s.Commit(under("", "", propose(m, action.Deny, `{"n":1}`))))
	w.counted(s, "day")
	// As if each of 60 more blocks had two such actions.
	var copies []string
	for block := 1; block <= 60; block++ {
		copies = append(copies, fmt.Sprintf("SELECT %d AS n", block))
	}
	blocks := "(" + strings.Join(copies, " UNION ") + ") AS blocks"
	w.exec(`INSERT INTO activity_marks SELECT term, n, marks FROM activity_marks, ` + blocks)
	w.exec(`INSERT INTO ledger (idx, entry, hashes) SELECT n * 4096, entry, hashes FROM ledger, ` + blocks + ` WHERE idx = 0`)
	w.exec(`UPDATE activity_cursor SET folded = 61 * 4096`)

	never := store.Search{Filter: activity.Filter{Verdict: "deny", State: "applied"}, Limit: 9}
	if found := must(s.Search(t.Context(), never)); found.Next < 30*4096 || found.Reached.IsZero() || len(w.searchAll(s, never)) != 0 {
		t.Errorf("for two common terms that are never both true: %+v", found)
	}
	if found := must(s.Search(t.Context(), store.Search{Filter: activity.Filter{State: "applied", Server: "none"}, Limit: 9})); found.Next != 0 {
		t.Errorf("for an absent term: %+v", found)
	}
}

// An agent that makes a rejected call again and again adds to one action's history.
func TestALongHistoryIsNotReadAgain(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	id := must(s.Commit(propose(m, action.Review, `{}`))).Action
	w.ok(s.Reject(id, "ada", ""))
	again := func(times int) {
		var calling sync.WaitGroup
		for range times {
			calling.Go(func() { must(s.Commit(propose(m, action.Review, `{}`))) })
		}
		calling.Wait()
	}
	again(100)
	must(s.Search(t.Context(), store.Search{Limit: 1}))
	w.exec(`UPDATE ledger SET entry = 'unreadable' WHERE idx BETWEEN 50 AND 90`)
	again(5)
	found := must(s.Search(t.Context(), store.Search{Limit: 9})).Actions
	if len(found) != 1 || found[0].Entries != 107 || found[0].State != action.Declined || found[0].Verdict != "review" {
		t.Errorf("got %+v", found)
	}
	if got := slices.Collect(maps.Values(w.counted(s, "hour"))); !slices.Equal(got, []int64{1}) {
		t.Errorf("it is counted as %v", got)
	}
}

func TestTheIndexHasNothingOfAPayload(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	p := propose(w.grant(s, ""), action.Review, `{"iban":"private"}`)
	p.Grounds.Reason = "private"
	w.ok(s.Reject(must(s.Commit(p)).Action, "ada", "private"))
	for range 40 {
		p.Action += "x"
		must(s.Commit(p))
	}
	w.counted(s, "day")
	for _, query := range []string{`SELECT class FROM activity_tallies`, `SELECT trail FROM activity_trails`} {
		var text string
		if w.ok(w.sql().QueryRowContext(t.Context(), query).Scan(&text)); strings.Contains(text, "private") {
			t.Errorf("%s gives %s", query, text)
		}
	}
}
