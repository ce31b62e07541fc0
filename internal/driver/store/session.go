package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// session runs SQL and keeps the first error, after which it does nothing.
// Whoever made the session checks that error and discards all results, so the
// operations can read as plain logic.
type session struct {
	*Store
	ctx       context.Context
	timeout   time.Duration // of each statement; zero is none
	held      *sql.Conn     // nil outside a transaction
	presences map[string]Presence
	err       error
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

func (q *session) ask(query string, params args, dest []any, visit func() bool) {
	if q.err == nil {
		ctx, cancel := q.bounded()
		defer cancel()
		q.fail(q.db.Run(ctx, q.held, query, params, dest, visit))
	}
}

func (q *session) exec(query string, params ...any) { q.ask(query, params, nil, nil) }

// row scans a query's first row into dest, and reports whether there was one.
func (q *session) row(query string, params args, dest ...any) (found bool) {
	q.ask(query, params, dest, func() bool { found = true; return false })
	return found && q.err == nil
}

// each scans every row into dest and calls visit, which must run no query.
func (q *session) each(query string, params args, dest []any, visit func()) {
	q.ask(query, params, dest, func() bool { visit(); return q.err == nil })
}

func (q *session) querier() Querier {
	if q.held == nil {
		return q.db.Pool()
	}
	return q.held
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
