package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestRetentionSparesWhatIsStillNeeded(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	start := func(args string, answer action.Answer) action.ID {
		permit := must(s.Commit(propose(m, action.Allow, args))).Permit
		w.ok(s.Settle(permit, answer, nil))
		return permit.Action
	}
	done, open, held, resolved := start(`{"n":1}`, applied), start(`{"n":2}`, uncertain), start(`{"n":3}`, uncertain), start(`{"n":4}`, uncertain)
	queued := must(s.Enqueue(order(w, m, `{}`, 1))).Action
	w.ok(s.Resolve(resolved, action.Rejected, "ada", "the bank has none"))
	w.ok(s.Late(&store.Permit{Action: held}, applied))
	w.later(2 * time.Hour)
	young := start(`{"n":6}`, applied)

	has := func(id action.ID, name ledger.PayloadName) (found bool) {
		for _, e := range must(s.History(t.Context(), id)) {
			found = found || must(s.Payload(t.Context(), e.Index, name)) != nil
		}
		return found
	}
	keep := store.Retention{Payloads: time.Hour}
	must(s.Retain(t.Context(), keep))
	for id, want := range map[action.ID]bool{done: false, resolved: false, open: true, held: true, queued: true, young: true} {
		if has(id, ledger.Args) != want {
			t.Errorf("%+v has its arguments: %v", must(s.Action(t.Context(), id)), !want)
		}
	}
	if !has(resolved, ledger.Note) {
		t.Error("a note that reports quote is gone")
	}
	size := must(s.Size(t.Context()))
	if must(s.Retain(t.Context(), keep)) != 0 || must(s.Size(t.Context())) != size {
		t.Error("a pass with nothing to do wrote an entry")
	}
	w.ok(s.Cancel(queued, "test"))
	if must(s.Retain(t.Context(), keep)); has(queued, ledger.Args) {
		t.Error("what was open the last time is never erased")
	}
	must(s.Verify(t.Context(), nil))
}

func TestRetentionForgetsFactsAndKeysOnlyOfWhatCannotAct(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	live, dead := w.grant(s, ""), w.grant(s, "")
	subjects := []fact.Subject{{Fact: "risk"}}
	keyed := func(m *mandate.Mandate) (store.Ruling, error) {
		o := order(w, m, `{}`, 1)
		o.Key = "k"
		return s.Enqueue(o)
	}
	for _, m := range []*mandate.Mandate{live, dead} {
		w.ok(s.Settle(must(s.Commit(propose(m, action.Allow, `{"n":1}`))).Permit, applied, []fact.Observation{{Subject: subjects[0], Values: []byte(`{}`)}}))
		w.ok(s.Cancel(must(keyed(m)).Action, "test"))
	}
	must(s.Revoke(t.Context(), dead.ID, "test", ""))
	facts := func(m *mandate.Mandate) []fact.Observation {
		return must(s.Observations(t.Context(), m, action.Fingerprint{}, subjects))
	}
	w.later(2 * time.Hour)
	if must(s.Retain(t.Context(), store.Retention{Facts: 3 * time.Hour})); facts(live)[0].Values == nil || facts(dead) == nil {
		t.Error("a young fact is gone")
	}

	must(s.Retain(t.Context(), store.Retention{Payloads: time.Hour}))
	if o := facts(live); len(o) != 1 || o[0].Values != nil || !o[0].Failed || facts(dead) != nil {
		t.Errorf("the live tree has %+v, and the revoked one %+v", o, facts(dead))
	}
	if _, err := keyed(live); !errors.Is(err, store.ErrKeyReused) {
		t.Errorf("a live mandate's old key: %v", err)
	}
	if ruling := must(keyed(dead)); ruling.Code != action.MandateRevoked {
		t.Errorf("a revoked mandate's old key: %+v", ruling)
	}
}

func TestRetentionLeavesAnExecutorItsMemoryAndForgetsEndedProcesses(t *testing.T) {
	w := newWorld(t)
	s, idle, ended := w.open(), w.open(), w.open()
	m := w.grant(ended, "")
	w.ok(ended.Close())
	run, first := launch(w, s, m)
	w.ok(s.Move(first, asking))
	directive := order(w, run.Own, `{}`, 1)
	w.ok(s.Move(turn(w, s, run.ID), store.Move{Order: &directive}))
	w.ok(errors.Join(s.Remember(run.Own, directive.Action, "refunded", []byte("true")), s.Settle(w.try(s, directive.Action).Permit, applied, nil)))
	w.ok(s.Move(turn(w, s, run.ID), store.Move{Answer: &applied}))

	w.later(48 * time.Hour)
	keep := store.Retention{Payloads: time.Hour}
	if must(s.Retain(t.Context(), keep)); must(s.Recall(t.Context(), run.Own, "refunded")) == nil {
		t.Error("a live tree's memory is gone")
	}
	if processes := must(idle.Processes(t.Context(), 0)); len(processes) != 2 {
		t.Errorf("the processes are %+v", processes)
	}
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	w.later(time.Second)
	if must(s.Retain(t.Context(), keep)); must(s.Recall(t.Context(), run.Own, "refunded")) != nil {
		t.Error("a revoked tree's memory stays")
	}
}
