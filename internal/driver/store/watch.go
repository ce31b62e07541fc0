package store

import (
	"context"
	"sync"
	"time"
)

// watchEvery is how soon one process notices another's write.
const watchEvery = 20 * time.Millisecond

// watcher polls the ledger's size on behalf of all who wait, and only while
// somebody does.
type watcher struct {
	size func(context.Context) (int64, error)

	mu   sync.Mutex
	next *poll
}

type poll struct {
	size int64
	err  error
	done chan struct{}
}

// Await returns once the ledger has more than size entries, whichever process
// wrote them.
func (s *Store) Await(ctx context.Context, size int64) error {
	for {
		p := s.watcher.join()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.done:
			if p.err != nil || p.size > size {
				return p.err
			}
		}
	}
}

func (w *watcher) join() *poll {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		p := &poll{done: make(chan struct{})}
		w.next = p
		time.AfterFunc(watchEvery, func() {
			p.size, p.err = w.size(context.Background())
			w.mu.Lock()
			w.next = nil
			w.mu.Unlock()
			close(p.done)
		})
	}
	return w.next
}
