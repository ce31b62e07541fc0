package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// TestNodes is about what can happen only between machines.
func TestNodes(t *testing.T) {
	if !onPostgres {
		return
	}
	t.Parallel()
	var all sync.WaitGroup // most of them only wait, so all run at once
	defer all.Wait()
	for name, test := range map[string]func(*testing.T){
		"a node that freezes with the lock loses it":              frozenWithTheLock,
		"a node that is cut off fails, and recovers":              cutOff,
		"an unknown commit gives no permit":                       unknownCommit,
		"an outcome that was recorded unawares holds its retry":   unknownOutcome,
		"a node outlasts a crash of the database":                 databaseCrashes,
		"a standby is refused":                                    standbyIsRefused,
		"the server's defaults weaken nothing":                    weakDefaults,
		"only one node makes the key":                             oneKey,
		"a wrong clock starts nothing":                            wrongClock,
		"a node whose schema is overtaken stops":                  overtakenSchema,
		"a silent node's attempt is not over":                     silentIsNotGone,
		"a retry does not hide a silent node's attempt":           strayOutlivesARetry,
		"what a woken node did not send is queued again":          wokenTooLate,
		"a quick retry at another node does not pay twice":        quickRetry,
		"everyday work reads no history, whenever it was planned": noHistoryIsRead,
		"letters are sealed, and reach only their reader":         letters,
	} {
		all.Go(func() { t.Run(name, test) })
	}
}

func (w *world) openAt(url string, options postgres.Options) *store.Store {
	s := store.Open(must(postgres.Open(w.Context(), url, options)), w.keys, w.now)
	w.Cleanup(func() { w.ok(s.Close()) })
	w.ok(s.Enlist())
	return s
}

func (w *world) openFar() (*store.Store, *pgtest.Proxy) {
	proxy := pgtest.Shared(w).Proxy(w)
	s := w.openAt(proxy.Via(w.url), postgres.Options{})
	w.Cleanup(proxy.Release)
	return s, proxy
}

// silence cuts a node off, and spares the test the wait until others notice.
func (w *world) silence(s *store.Store, proxy *pgtest.Proxy, other *store.Store) {
	proxy.Hold()
	w.until("it is taken over", func() bool {
		w.exec(`UPDATE heartbeats SET seen = 1 WHERE process = ?`, s.Self())
		w.ok(other.Sweep(w.Context()))
		var strays int
		w.ok(w.sql().QueryRowContext(w.Context(), `SELECT count(*) FROM strays`).Scan(&strays))
		return strays > 0
	})
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

// The first is in the middle of a message, where the server's own time limits do not run.
func frozenWithTheLock(t *testing.T) {
	w := newWorld(t)
	revoker := w.open()
	for _, at := range []string{"the middle", "COMMIT"} {
		frozen, proxy := w.openFar()
		m := w.grant(frozen, "")
		holding, rulings := proxy.HoldAt(at), make(chan store.Ruling)
		go func() {
			ruling, _ := frozen.Commit(propose(m, action.Allow, `{"text":"the middle"}`))
			rulings <- ruling
		}()
		<-holding
		cut := must(revoker.Revoke(t.Context(), m.ID, "test", "")).Cut
		proxy.Release()
		if ruling := <-rulings; ruling.Permit != nil || must(revoker.Size(t.Context())) != cut+1 {
			t.Errorf("frozen at %s, it got %+v", at, ruling)
		}
		if ruling := must(pay(frozen, m, `{}`)); ruling.Code != action.MandateRevoked {
			t.Errorf("once it woke, it got %+v", ruling)
		}
	}
	must(revoker.Verify(t.Context(), nil))
}

func cutOff(t *testing.T) {
	w := newWorld(t)
	s, proxy := w.openFar()
	m := w.grant(s, "")
	proxy.Hold()
	var all sync.WaitGroup
	for range 30 { // more than it has connections
		all.Go(func() {
			if ruling, err := pay(s, m, `{}`); ruling.Permit != nil || !errors.Is(err, store.ErrUnavailable) {
				t.Errorf("a commit gave %+v, %v", ruling, err)
			}
		})
		all.Go(func() {
			if err := s.Ready(t.Context()); !errors.Is(err, store.ErrUnavailable) {
				t.Errorf("Ready: %v", err)
			}
		})
	}
	all.Wait()
	proxy.Release()
	w.until("it is ready", func() bool { return s.Ready(t.Context()) == nil })
	if must(pay(s, m, `{}`)).Permit == nil {
		t.Error("it did not recover")
	}
}

func unknownCommit(t *testing.T) {
	w := newWorld(t)
	s, proxy := w.openFar()
	p := propose(w.grant(s, ""), action.Allow, `{}`)
	proxy.DropAnswerTo("COMMIT")
	if ruling, err := s.Commit(p); ruling.Permit != nil || !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %+v, %v", ruling, err)
	}
	w.until("its intent has an outcome", func() bool { return len(must(s.History(t.Context(), p.Action))) == 2 })
	w.want(s, p.Action, action.State(action.NotSent))
}

// The broker then tells the agent that it is uncertain, and records that and the answer.
func unknownOutcome(t *testing.T) {
	w := newWorld(t)
	s, proxy := w.openFar()
	m := w.grant(s, "")
	permit := must(s.Commit(propose(m, action.Allow, `{}`))).Permit
	proxy.DropAnswerTo("COMMIT")
	if err := s.Settle(permit, applied, nil); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("Settle: %v", err)
	}
	w.until("it has the database again", func() bool {
		return !errors.Is(s.Settle(permit, action.Answer{Outcome: action.Uncertain}, nil), store.ErrUnavailable)
	})
	w.ok(s.Late(permit, applied))
	w.want(s, permit.Action, action.Done)
	if ruling := must(pay(w.open(), m, `{}`)); ruling.Code != action.OutcomeUncertain {
		t.Errorf("the retry got %+v", ruling)
	}
}

func databaseCrashes(t *testing.T) {
	server, w := pgtest.Start(t), newSQLiteWorld(t)
	s := w.openAt(server.URL(), postgres.Options{})
	revoked, m := w.grant(s, ""), w.grant(s, "")
	must(s.Revoke(t.Context(), revoked.ID, "test", ""))
	server.Restart(t) // unnoticed, so its connections are stale
	must(s.Revoke(t.Context(), m.ID, "test", ""))

	server.Kill()
	if err := s.Ready(t.Context()); err == nil || strings.Contains(err.Error(), server.Password) {
		t.Errorf("Ready: %v", err)
	}
	server.Restart(t)
	if ruling := must(pay(s, revoked, `{}`)); ruling.Code != action.MandateRevoked {
		t.Errorf("after the crash: %+v", ruling)
	}
}

func standbyIsRefused(t *testing.T) {
	server := pgtest.Start(t)
	if err := os.WriteFile(server.Data()+"/standby.signal", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	server.Restart(t)
	if _, err := postgres.Open(t.Context(), server.URL(), postgres.Options{}); err == nil || !strings.Contains(err.Error(), "only the primary") {
		t.Errorf("Open: %v", err)
	}
}

func weakDefaults(t *testing.T) {
	w := newWorld(t)
	db := must(postgres.Open(t.Context(), w.url+"&synchronous_commit=off&default_transaction_isolation=serializable&lock_timeout=1", postgres.Options{}))
	defer func() { w.ok(db.Close()) }()
	conn := must(db.Pool().Conn(t.Context()))
	defer func() { w.ok(conn.Close()) }()
	must(db.Begin(t.Context(), conn))
	var got string
	w.ok(conn.QueryRowContext(t.Context(),
		`SELECT concat_ws(', ', current_setting('synchronous_commit'), current_setting('transaction_isolation'), current_setting('lock_timeout'))`).Scan(&got))
	if got != "on, read committed, 0" || !strings.Contains(strings.Join(db.Warnings(), ""), "fsync off") {
		t.Errorf("a write runs with %s, and the warnings are %q", got, db.Warnings())
	}
}

func oneKey(t *testing.T) {
	w := newWorld(t)
	found := func(ring keys.Ring) error {
		s := store.Open(must(w.database()), ring, time.Now)
		return errors.Join(s.Found(t.Context()), s.Close())
	}
	var all sync.WaitGroup
	var made, refused atomic.Int64
	for range 4 {
		all.Go(func() {
			dir := t.TempDir()
			if err := found(keys.Ring(dir)); err != nil && strings.Contains(err.Error(), "copy that folder") {
				refused.Add(1)
			}
			made.Add(int64(len(must(os.ReadDir(dir)))))
		})
	}
	if all.Wait(); made.Load() != 1 || refused.Load() != 3 {
		t.Errorf("%d keys were made, and %d nodes refused", made.Load(), refused.Load())
	}
	if err := found(w.keys); err == nil || !strings.Contains(err.Error(), "has another") {
		t.Errorf("a node with a key of its own: %v", err)
	}
}

func wrongClock(t *testing.T) {
	w := newWorld(t)
	var skew atomic.Int64
	db := must(postgres.Open(t.Context(), w.url, postgres.Options{Clock: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }}))
	s := store.Open(db, w.keys, db.Now)
	defer func() { w.ok(s.Close()) }()
	w.ok(s.Enlist())
	for _, off := range []time.Duration{time.Hour, -time.Hour} {
		m := w.grant(s, "")
		skew.Store(0)
		permit := must(s.Commit(propose(m, action.Allow, `{}`))).Permit
		skew.Store(int64(off))
		_, commitErr := s.Commit(propose(m, action.Allow, `{"n":2}`))
		_, _, continueErr := s.Continue(permit, []byte(`{}`))
		for _, err := range []error{commitErr, continueErr, s.Ready(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), "clock is 1h0m") && !strings.Contains(err.Error(), "clock is 59m") {
				t.Errorf("off by %s: %v", off, err)
			}
		}
		w.ok(s.Settle(permit, applied, nil))
		cut := must(s.Revoke(t.Context(), m.ID, "test", "")).Cut
		if dated := must(s.Entries(t.Context(), cut, 1))[0].Time; time.Since(dated).Abs() > time.Minute {
			t.Errorf("the cut is dated %s", dated)
		}
	}
}

func overtakenSchema(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	w.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	if _, err := pay(s, m, `{}`); err == nil || !strings.Contains(err.Error(), "upgrade Proviso") || s.Ready(t.Context()) == nil {
		t.Errorf("it wrote on: %v", err)
	}
}

func asProbed(p *store.Proposal) { p.Probed = true }

// notFound makes a look-up that finds no trace of an action.
func (w *world) notFound(s *store.Store, id action.ID) {
	w.later(time.Hour)
	w.ok(s.Reconcile(must(s.Ask(id, "bank/status", []byte(`{}`))), action.Rejected, []byte(`{}`)))
}

func silentIsNotGone(t *testing.T) {
	w := newWorld(t)
	silent, proxy := w.openFar()
	other := w.open()
	m := w.grant(other, "")
	p := propose(m, action.Allow, `{}`)
	p.Probed = true
	permit := must(silent.Commit(p)).Permit
	w.silence(silent, proxy, other)
	w.notFound(other, p.Action)
	w.want(other, p.Action, action.Unresolved)
	if ruling := must(pay(other, m, `{}`)); ruling.Code != action.OutcomeUncertain {
		t.Errorf("the identical call got %+v", ruling)
	}
	if all, present := must(other.Processes(t.Context(), 0)), must(other.Present(t.Context())); !all[0].Silent || !all[0].Alive || len(present) != 1 {
		t.Errorf("the processes are %+v, and of those present %+v", all, present)
	}

	proxy.Release()
	if err := silent.Settle(permit, applied, nil); !errors.Is(err, store.ErrTakenOver) {
		t.Errorf("Settle: %v", err)
	}
	w.want(other, p.Action, action.Done)
	must(other.Verify(t.Context(), nil))
}

func strayOutlivesARetry(t *testing.T) {
	w := newWorld(t)
	silent, proxy := w.openFar()
	other := w.open()
	id := w.enqueue(other, w.grant(other, ""), `{}`, 2)
	first := w.try(silent, id, asIdempotent, asProbed).Permit
	w.silence(silent, proxy, other)
	w.later(time.Minute)
	second := w.try(other, id, asIdempotent, asProbed).Permit
	if second.Key != first.Key {
		t.Errorf("the retry has the key %s, not %s", second.Key, first.Key)
	}
	w.ok(other.Settle(second, action.Answer{Outcome: action.Uncertain}, nil))
	w.notFound(other, id)
	w.want(other, id, action.Unresolved)

	proxy.Release()
	w.ok(silent.Close()) // now there is proof
	w.notFound(other, id)
	w.want(other, id, action.State(action.Rejected))
}

func wokenTooLate(t *testing.T) {
	w := newWorld(t)
	silent, proxy := w.openFar()
	other := w.open()
	id := w.enqueue(other, w.grant(other, ""), `{}`, 2)
	permit := w.try(silent, id).Permit
	w.silence(silent, proxy, other)
	w.want(other, id, action.Unresolved)
	proxy.Release()
	if err := silent.Settle(permit, notSent, nil); !errors.Is(err, store.ErrTakenOver) {
		t.Errorf("Settle: %v", err)
	}
	w.later(time.Minute)
	w.ok(other.Settle(w.try(other, id).Permit, applied, nil))
	w.want(other, id, action.Done)
	must(other.Verify(t.Context(), nil))
}

func quickRetry(t *testing.T) {
	w := newWorld(t)
	first, proxy := w.openFar()
	other := w.open()
	m := w.grant(other, "")
	lost := must(first.Commit(propose(m, action.Allow, `{}`))).Action
	if must(pay(other, m, `{}`)).Permit == nil {
		t.Error("a call was held back for one that a running node has under way")
	}

	proxy.Hold()
	retry, rulings := propose(m, action.Allow, `{}`), make(chan store.Ruling, 1)
	var tries atomic.Int64
	retry.Withdrawn = func() bool { return tries.Add(1) < 0 }
	go func() { rulings <- must(other.Commit(retry)) }()
	w.until("the retry has had its turn", func() bool { return tries.Load() > 0 })
	w.silence(first, proxy, other)
	if ruling := <-rulings; ruling.Code != action.OutcomeUncertain || ruling.Action != lost {
		t.Errorf("the retry got %+v", ruling)
	}
}

func noHistoryIsRead(t *testing.T) {
	const history = 5000
	w := newWorld(t)
	s := w.open()
	work := func() {
		m := w.grant(s, "")
		must(pay(s, m, `{}`))
		id := w.enqueue(s, m, `{}`, 1)
		must(s.Due(t.Context(), store.Share{All: true}, 1))
		must(s.History(t.Context(), id))
		must(s.Revoke(t.Context(), m.ID, "test", ""))
		must(s.Present(t.Context()))
		must(s.Halted())
		w.ok(s.Sweep(t.Context()))
	}
	work()
	w.exec(`ALTER TABLE actions SET (autovacuum_enabled = off); ANALYZE actions, ledger, mandates, processes`) // while they are small
	for range 6 {                                                                                              // after five runs, a plan is kept
		work()
	}
	w.exec(fmt.Sprintf(`INSERT INTO actions SELECT 'old' || n, '', '', 'applied', '', NULL, 0, 0, 1, '', 0, 0, 0, 0, 0, NULL, '', 0, 0, '', '', 0, 0, 0 FROM generate_series(1, %d) n;
		INSERT INTO ledger SELECT -1 - n, 'old' || n, '', '' FROM generate_series(1, %[1]d) n;
		INSERT INTO mandates (id, token_hash, mandate, entry) SELECT 'old' || n, int8send(n), '', 0 FROM generate_series(1, %[1]d) n;
		INSERT INTO processes SELECT 'old' || n, '', 0, 0, 0 FROM generate_series(1, %[1]d) n`, history))
	w.exec(`ANALYZE mandates`) // the walk of a subtree does rest on the server's next look at them
	work()
	w.ok(s.Close()) // a session's counts are published as it ends
	var table string
	var read, paid int
	w.until("the counts are in", func() bool {
		w.ok(w.sql().QueryRowContext(t.Context(), `SELECT n_tup_ins FROM pg_stat_user_tables WHERE relid = 'payloads'::regclass`).Scan(&paid))
		return paid >= 8*4
	})
	w.ok(w.sql().QueryRowContext(t.Context(), `SELECT relname, seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_user_tables
		WHERE schemaname = current_schema() ORDER BY 2 DESC LIMIT 1`).Scan(&table, &read))
	if read >= history {
		t.Errorf("%d rows of %s were read", read, table)
	}
}

func letters(t *testing.T) {
	w := newWorld(t)
	from := w.open()
	w.grant(from, "")
	w.ok(from.Post("", []byte("before its time")))
	to := w.open()
	w.ok(from.Post("another", []byte("a secret")))
	w.ok(from.Post(to.Self(), []byte("a secret of its own")))
	w.exec(`INSERT INTO letters SELECT 100, ?, sent, sealed FROM letters WHERE recipient = 'another'`, to.Self())
	w.ok(from.Post("", []byte("for all")))

	var got []string
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	to.Collect(ctx, func(letter []byte, _ time.Duration) {
		if got = append(got, string(letter)); string(letter) == "for all" {
			stop()
		}
	})
	if strings.Join(got, ", ") != "a secret of its own, for all" {
		t.Errorf("it got %q", got)
	}
	count := func(where string) (n int) {
		w.ok(w.sql().QueryRowContext(t.Context(), `SELECT count(*) FROM letters WHERE `+where).Scan(&n))
		return n
	}
	readable := count(`position('secret' IN sealed) > 0`)
	w.later(2 * time.Minute)
	if w.ok(from.Post("", nil)); readable > 0 || count(`TRUE`) != 1 {
		t.Errorf("%d letters could be read, and %d are left", readable, count(`TRUE`))
	}
}

// What SQLite takes must not fail a batch on PostgreSQL, nor come back changed.
func TestAnyTextIsStored(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	for _, text := range []string{"a\x00b", "a\xffb", "a\uFFFDb", "a\U0010FF00b", "a\U0010FFFFb", `a\x00b`} {
		if _, err := s.Revoke(t.Context(), mandate.ID(text), "test", ""); !errors.Is(err, mandate.ErrUnknown) {
			t.Errorf("revoking %q: %v", text, err)
		}
		p := propose(m, action.Allow, fmt.Sprintf(`{"text":"%x"}`, text))
		w.ok(s.Settle(must(s.Commit(p)).Permit, action.Answer{Outcome: action.Accepted, Task: text}, nil))
		if task := must(s.Question(t.Context(), p.Action)).Task; task != text {
			t.Errorf("%q came back as %q", text, task)
		}
	}
}

// A failover to a standby that lagged, on which others have written since.
func TestAForkIsNoticedHoweverLongItGrows(t *testing.T) {
	w, s := elevenEntries(t)
	m := w.grant(s, "")
	w.exec(`CREATE TABLE old_head AS SELECT * FROM head`)
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	w.exec(`DELETE FROM ledger WHERE idx > 11; DELETE FROM head; INSERT INTO head SELECT * FROM old_head; UPDATE mandates SET cut = NULL`)
	must(pay(w.open(), m, `{}`))
	if _, err := pay(s, m, `{}`); err == nil || !strings.Contains(err.Error(), "forked") {
		t.Errorf("the process that saw the cut wrote on: %v", err)
	}
}

// PostgreSQL is not asked the same twice in a batch, unless the answer may have changed.
func TestAWriteIsSeenLaterInItsBatch(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m, _, err := s.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*")), Budgets: []mandate.Budget{{Limit: "5"}}}, "test")
	w.ok(err)
	var all sync.WaitGroup
	var paid atomic.Int64
	for range 50 {
		all.Go(func() {
			if must(pay(s, &m, `{}`)).Permit != nil {
				paid.Add(1)
			}
		})
	}
	if all.Wait(); paid.Load() != 5 {
		t.Errorf("%d calls were made on a budget of 5", paid.Load())
	}
}
