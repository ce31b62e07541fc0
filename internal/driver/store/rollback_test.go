package store_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/signal"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/kept"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// These are about what else goes on before, during and after a recovery.

func TestWorkIsNotTransferredAgainAfterARollback(t *testing.T) {
	w := newWorld(t)
	s := w.node(w.keys, t.TempDir())
	source, successor := w.grant(s, ""), w.grant(s, "")
	id := w.enqueue(s, source, `{}`, 1)
	must(s.Revoke(t.Context(), source.ID, "test", ""))
	offer := must(s.Offer(t.Context(), source.ID, successor.ID, nil, "test", ""))
	rollBack := w.snapshot()
	w.ok(s.Settle(w.try(s, must(s.Accept(t.Context(), offer.ID, successor.ID)).Moved[id]).Permit, applied, nil))
	rollBack()

	if a, err := s.Accept(t.Context(), offer.ID, successor.ID); !errors.Is(err, store.ErrRolledBack) {
		t.Errorf("while it is barred: %+v, %v", a, err)
	}
	w.recover(s)
	if a := must(s.Accept(t.Context(), offer.ID, successor.ID)); len(a.Moved) > 0 {
		t.Errorf("it would be paid twice: %+v", a)
	}

	w.later(time.Second)
	newer := w.grant(s, "")
	w.enqueue(s, newer, `{"n":2}`, 1)
	offer = must(s.Offer(t.Context(), newer.ID, successor.ID, nil, "test", ""))
	if a := must(s.Accept(t.Context(), offer.ID, successor.ID)); len(a.Moved) != 1 {
		t.Errorf("work from after the recovery: %+v", a)
	}
}

func TestNothingButTheRecoveryEndsWorkThatMayHaveBeenSent(t *testing.T) {
	w := newWorld(t)
	s := w.node(w.keys, t.TempDir())
	cut, live := w.grant(s, ""), w.grant(s, "")
	revoked, lapsed := w.enqueue(s, cut, `{}`, 1), w.enqueue(s, live, `{}`, 1)
	reviewed := must(s.Commit(propose(live, action.Review, `{"n":2}`))).Action
	rollBack := w.snapshot()
	w.ok(s.Settle(w.try(s, revoked).Permit, applied, nil))
	rollBack()

	if r := must(s.Revoke(t.Context(), cut.ID, "test", "")); r.Cancelled != nil {
		t.Errorf("a payment that was made counts as prevented: %+v", r)
	}
	for _, err := range []error{s.Cancel(lapsed, "test"), s.Reject(reviewed, "test", "")} {
		if !errors.Is(err, store.ErrRolledBack) {
			t.Errorf("while it is barred: %v", err)
		}
	}
	w.later(48 * time.Hour)
	w.ok(s.Sweep(t.Context()))
	w.recover(s)
	for _, id := range []action.ID{revoked, lapsed, reviewed} {
		w.want(s, id, action.Unresolved)
	}
}

func TestAReportClaimsNoRollbackThatIsRecoveredFrom(t *testing.T) {
	w, laptop := newWorld(t), t.TempDir()
	s := w.node(w.keys, t.TempDir())
	m := w.grant(s, "")
	rollBack := w.snapshot()
	must(pay(s, m, `{}`))
	w.ok(w.command(w.keys, laptop).Close())
	rollBack()
	w.wantBarred(s, m)
	w.recover(s)

	late := w.command(w.keys, laptop)
	must(late.Revoke(t.Context(), m.ID, "test", ""))
	report := must(late.RecordReport(m.ID, "inc_1", "test", nil))
	if must(s.Entries(t.Context(), report-1, 1))[0].Kind == ledger.Rollback {
		t.Error("every later report would wait for a recovery, and there is nothing to recover from")
	}
}

func TestASignalsCutIsKeptBeforeItsRepeatIsAcknowledged(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	died := w.open()
	who := mandate.Subject{Issuer: "https://login.example.com", ID: "bot"}
	m, _, err := died.Grant(mandate.Terms{Name: "bot", Tools: must(tool.ParseGlobs("*")), Subject: who}, "test")
	w.ok(err)
	event := &signal.Revocation{Issuer: who.Issuer, ID: "1", At: w.now(), Subjects: []mandate.Subject{who}}
	must(died.RevokeSubjects(t.Context(), event, "signal:login"))
	s := w.command(w.keys, folder)
	must(s.RevokeSubjects(t.Context(), event, "signal:login"))
	var found bool
	must(kept.Folder(folder).Each(func(e ledger.Entry, _ []byte) error {
		found = found || e.Kind == ledger.Cut && e.Mandate == m.ID
		return nil
	}))
	if !found && s.KeepProblem() == nil {
		t.Error("no folder has the cut")
	}
}

func TestANodeIsStillListedAfterARollbackToBeforeItsStart(t *testing.T) {
	w := newWorld(t)
	m := w.grant(w.open(), "")
	rollBack := w.snapshot()
	s := w.node(w.keys, t.TempDir())
	must(pay(s, m, `{}`))
	rollBack()
	w.wantBarred(s, m)
	if !slices.ContainsFunc(must(s.Present(t.Context())), func(p store.Process) bool { return p.ID == s.Self() }) {
		t.Error("a report would leave it out, and a new key would not wait for it")
	}
}

func TestLettersArriveAfterARollback(t *testing.T) {
	w := newWorld(t)
	from := w.open()
	w.grant(from, "")
	w.ok(from.Post("", nil))
	w.exec(`UPDATE letters SET number = 1000000`)
	to := w.open()
	w.exec(`DELETE FROM letters`)

	ctx, arrived := context.WithCancel(t.Context())
	defer arrived()
	go to.Collect(ctx, func([]byte, time.Duration) { arrived() })
	w.until("one arrives", func() bool {
		w.ok(from.Post("", []byte("hello")))
		return ctx.Err() != nil
	})
}
