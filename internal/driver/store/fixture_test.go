package store_test

import (
	"cmp"
	"database/sql"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// world is one state folder and a clock. Each store opened on it has its own
// connections and locks, as another process would.
type world struct {
	testing.TB
	dir    string
	url    string // of its database, on PostgreSQL
	keys   keys.Ring
	ahead  atomic.Int64
	still  time.Time // if set, the clock moves only by later
	behind *sql.DB
}

func newWorld(t testing.TB) *world {
	w := newSQLiteWorld(t)
	if onPostgres {
		w.url = pgtest.New(t)
	}
	return w
}

// newSQLiteWorld is for a test of what only SQLite has.
func newSQLiteWorld(t testing.TB) *world {
	w := &world{TB: t, dir: t.TempDir(), keys: keys.Ring(t.TempDir())}
	w.ok(w.keys.Create())
	return w
}

func (w *world) database() (store.Database, error) {
	if w.url != "" {
		return postgres.Open(w.Context(), w.url, postgres.Options{})
	}
	return sqlite.Open(w.Context(), w.dir)
}

func (w *world) now() time.Time {
	return cmp.Or(w.still, time.Now()).Add(time.Duration(w.ahead.Load()))
}

func (w *world) open() *store.Store {
	s := store.Open(must(w.database()), w.keys, w.now)
	w.Cleanup(func() { w.ok(s.Close()) })
	w.ok(s.Enlist())
	return s
}

// sql reaches behind the store, as someone with the file could.
func (w *world) sql() *sql.DB {
	if w.behind == nil {
		db := must(w.database())
		w.Cleanup(func() { w.ok(db.Close()) })
		w.behind = db.Pool()
	}
	return w.behind
}

func (w *world) exec(query string, args ...any) {
	w.Helper()
	if w.url != "" {
		query = pgtest.Respell(query)
	}
	_, err := w.sql().ExecContext(w.Context(), query, args...)
	w.ok(err)
}

func (w *world) grant(s *store.Store, parent mandate.ID) *mandate.Mandate {
	w.Helper()
	m, _, err := s.Grant(mandate.Terms{Name: "agent", Parent: parent, Tools: must(tool.ParseGlobs("*"))}, "test")
	w.ok(err)
	return &m
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func propose(m *mandate.Mandate, verdict action.Verdict, args string) *store.Proposal {
	values := must(strictjson.ParseObject([]byte(args)))
	return &store.Proposal{
		Action: action.NewID(time.Now(), rand.Uint64()), Mandate: m, Tool: "bank/pay",
		Args: []byte(args), Values: values, Fingerprint: action.NewFingerprint("bank/pay", values),
		Policy: "v1", Grounds: action.Grounds{Decision: action.Decision{Verdict: verdict}},
		Review: time.Hour, Withdrawn: func() bool { return false },
	}
}

var applied = action.Answer{Outcome: action.Applied, Result: []byte(`{"content":[]}`)}

// pay commits and settles one action.
func pay(s *store.Store, m *mandate.Mandate, args string) (store.Ruling, error) {
	ruling, err := s.Commit(propose(m, action.Allow, args))
	if ruling.Permit != nil {
		err = s.Settle(ruling.Permit, applied, nil)
	}
	return ruling, err
}

var (
	uncertain = action.Answer{Outcome: action.Uncertain, Listening: true}
	rejected  = action.Answer{Outcome: action.Rejected, Result: []byte(`{"isError":true}`)}
	notSent   = action.Answer{Outcome: action.NotSent}
)

func (w *world) later(d time.Duration) { w.ahead.Add(int64(d)) }

func (w *world) enqueue(s *store.Store, m *mandate.Mandate, args string, tries int) action.ID {
	w.Helper()
	ruling := must(s.Enqueue(order(w, m, args, tries)))
	if !ruling.Wait {
		w.Fatalf("it was not queued: %+v", ruling)
	}
	return ruling.Action
}

func order(w *world, m *mandate.Mandate, args string, tries int) store.Order {
	p := propose(m, action.Allow, args)
	return store.Order{
		Action: p.Action, Mandate: m, Tool: p.Tool, Args: p.Args, Fingerprint: p.Fingerprint,
		Deadline: w.now().Add(24 * time.Hour), Tries: tries,
	}
}

// try commits a queued action as a worker would, with edits to its proposal.
func (w *world) try(s *store.Store, id action.ID, edits ...func(*store.Proposal)) store.Ruling {
	w.Helper()
	m, args, err := s.Queued(w.Context(), id)
	w.ok(err)
	p := propose(m, action.Allow, string(args))
	p.Action, p.Queued = id, true
	for _, edit := range edits {
		edit(p)
	}
	return must(s.Commit(p))
}

func asIdempotent(p *store.Proposal) { p.Idempotent = true }

func (w *world) want(s *store.Store, id action.ID, state action.State) {
	w.Helper()
	if a := must(s.Action(w.Context(), id)); a.State != state {
		w.Fatalf("the action is %+v, want it %s", a, state)
	}
	// A report has only the ledger to go by.
	var recorded action.State
	for _, e := range must(s.History(w.Context(), id)) {
		recorded = cmp.Or(e.State, recorded)
	}
	if recorded != state {
		w.Fatalf("by the ledger the action is %s, want it %s", recorded, state)
	}
}
