package store_test

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (w *world) leased(s *store.Store, m *mandate.Mandate, holder string) bool {
	chain, _, err := s.Lease(m.ID, holder)
	w.ok(err)
	return chain != nil
}

func TestRenewalsMakeNoEntryAndNoneFollowsACutOrAFreeze(t *testing.T) {
	w, s, root := stoppedClock(t)
	m, other := w.grant(s, root.ID), w.open()
	before := must(s.Size(t.Context()))
	for range 20 {
		if w.later(time.Second); !w.leased(s, m, "edge") {
			t.Fatal("a live mandate got no lease")
		}
	}
	if grown := must(s.Size(t.Context())) - before; grown != 1 {
		t.Errorf("the ledger grew by %d", grown)
	}
	for _, scope := range []store.Scope{{}, {Mandate: root.ID}} {
		if must(other.Freeze(scope, true, "test", "")); w.leased(s, m, "edge") {
			t.Errorf("leased while %+v is frozen", scope)
		}
		must(other.Freeze(scope, false, "test", ""))
	}
	if _, err := s.Release(m.ID, "edge", ""); err == nil || must(s.Unreleased(t.Context(), "edge")) != nil {
		t.Error("a live mandate can be released")
	}
	if must(other.Revoke(t.Context(), root.ID, "test", "")); w.leased(s, m, "edge") || w.leased(s, m, "new") {
		t.Error("leased after the cut")
	}
	must(s.Release(root.ID, "new", ""))
	if got := must(s.Unreleased(t.Context(), "edge")); len(got) != 1 || got[0] != m.ID {
		t.Errorf("after another's release, unreleased: %v", got)
	}
	if first := must(s.Release(root.ID, "edge", "")); must(s.Release(root.ID, "edge", "")) != first || must(s.Leases(t.Context(), root.ID)) != nil {
		t.Error("a release must end the subtree's leases, with one entry")
	}
	must(s.Verify(t.Context(), nil))
}

func TestNoOneClockEndsALease(t *testing.T) {
	w, s, m := stoppedClock(t)
	w.later(time.Hour)
	w.leased(s, m, "edge")
	w.later(-time.Hour)
	w.leased(s, m, "edge") // which must not shorten what was promised
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	lapsed := func(step, sinceCut time.Duration) bool {
		w.later(step)
		w.ok(s.Lapse(must(s.Leases(t.Context(), m.ID)), sinceCut))
		return must(s.Leases(t.Context(), m.ID))[0].Lapsed
	}
	if lapsed(time.Minute, time.Minute) {
		t.Error("it lapsed before the date that a fast clock gave it")
	}
	if lapsed(2*time.Hour, mandate.LeaseFor+mandate.ClockMargin) {
		t.Error("it lapsed because the clock jumped")
	}
	if !lapsed(0, time.Minute) {
		t.Error("it never lapses")
	}
}
