// Package store keeps the gateway's state and its ledger.
//
// It offers whole operations: grant, commit, settle, revoke. Each checks and
// records in one transaction that holds the ledger's head, so the ledger's
// index orders them across every process that shares the database. An
// operation that returns nil is durable.
package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"
)

// ErrUnavailable marks a failure of the database itself. After a write that
// fails with it, the write may or may not be durable.
var ErrUnavailable = errors.New("the state is unavailable")

// Database is what differs between kinds of database. Its schema is migrated.
type Database interface {
	Pool() *sql.DB
	// Rewrite adapts a query whose parameters are written $1, $2.
	Rewrite(query string) string
	// Run runs a query on a connection that is held, or if that is nil on any. With
	// a visit, it scans each row into dest and calls that, until it returns false.
	Run(ctx context.Context, held *sql.Conn, query string, params, dest []any, visit func() bool) error
	// Begin starts a transaction on conn that excludes every other writer, in
	// any process, or fails within a bounded time. The caller ends the
	// transaction and then calls release. Within it, a statement's error may be
	// reported by a later one. After driver.ErrBadConn it may be called again.
	Begin(ctx context.Context, conn *sql.Conn) (release func(), err error)
	// Timeout is how long a statement may take; zero if none can hang.
	Timeout() time.Duration
	// Remote reports whether other machines can use it, with keys of their own.
	Remote() bool
	// CheckClock fails while there is reason to doubt the time.
	CheckClock() error
	// Enlist makes this process present until it ends or calls Close.
	Enlist(process string) error
	// Presence answers for one process, or if only is empty for all. It may leave
	// out those that are gone.
	Presence(ctx context.Context, on Querier, only string) (map[string]Presence, error)
	// Heard reports whether a process that is present gave a sign of life less than a time ago.
	Heard(ctx context.Context, on Querier, process string, within time.Duration) (bool, error)
	// Scrub removes what is left on disk of deleted rows.
	Scrub(ctx context.Context) error
	Close() error
}

// Store is safe for concurrent use.
type Store struct {
	db         Database
	keys       Keyring
	now        func() time.Time
	writer     *writer
	watcher    watcher
	keeper     keeper
	mandates   mandateCache
	folding    sync.Mutex
	signers    sync.Map // by public half
	process    string   // set by Enlist
	lastLetter int64    // at that time
	close      func() error
}

// Open takes over db.
func Open(db Database, keys Keyring, now func() time.Time) *Store {
	s := &Store{db: db, keys: keys, now: now}
	s.writer = startWriter(s)
	s.close = sync.OnceValue(func() error {
		if s.keeper.stop != nil {
			s.keeper.stop()
		}
		s.writer.stop()
		return db.Close()
	})
	return s
}

// Close finishes the writes that are waiting, and closes the database.
func (s *Store) Close() error { return s.close() }

// read runs queries outside the writer. They see everything that has
// committed, but not as one snapshot.
func (s *Store) read(ctx context.Context, queries func(*session) error) error {
	// Reads are short, and database/sql starts a goroutine for each one that could be cancelled.
	return s.readWithin(context.WithoutCancel(ctx), s.db.Timeout(), queries)
}

// scan is read for queries that go through much of the history.
func (s *Store) scan(ctx context.Context, queries func(*session) error) error {
	return s.readWithin(ctx, 60*s.db.Timeout(), queries)
}

func (s *Store) readWithin(ctx context.Context, timeout time.Duration, queries func(*session) error) error {
	q := session{Store: s, ctx: ctx, timeout: timeout}
	err := queries(&q)
	if q.err != nil {
		return unavailable(q.err)
	}
	return err
}
