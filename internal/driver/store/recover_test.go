package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/smooth"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/kept"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// node is a process with a kept folder.
func (w *world) node(ring keys.Ring, folder string) *store.Store {
	s := w.command(ring, folder)
	w.ok(s.Enlist())
	return s
}

// command is one that does not enlist.
func (w *world) command(ring keys.Ring, folder string) *store.Store {
	s := store.Open(must(w.database()), ring, w.now)
	s.Keep(kept.Folder(folder))
	w.Cleanup(func() { w.ok(s.Close()) })
	return s
}

func (w *world) tables() (names []string) {
	query := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if w.url != "" {
		query = `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()`
	}
	rows, err := w.sql().QueryContext(w.Context(), query)
	w.ok(err)
	defer func() { w.ok(rows.Close()) }()
	for rows.Next() {
		var name string
		if w.ok(rows.Scan(&name)); !strings.HasPrefix(name, "old_") && !strings.HasPrefix(name, "sqlite") && !strings.HasPrefix(name, "goose") {
			names = append(names, name)
		}
	}
	w.ok(rows.Err())
	slices.Sort(names)
	return names
}

// snapshot returns what takes the database back to now, behind every process's back.
func (w *world) snapshot() (rollBack func()) {
	var save, restore string
	prefix := fmt.Sprint("old_", time.Now().UnixNano(), "_")
	for _, name := range w.tables() {
		if name != "heartbeats" {
			save += fmt.Sprintf("CREATE TABLE %s%s AS SELECT * FROM %[2]s;", prefix, name)
			restore += fmt.Sprintf("DELETE FROM %[2]s; INSERT INTO %[2]s SELECT * FROM %[1]s%[2]s;", prefix, name)
		}
	}
	begin := "BEGIN IMMEDIATE;"
	if w.url != "" {
		begin = "BEGIN;"
	}
	must(w.sql().ExecContext(w.Context(), begin+save+"COMMIT"))
	return func() { must(w.sql().ExecContext(w.Context(), begin+restore+"COMMIT")) }
}

func (w *world) wantBarred(s *store.Store, m *mandate.Mandate) {
	w.Helper()
	_, commit := pay(s, m, `{"barred":true}`)
	_, _, lease := s.Lease(m.ID, "proxy")
	_, enqueue := s.Enqueue(order(w, m, `{}`, 1))
	_, _, grant := s.Grant(mandate.Terms{Name: "new", Tools: m.Tools}, "test")
	_, _, add := s.AddOperator("mallory", mandate.Admin, "test")
	_, thaw := s.Freeze(store.Scope{}, false, "test", "")
	_, reset := s.Restart(ledger.Reset, "rule", "test", "")
	for i, err := range []error{commit, lease, enqueue, grant, add, thaw, reset, s.AcceptChange("bank/pay", "", "test", ""), s.Ready(w.Context())} {
		if !errors.Is(err, store.ErrRolledBack) {
			w.Errorf("operation %d on a ledger that went back: %v", i, err)
		}
	}
}

func (w *world) recover(s *store.Store, from ...kept.Folder) *store.Recovery {
	w.Helper()
	r, err := s.Recover(w.Context(), store.RecoverRequest{From: from, By: "test"})
	w.ok(err)
	must(s.Verify(w.Context(), nil))
	return r
}

func TestARollbackBarsAllUntilItsCutsAreAppliedAgain(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	s := w.node(w.keys, folder)
	cut, live, later := w.grant(s, ""), w.grant(s, ""), w.grant(s, "")
	rollBack := w.snapshot()
	must(s.Revoke(t.Context(), cut.ID, "ada", ""))
	// As if it were killed once it had answered: its folder is as it was then.
	copied := filepath.Join(t.TempDir(), "kept")
	w.ok(os.CopyFS(copied, os.DirFS(folder)))
	w.ok(s.Close())
	rollBack()

	restarted, stranger := w.node(w.keys, copied), w.open()
	w.wantBarred(restarted, cut)
	w.wantBarred(stranger, live)
	must(stranger.Revoke(t.Context(), later.ID, "test", ""))
	w.ok(restarted.KeepNow(t.Context()))

	r := w.recover(stranger) // which has no folder
	if !slices.Equal(r.Revoked, []mandate.ID{cut.ID}) || r.Loss != (ledger.Loss{Found: 3, Reached: 4}) || r.Frozen != nil {
		t.Errorf("the recovery: %+v", r)
	}
	for _, s := range []*store.Store{restarted, stranger, w.node(w.keys, folder)} {
		w.ok(s.KeepNow(t.Context()))
		if must(pay(s, cut, `{}`)).Code != action.MandateRevoked || must(pay(s, later, `{}`)).Code != action.MandateRevoked || must(pay(s, live, `{}`)).Permit == nil {
			t.Error("after the recovery, the mandates do not stand as they did")
		}
	}
	if _, err := restarted.Recover(t.Context(), store.RecoverRequest{}); !errors.Is(err, store.ErrWhole) {
		t.Errorf("a second recovery: %v", err)
	}

	rollBack() // to before the recovery, which is lost with the rest
	w.wantBarred(w.node(w.keys, copied), live)
	if r := w.recover(w.command(w.keys, copied)); len(r.Revoked) != 2 {
		t.Errorf("the second time: %+v", r)
	}
}

func TestARepeatedRevocationIsKeptOnce(t *testing.T) {
	w, folder := newWorld(t), kept.Folder(t.TempDir())
	died, s := w.open(), w.command(w.keys, string(folder))
	m := w.grant(died, "")
	must(died.Revoke(t.Context(), m.ID, "test", ""))
	for range 3 {
		must(s.Revoke(t.Context(), m.ID, "test", ""))
		copies := 0
		must(folder.Each(func(ledger.Entry, []byte) error { copies++; return nil }))
		if copies == 0 || copies > 2 || must(folder.Mark()).Size != 2 { // a look may cross the first
			t.Fatalf("%d copies, and %+v", copies, must(folder.Mark()))
		}
		w.ok(s.KeepNow(t.Context()))
	}
}

func TestShortCommandsCopyNothingTwice(t *testing.T) {
	w, folder := newWorld(t), kept.Folder(t.TempDir())
	s := w.command(w.keys, string(folder))
	must(s.Revoke(t.Context(), w.grant(s, "").ID, "test", ""))
	w.ok(s.Close())
	if mark := must(folder.Mark()); mark.Copied != 2 {
		t.Errorf("the next would copy from entry %d", mark.Copied)
	}
}

func TestANodeThatComesBackLateBringsItsCuts(t *testing.T) {
	w, mine, theirs := newWorld(t), t.TempDir(), t.TempDir()
	s := w.node(w.keys, mine)
	m := w.grant(s, "")
	rollBack := w.snapshot()
	must(pay(s, m, `{}`))
	w.ok(s.Close())
	other := w.node(w.keys, theirs)
	must(other.Revoke(t.Context(), m.ID, "test", ""))
	w.ok(other.Close())

	rollBack()
	s = w.node(w.keys, mine)
	if r := w.recover(s); r.Revoked != nil {
		t.Fatalf("it knew of the cut: %+v", r)
	}
	other = w.node(w.keys, theirs)
	w.wantBarred(s, m)
	w.ok(other.Close())
	if r := w.recover(s); len(r.Revoked) != 1 {
		t.Errorf("with what the other handed in: %+v", r)
	}

	rollBack()
	if r := w.recover(w.command(w.keys, t.TempDir()), kept.Folder(theirs)); len(r.Revoked) != 1 {
		t.Errorf("from a copy of its folder: %+v", r)
	}
}

func TestARecoveryTakesTheWorstForGranted(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	s := w.node(w.keys, folder)
	m := w.grant(s, "")
	limited, _, err := s.Grant(mandate.Terms{Name: "spender", Tools: must(tool.ParseGlobs("*")), Budgets: []mandate.Budget{{Limit: "1"}}}, "test")
	w.ok(err)
	_, token, err := s.AddOperator("bo", mandate.Admin, "test")
	w.ok(err)
	_, link, err := s.MakeLink("local:ada", mandate.Admin)
	w.ok(err)
	subjects := []fact.Subject{{Fact: "risk"}}
	lookup := must(s.Commit(propose(m, action.Allow, `{"secret":1}`))).Permit
	w.ok(s.Settle(lookup, applied, []fact.Observation{{Subject: subjects[0], Values: []byte(`{}`)}}))
	queued := must(s.Enqueue(order(w, m, `{"n":1}`, 3))).Action
	tomorrow := order(w, m, `{"n":2}`, 1)
	tomorrow.NotBefore = w.now().Add(24 * time.Hour)
	must(s.Enqueue(tomorrow))
	approved := must(s.Commit(propose(m, action.Review, `{"n":3}`))).Action
	w.ok(s.Approve(approved, "test", "", 0))
	started := must(s.Commit(propose(m, action.Allow, `{"n":4}`))).Action
	run, _ := launch(w, s, m)
	budget := smooth.NewBudget(0.1, 10)
	w.ok(s.Draw(m.ID, "bank/pay", "learned", budget))
	fence := must(s.PublicKey(t.Context(), keys.Fence))

	rollBack := w.snapshot()
	w.ok(s.RemoveOperator("bo", "test"))
	must(s.Freeze(store.Scope{Server: "mail"}, true, "test", ""))
	must(s.EraseAction(t.Context(), lookup.Action, "test"))
	must(s.ReplaceSigningKey(keys.Fence, "test"))
	rollBack()
	w.wantBarred(s, m) // it noticed while running
	if _, ready, _ := s.Turn(run.ID); ready {
		t.Error("a run moves on")
	}
	r := w.recover(s)

	if !slices.Equal(r.Ended, []action.ID{run.ID}) || s.Draw(m.ID, "bank/pay", "learned", budget) == nil {
		t.Errorf("a run or an error budget goes on: %+v", r)
	}
	if want := slices.Sorted(slices.Values([]action.ID{queued, approved, started})); !slices.Equal(r.Uncertain, want) || !slices.Equal(r.Cancelled, []action.ID{tomorrow.Action}) {
		t.Errorf("of the open work: %+v", r)
	}
	if due := must(s.Due(t.Context(), store.Share{All: true}, 9)); len(due) > 0 {
		t.Errorf("the queue would send %+v", due)
	}
	for _, args := range []string{`{"n":1}`, `{"n":3}`, `{"n":4}`} {
		if ruling := must(pay(s, m, args)); ruling.Code != action.OutcomeUncertain {
			t.Errorf("%s may have been sent, and gets %+v", args, ruling)
		}
	}
	w.ok(s.Resolve(approved, action.Rejected, "test", "the bank has no such payment"))
	if want := []store.Scope{{Server: "mail"}, {Mandate: limited.ID}}; !slices.Equal(r.Frozen, want) {
		t.Errorf("frozen: %+v", r.Frozen)
	}
	if _, err := s.Operator(t.Context(), token); !errors.Is(err, store.ErrNoOperator) {
		t.Errorf("the removed operator: %v", err)
	}
	if _, _, err := s.Redeem(link); !errors.Is(err, store.ErrNoLink) {
		t.Errorf("a link that may have been used: %v", err)
	}
	if o := must(s.Observations(t.Context(), m, action.Fingerprint{}, subjects)); len(o) != 1 || o[0].Values != nil || !o[0].Failed {
		t.Errorf("a fact that may have been spent: %+v", o)
	}
	if must(s.Payload(t.Context(), lookup.Intent, ledger.Args)) != nil {
		t.Error("erased arguments are back")
	}
	if must(s.PublicKey(t.Context(), keys.Fence)) == fence {
		t.Error("the replaced key is back")
	}
}

func TestWithNothingKeptEveryTreeIsFrozen(t *testing.T) {
	w := newWorld(t)
	s := w.node(w.keys, t.TempDir())
	child := w.grant(s, w.grant(s, "").ID)
	must(s.Recover(t.Context(), store.RecoverRequest{Restored: true}))
	if ruling := must(pay(s, child, `{}`)); ruling.Code != action.Frozen {
		t.Errorf("a mandate that may have been revoked: %+v", ruling)
	}
}

func TestARecoveryKeepsARotation(t *testing.T) {
	for _, oldKeyIsBack := range []bool{false, true} {
		w, folder, backedUp := newWorld(t), t.TempDir(), keys.Ring(t.TempDir())
		s := w.node(w.keys, folder)
		m := w.grant(s, "")
		rollBack := w.snapshot()
		w.ok(w.keys.CopyTo(backedUp))
		old, next, err := s.Rotate("test")
		w.ok(errors.Join(err, s.Close()))
		rollBack()
		if oldKeyIsBack {
			w.keys = backedUp
		}
		s = w.command(w.keys, folder)
		if err := s.Ready(t.Context()); !errors.Is(err, store.ErrRolledBack) {
			t.Errorf("before the recovery: %v", err)
		}
		r := w.recover(s)
		key, _, err := s.Key(t.Context())
		if w.ok(err); must(w.keys.Find(old.String())) != nil || (key.String() == next.String()) == oldKeyIsBack || (r.NewKey != "") != oldKeyIsBack {
			t.Errorf("with the old key back (%v), %s signs: %+v", oldKeyIsBack, key.Name(), r)
		}
		must(pay(w.open(), m, `{}`))
	}
}

func TestTheKeptFolderNeverStopsACut(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	s := w.node(w.keys, folder)
	m, other := w.grant(s, ""), w.grant(s, "")
	w.ok(s.KeepNow(t.Context()))
	w.ok(os.Mkdir(filepath.Join(folder, "withdrawals.jsonl"), 0o700))
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	if s.KeepProblem() == nil || must(pay(s, m, `{}`)).Code != action.MandateRevoked {
		t.Errorf("a cut that could not be kept: %v", s.KeepProblem())
	}

	w.ok(os.WriteFile(filepath.Join(folder, "checkpoint.json"), []byte("{"), 0o600))
	s = w.node(w.keys, folder)
	if _, err := pay(s, other, `{}`); err == nil || !strings.Contains(err.Error(), "checkpoint.json") {
		t.Errorf("with a damaged checkpoint: %v", err)
	}
	must(s.Revoke(t.Context(), other.ID, "test", ""))
}

func TestANewKeyWaitsForEveryNode(t *testing.T) {
	if !onPostgres {
		return // all processes have one folder
	}
	w, theirs := newWorld(t), keys.Ring(t.TempDir())
	s := w.node(w.keys, t.TempDir())
	m := w.grant(s, "")
	w.ok(w.keys.CopyTo(theirs))
	other := w.node(theirs, t.TempDir())
	if _, _, err := s.Rotate("test"); err == nil || !strings.Contains(err.Error(), "every node") {
		t.Fatalf("while a node lacks the key: %v", err)
	}
	must(pay(other, m, `{}`))

	w.ok(errors.Join(w.keys.CopyTo(theirs), other.KeepNow(t.Context())))
	old, next, err := s.Rotate("test")
	w.ok(err)
	must(other.Revoke(t.Context(), m.ID, "test", ""))
	w.exec(`UPDATE head SET next_key = ?`, next.String()) // as a rotation that raced this one found it
	if _, _, err := s.Rotate("test"); err == nil || must(w.keys.Find(next.String())) == nil {
		t.Errorf("rotating to the key in use: %v", err)
	}
	if w.ok(other.KeepNow(t.Context())); must(theirs.Find(old.String())) != nil {
		t.Error("the other node still has the old key")
	}
}

func TestALostKeyIsReplacedOnlyOnALedgerThatVerifies(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	s := w.node(w.keys, folder)
	m := w.grant(s, "")
	checkpoint := must(s.Checkpoint(t.Context()))
	w.ok(s.Close())
	stranger := must(keys.Ring(t.TempDir()).Add())
	w.keys = keys.Ring(t.TempDir())

	s = w.command(w.keys, folder)
	if _, _, err := s.Rekey(t.Context(), stranger.String(), "test"); err == nil {
		t.Error("a key that signed nothing vouched for it")
	}
	_, _, err := s.Rekey(t.Context(), "", "test")
	w.ok(err)
	must(pay(w.node(w.keys, folder), m, `{}`))
	must(s.Verify(t.Context(), nil, checkpoint))
}
