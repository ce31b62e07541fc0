package store

import (
	"context"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// watchEvery is how soon one process notices another's write.
const watchEvery = 20 * time.Millisecond

// watcher polls the ledger on behalf of all who wait, and only while somebody
// does. A thousand held calls then cost one query, not a thousand.
type watcher struct {
	mu   sync.Mutex
	next *poll
}

// poll is one look at the entries from an index on.
type poll struct {
	from, size int64
	about      map[action.ID]bool
	err        error
	done       chan struct{}
}

// AwaitAction returns once the ledger has an entry about the action beyond the
// first size, whichever process wrote it. Without an action, any entry will do.
func (s *Store) AwaitAction(ctx context.Context, size int64, id action.ID) error {
	for {
		p := s.joinPoll(size)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.done:
			if p.err != nil || p.size > size && (id == "" || p.about[id]) {
				return p.err
			}
			size = max(size, p.size)
		}
	}
}

func (s *Store) joinPoll(from int64) *poll {
	w := &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		p := &poll{from: from, about: map[action.ID]bool{}, done: make(chan struct{})}
		w.next = p
		time.AfterFunc(watchEvery, func() {
			w.mu.Lock()
			w.next = nil
			w.mu.Unlock()
			p.err = s.read(context.Background(), p.look)
			close(p.done)
		})
	}
	w.next.from = min(w.next.from, from)
	return w.next
}

func (p *poll) look(q *session) error {
	var id action.ID
	q.row(`SELECT size FROM head`, nil, &p.size)
	q.each(`SELECT coalesce(action, '') FROM ledger WHERE idx >= $1 AND idx < $2`, args{p.from, p.size}, []any{&id}, func() { p.about[id] = true })
	return nil
}
