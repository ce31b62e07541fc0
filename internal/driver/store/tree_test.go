package store_test

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestAWorkloadIsThatOfTheWholeSubtree(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	root, other := w.grant(s, ""), w.grant(s, "")
	child := w.grant(s, root.ID)
	w.ask(s, child, 1, "")
	w.ask(s, other, 2, "")
	w.enqueue(s, root, `{"n":3}`, 1)
	w.ok(s.Settle(must(s.Commit(propose(child, action.Allow, `{"n":4}`))).Permit, uncertain, nil))
	w.ok(s.Settle(must(s.Commit(propose(child, action.Allow, `{"n":5}`))).Permit, applied, nil))
	all := must(s.Workloads(t.Context()))
	for id, want := range map[mandate.ID]store.Workload{
		child.ID: {action.Pending: 1, action.Unresolved: 1},
		root.ID:  {action.Pending: 1, action.Unresolved: 1, action.Queued: 1},
		"":       {action.Pending: 2, action.Unresolved: 1, action.Queued: 1},
	} {
		if !maps.Equal(all[id], want) {
			t.Errorf("%q has %v, want %v", id, all[id], want)
		}
	}
	if got := must(s.CountReviews(t.Context())); !maps.Equal(got, store.Workload{action.Pending: 2}) {
		t.Errorf("under review: %v", got)
	}
	first, next, err := s.OpenPage(t.Context(), store.OpenFilter{Reviews: true, Limit: 1})
	w.ok(err)
	rest, _, err := s.OpenPage(t.Context(), store.OpenFilter{Reviews: true, After: next, Limit: 5})
	if w.ok(err); len(first) != 1 || len(rest) != 1 || first[0].ID >= rest[0].ID {
		t.Errorf("the pages of reviews are %+v and %+v", first, rest)
	}
	w.later(1000 * time.Hour) // with no sweep
	if got := must(s.CountReviews(t.Context())); len(got) != 0 {
		t.Errorf("under review, once their time has run out: %v", got)
	}
	if got := must(s.Workloads(t.Context()))[""]; !maps.Equal(got, store.Workload{action.Unresolved: 1}) {
		t.Errorf("once the time of the rest has run out: %v", got)
	}
}

func TestEveryMandateIsReachedThroughTheTree(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	wide, deep := w.grant(s, "").ID, w.grant(s, "").ID
	granted := []mandate.ID{wide, deep}
	for range 7 {
		deep = w.grant(s, deep).ID
		granted = append(granted, deep, w.grant(s, wide).ID, w.grant(s, "").ID)
	}
	seen := map[mandate.ID]bool{}
	var walk func(parent mandate.ID)
	walk = func(parent mandate.ID) {
		for before := int64(math.MaxInt64); before != 0; {
			page, next, err := s.Tree(t.Context(), parent, before, 2)
			if w.ok(err); len(page) > 7 {
				t.Errorf("a page of two has %d mandates", len(page))
			}
			for _, n := range page {
				if seen[n.ID] = true; n.More {
					walk(n.ID)
				}
			}
			before = next
		}
	}
	walk("")
	if found, _, err := s.SearchMandates(t.Context(), "Agent", math.MaxInt64, 100); err != nil || len(found) != len(granted) {
		t.Errorf("a search found %d of %d (%v)", len(found), len(granted), err)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(seen)), slices.Sorted(slices.Values(granted))) {
		t.Errorf("reached %d of %d", len(seen), len(granted))
	}
}
