package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// StallLimit is how long a node may keep the head's lock and send nothing.
	StallLimit = 3 * time.Second
	// HoldLimit is how long it may keep the lock from another, however it fares.
	HoldLimit = 10 * time.Second
	// LockTimeout is how long a write waits for all the nodes before it.
	LockTimeout = 30 * time.Second

	watchEvery = 250 * time.Millisecond
	lockClass  = 0x50726f76 // "Prov"
)

// settings hold whatever the server's or the role's defaults are. Only
// remote_apply promises more of a commit than on.
var settings = fmt.Sprintf(`SELECT
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, TRUE),
	set_config('idle_in_transaction_session_timeout', '%d', TRUE), set_config('statement_timeout', '%d', TRUE), set_config('lock_timeout', '0', TRUE)`,
	StallLimit.Milliseconds(), LockTimeout.Milliseconds())

// Begin starts the only write transaction on the ledger. A node whose schema has
// been overtaken meanwhile writes no more.
func (db *Database) Begin(ctx context.Context, held *sql.Conn) (release func(), err error) {
	var version, now int64
	if err := db.lock(ctx, held, query{`SELECT (` + selectVersion + `), ` + microseconds, []*int64{&version, &now}}); err != nil {
		return nil, err
	}
	db.clock.set(now)
	if err := checkVersion(version); err != nil {
		_ = held.Raw(func(any) error { return driver.ErrBadConn }) // closing it rolls back
		return nil, err
	}
	return func() {}, nil
}

// query is a statement that gives one row of integers.
type query struct {
	text string
	into []*int64
}

// lock begins a transaction, waits for the head's lock, and then asks.
//
// The lock is an advisory one, since those are granted in order of arrival. A
// waiter for the head's row would be overtaken each time that the row changes.
// Whatever is read under it must be read by a later statement, and at READ
// COMMITTED: an earlier snapshot would lack the cut that it waited behind.
func (db *Database) lock(ctx context.Context, held *sql.Conn, then ...query) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(LockTimeout, func() {
		giveUp(fmt.Errorf("the ledger's lock was not to be had within %s: see who holds it in pg_locks, and whether a synchronous standby is missing", LockTimeout))
	}).Stop()
	err := held.Raw(func(raw any) error {
		c := raw.(*conn)
		own := int64(c.pg.PID())
		defer time.AfterFunc(watchEvery, func() { giveUp(db.watch(ctx, own)) }).Stop()
		return c.begin(ctx, append([]query{
			{text: `BEGIN ISOLATION LEVEL READ COMMITTED`},
			{text: settings},
			{text: fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d, %d)`, lockClass, db.lockID)},
		}, then...))
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

const fromHolder = ` FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND granted AND datname = current_database() AND classid::bigint = $1 AND objid::bigint = $2 AND objsubid = 2 `

// watch ends the session of a node that has frozen with the lock, while this one
// keeps its place in the line. The server's own time limit is not enough: that
// does not run while it waits for the rest of a message, or to send an answer.
//
// It returns when ctx ends, or with the reason why the wait is hopeless.
func (db *Database) watch(ctx context.Context, own int64) error {
	var seen holder
	var heldSince, stillSince time.Time
	for {
		h, err := db.holder(ctx, own)
		if h.transaction != seen.transaction {
			heldSince = time.Now()
		}
		if h != seen {
			seen, stillSince = h, time.Now()
		}
		// One that waits for the disk or for a standby is the server's affair.
		if h.awaitsClient && (time.Since(stillSince) >= StallLimit || time.Since(heldSince) >= HoldLimit) {
			err = db.end(ctx, h)
		}
		if _, refused := errors.AsType[*pgconn.PgError](err); err != nil && !refused {
			return fmt.Errorf("%s does not answer: %w", db.name, err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
	}
}

// holder is the session that has the lock.
type holder struct {
	transaction  string
	progress     string // changes with each of its statements
	awaitsClient bool
}

func (db *Database) holder(ctx context.Context, own int64) (h holder, err error) {
	// Not cancelled with the wait, which would cost a connection each time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	err = db.upkeep.QueryRowContext(ctx,
		`SELECT virtualtransaction, concat(query_start, state_change), coalesce(wait_event_type = 'Client', FALSE)`+fromHolder+`AND pid <> $3`,
		lockClass, db.lockID, own).Scan(&h.transaction, &h.progress, &h.awaitsClient)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return h, err
}

func (db *Database) end(ctx context.Context, h holder) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	_, err := db.upkeep.ExecContext(ctx, `SELECT pg_terminate_backend(pid)`+fromHolder+`AND virtualtransaction = $3 AND wait_event_type = 'Client'`,
		lockClass, db.lockID, h.transaction)
	return err
}
