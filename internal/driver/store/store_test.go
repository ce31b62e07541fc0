package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

func TestNoIntentFollowsTheCut(t *testing.T) {
	w := newWorld(t)
	gateways, revoker := []*store.Store{w.open(), w.open(), w.open()}, w.open()
	root := w.grant(revoker, "")
	middle, sibling := w.grant(revoker, root.ID), w.grant(revoker, root.ID)
	leaf := w.grant(revoker, middle.ID)

	var paid atomic.Int64
	var revoked atomic.Bool
	busy := make(chan struct{})
	var agents sync.WaitGroup
	for i := range 24 {
		agents.Go(func() {
			for {
				late := revoked.Load()
				ruling, err := pay(gateways[i%3], []*mandate.Mandate{middle, leaf}[i%2], `{}`)
				if err != nil || late && ruling.Code != action.MandateRevoked {
					t.Errorf("after the cut: %+v, %v", ruling, err)
				}
				if paid.Add(1) == 200 {
					close(busy)
				}
				if late {
					return
				}
			}
		})
	}
	<-busy
	r := must(revoker.Revoke(t.Context(), middle.ID, "test", ""))
	revoked.Store(true)
	agents.Wait()

	if r.Mandates != 2 {
		t.Errorf("the cut covers %d mandates, want 2", r.Mandates)
	}
	for _, m := range []*mandate.Mandate{root, sibling} {
		if must(pay(revoker, m, `{}`)).Permit == nil {
			t.Error("a mandate outside the subtree was refused")
		}
	}
	if _, _, err := revoker.Grant(mandate.Terms{Name: "late", Parent: leaf.ID, Tools: leaf.Tools}, "test"); !errors.Is(err, mandate.ErrRevoked) {
		t.Errorf("a grant below the cut: %v", err)
	}
	if again := must(revoker.Revoke(t.Context(), leaf.ID, "test", "")); !again.Already || again.Cut != r.Cut {
		t.Errorf("revoking again gave %+v, want the cut %d", again, r.Cut)
	}
	_, err := revoker.Verify(t.Context(), nil) // which checks the order
	w.ok(err)
}

func TestRevokeAccountsForOpenActions(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	parent, other := w.grant(s, ""), w.grant(s, "")
	child := w.grant(s, parent.ID)
	pending := must(s.Commit(propose(child, action.Review, `{"a":1}`))).Action
	approved := must(s.Commit(propose(parent, action.Review, `{"a":2}`))).Action
	w.ok(s.Approve(approved, "test", "", 0))
	started := must(s.Commit(propose(child, action.Allow, `{"a":3}`))).Permit
	elsewhere := must(s.Commit(propose(other, action.Review, `{"a":1}`))).Action
	must(pay(s, child, `{"a":4}`))

	r := must(w.open().Revoke(t.Context(), parent.ID, "test", "incident"))
	if !slices.Equal(r.Cancelled, slices.Sorted(slices.Values([]action.ID{pending, approved}))) || !slices.Equal(r.Open, []action.ID{started.Action}) {
		t.Errorf("Revoke = %+v", r)
	}
	if a := must(s.Action(t.Context(), pending)); a.State != action.Cancelled || a.Code != action.MandateRevoked {
		t.Errorf("the pending action is %+v", a)
	}
	if err := s.Approve(pending, "test", "", 0); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("approving it: %v", err)
	}
	if a := must(s.Action(t.Context(), elsewhere)); a.State != action.Pending {
		t.Errorf("another tree's request is %s", a.State)
	}
	w.ok(s.Settle(started, applied, nil)) // what was under way is still recorded
}

func TestOnlyADeadProcessLosesItsAttempts(t *testing.T) {
	w := newWorld(t)
	sender, survivor := w.open(), w.open()
	m := w.grant(sender, "")
	permit := must(sender.Commit(propose(m, action.Allow, `{}`))).Permit
	id := permit.Action

	w.ok(survivor.Sweep(t.Context()))
	if a := must(survivor.Action(t.Context(), id)); a.State != action.Started {
		t.Fatalf("a live process's attempt is %s", a.State)
	}
	if err := survivor.Settle(permit, applied, nil); !errors.Is(err, store.ErrNotStarted) {
		t.Fatalf("another process settled it: %v", err)
	}

	w.ok(sender.Close())
	// With no sweep in between.
	if ruling := must(survivor.Commit(propose(m, action.Allow, `{}`))); ruling.Code != action.OutcomeUncertain || ruling.Action != id {
		t.Fatalf("the retry got %+v", ruling)
	}
	w.ok(survivor.Resolve(id, action.Rejected, "test", "the bank has no such payment"))
	if must(pay(survivor, m, `{}`)).Permit == nil {
		t.Error("the call stays refused after its resolution")
	}
	var kinds []ledger.Kind
	for _, e := range must(survivor.History(t.Context(), id)) {
		kinds = append(kinds, e.Kind)
	}
	if want := []ledger.Kind{ledger.Intent, ledger.Outcome, ledger.Refusal, ledger.Resolution}; !slices.Equal(kinds, want) {
		t.Errorf("its history is %v, want %v", kinds, want)
	}
}

func TestAPermitIsUsedOnce(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	permit := must(s.Commit(propose(w.grant(s, ""), action.Allow, `{"n": 1.10}`))).Permit
	if args, err := permit.Use(); err != nil || string(args) != `{"n": 1.10}` {
		t.Errorf("the first use gave %s, %v", args, err)
	}
	for _, p := range []*store.Permit{permit, {}} {
		if _, err := p.Use(); err == nil {
			t.Error("a used or a forged permit was honoured")
		}
	}
}

func TestAFailedWriteGivesNoPermitAndLeavesNoTrace(t *testing.T) {
	for _, when := range []string{"INSERT ON ledger", "INSERT ON payloads", "INSERT ON actions", "UPDATE ON head"} {
		t.Run(when, func(t *testing.T) {
			w := newWorld(t)
			s := w.open()
			m := w.grant(s, "")
			w.exec(`CREATE TRIGGER full BEFORE ` + when + ` BEGIN SELECT raise(FAIL, 'the disk is full'); END`)
			if ruling, err := pay(s, m, `{}`); ruling != (store.Ruling{}) || !errors.Is(err, store.ErrUnavailable) {
				t.Fatalf("got %+v, %v", ruling, err)
			}
			w.exec(`DROP TRIGGER full`)
			must(pay(s, m, `{}`))
			if summary := must(s.Verify(t.Context(), nil)); summary.Entries != 3 {
				t.Errorf("the ledger has %d entries, want a grant and one payment", summary.Entries)
			}
		})
	}
}

func TestARefusedOperationDoesNotFailItsBatch(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			if _, err := pay(s, m, `{}`); err != nil {
				t.Error(err)
			}
		})
		all.Go(func() {
			if err := s.Approve("act_none", "test", "", 0); !errors.Is(err, store.ErrNoAction) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if summary := must(s.Verify(t.Context(), nil)); summary.Entries != 101 {
		t.Errorf("the ledger has %d entries, want 101", summary.Entries)
	}
}

func TestALargePayloadComesBackWhole(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	args := fmt.Sprintf(`{"text":%q}`, strings.Repeat("0123456789", 350_000))
	history := must(s.History(t.Context(), must(pay(s, w.grant(s, ""), args)).Action))
	if got := must(s.Payloads(t.Context(), history[0]))[ledger.Args]; string(got) != args {
		t.Errorf("%d bytes came back of %d", len(got), len(args))
	}
	w.exec(`UPDATE payloads SET data = x'20' WHERE part % 1000000 = 2`)
	if _, err := s.Payloads(t.Context(), history[0]); err == nil {
		t.Error("a changed payload was shown")
	}
}

func TestTheStateIsPrivateAndHoldsNoToken(t *testing.T) {
	w := newSQLiteWorld(t)
	w.dir = filepath.Join(w.dir, "a state? #1 & 50%+")
	s := w.open()
	m, token, err := s.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*"))}, "test")
	w.ok(err)
	if holder := must(w.open().Holder(t.Context(), token)); holder.ID != m.ID {
		t.Errorf("the token opens %s, want %s", holder.ID, m.ID)
	}
	if _, err := s.Holder(t.Context(), token+"x"); !errors.Is(err, mandate.ErrUnknown) {
		t.Errorf("a wrong token: %v", err)
	}
	must(os.Stat(filepath.Join(w.dir, sqlite.FileName+"-wal")))
	w.ok(filepath.WalkDir(w.dir, func(path string, entry os.DirEntry, err error) error {
		if mode := must(entry.Info()).Mode(); runtime.GOOS != "windows" && mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(token)) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
}

func TestOpenersMayRace(t *testing.T) {
	w := newWorld(t)
	var openers sync.WaitGroup
	for range 6 {
		openers.Go(func() {
			db, err := w.database()
			if err != nil {
				t.Error(err)
				return
			}
			s := store.Open(db, w.keys, time.Now)
			if err := errors.Join(s.RecordPolicy("v1", []byte("x"), nil, false), s.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	openers.Wait()
	if size := must(w.open().Size(t.Context())); size != 1 {
		t.Errorf("the ledger has %d entries, want the policy once", size)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	w := newWorld(t)
	w.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	if _, err := w.database(); err == nil || !strings.Contains(err.Error(), "upgrade Proviso") {
		t.Errorf("Open: %v", err)
	}
}

// BenchmarkCall is the two durable writes of a call. The ratio of its cases is
// what group commit gains.
func BenchmarkCall(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint(clients, "-clients"), func(b *testing.B) {
			w := newWorld(b)
			s := w.open()
			m := w.grant(s, "")
			var calls atomic.Int64
			var all sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range clients {
				all.Go(func() {
					for n := calls.Add(1); n <= int64(b.N); n = calls.Add(1) {
						must(pay(s, m, fmt.Sprintf(`{"n":%d}`, n)))
					}
				})
			}
			all.Wait()
		})
	}
}
