package store

import (
	"context"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// Stopwatch is told how writing goes. Its methods must not block.
type Stopwatch interface {
	Locked(waited time.Duration, ok bool)
	Wrote(operations int, took time.Duration, ok bool)
	// Revoked has the time from asking for a cut until it was durable.
	Revoked(took time.Duration)
}

// Time has a stopwatch told of all further writes.
func (s *Store) Time(with Stopwatch) { s.writer.stopwatch.Store(&with) }

func (w *writer) tell(what func(Stopwatch)) {
	if stopwatch := w.stopwatch.Load(); stopwatch != nil {
		what(*stopwatch)
	}
}

// Waiting sums up the open actions.
type Waiting struct {
	Open         Workload
	OldestReview time.Time // when it was asked for; zero if there is none
	FirstDue     time.Time // of those that are queued; likewise
}

// Waiting reads only what is open, so it takes no longer with a long history.
func (s *Store) Waiting(ctx context.Context) (w Waiting, err error) {
	err = s.read(ctx, func(q *session) error {
		w.Open = Workload{}
		var state action.State
		var n int
		var request, oldest int64
		var due instant
		q.each(`SELECT state, count(*), min(request), coalesce(min(nullif(due, 0)), 0) FROM actions WHERE`+isLive+`GROUP BY state`,
			args{at(s.now())}, []any{&state, &n, &request, &due}, func() {
				switch w.Open[state] = n; state {
				case action.Pending:
					oldest = request
				case action.Queued:
					w.FirstDue = due.time()
				default:
				}
			})
		q.row(`SELECT count(*) FROM outside WHERE in_doubt`, nil, &n)
		if w.Open[action.Unresolved] += n; oldest == 0 {
			return nil
		}
		e, err := q.entry(oldest)
		w.OldestReview = e.Time
		return err
	})
	return w, err
}
