package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// session runs SQL and keeps the first error, after which it does nothing.
// Whoever made the session checks that error and discards all results, so the
// operations can read as plain logic.
type session struct {
	*Store
	ctx        context.Context
	timeout    time.Duration // of each statement; zero is none
	statements *statements
	presences  map[string]Presence
	err        error
}

// args are a query's parameters.
type args []any

func (q *session) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *session) bounded() (context.Context, context.CancelFunc) {
	if q.timeout == 0 {
		return q.ctx, func() {}
	}
	return context.WithTimeout(q.ctx, q.timeout)
}

func (q *session) prepare(ctx context.Context, query string) (stmt *sql.Stmt) {
	if q.err == nil {
		stmt, q.err = q.statements.get(ctx, query)
	}
	return stmt
}

func (q *session) exec(query string, params ...any) {
	ctx, cancel := q.bounded()
	defer cancel()
	if stmt := q.prepare(ctx, query); stmt != nil {
		_, q.err = stmt.ExecContext(ctx, params...)
	}
}

// row scans a query's first row into dest, and reports whether there was one.
func (q *session) row(query string, params args, dest ...any) bool {
	ctx, cancel := q.bounded()
	defer cancel()
	stmt := q.prepare(ctx, query)
	if stmt == nil {
		return false
	}
	err := stmt.QueryRowContext(ctx, params...).Scan(dest...)
	if !errors.Is(err, sql.ErrNoRows) {
		q.fail(err)
	}
	return err == nil
}

// each scans every row into dest and calls visit, which must run no query.
func (q *session) each(query string, params args, dest []any, visit func()) {
	ctx, cancel := q.bounded()
	defer cancel()
	stmt := q.prepare(ctx, query)
	if stmt == nil {
		return
	}
	rows, err := stmt.QueryContext(ctx, params...)
	if err != nil {
		q.fail(err)
		return
	}
	defer func() { q.fail(rows.Close()) }()
	for q.err == nil && rows.Next() {
		if q.fail(rows.Scan(dest...)); q.err == nil {
			visit()
		}
	}
	q.fail(rows.Err())
}

// statements prepares each query once, on the pool or on one connection.
type statements struct {
	db Database
	on interface {
		Querier
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map
}

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	stmt, ok := s.prepared.Load(query)
	if !ok {
		fresh, err := s.on.PrepareContext(ctx, s.db.Rewrite(query))
		if err != nil {
			return nil, err
		}
		if stmt, ok = s.prepared.LoadOrStore(query, fresh); ok {
			_ = fresh.Close()
		}
	}
	return stmt.(*sql.Stmt), nil
}

func (s *statements) close() {
	for _, stmt := range s.prepared.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
	s.prepared.Clear()
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

// null stores an empty string as NULL.
func null[S ~string](s S) any {
	if s == "" {
		return nil
	}
	return string(s)
}

// nullBytes is [null] for bytes.
func nullBytes(b []byte) any {
	if len(b) == 0 {
		return nil
	}
	return b
}

// instant is a time as it is stored: microseconds since 1970, or zero for none.
type instant int64

func at(t time.Time) instant {
	if t.IsZero() {
		return 0
	}
	return instant(max(t.UnixMicro(), 1)) // 1970, a common unset value, must not mean never
}

func (i instant) time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

// writeEach runs an operation on many items, a few to each transaction, so that
// other work and other processes get their turns.
func writeEach[T any](s *Store, items []T, run func(*tx, T)) error {
	for some := range slices.Chunk(items, maxBatch) {
		err := s.write(func(t *tx) error {
			for _, item := range some {
				run(t, item)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
