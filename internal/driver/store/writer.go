package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

// These bound how long a revocation can wait behind one transaction.
const (
	maxBatch = 256
	maxTurn  = 250 * time.Millisecond // after which it begins no further operation
)

var errClosed = errors.New("it is closed")

// An operation checks, then writes. It may refuse with an error only while it
// has written nothing, and then fails alone. A database error fails its batch.
type operation func(*tx) error

type job struct {
	run    operation
	urgent bool
	cuts   bool // it has revoked a mandate
	err    error
	done   chan struct{}

	withdrawn map[int64][]byte // the entries of it that are to be kept
	reached   kept.Mark        // by its batch
}

// tx is the transaction that a batch shares.
type tx struct {
	session
	tree  ledger.Tree
	key   *ledger.Key // signs the batch
	now   time.Time   // read once the head is locked
	began time.Time   // the same, on the monotonic clock

	standing  standing
	kept      *kept.Mark       // the folder's, if the connection is new
	withdrawn map[int64][]byte // by the operation that is running
	cuts      int              // made so far
	calls     int64            // intents and outcomes appended so far
}

// writer is the process's one writer. Whatever gathers while it waits for the
// disk goes into the next transaction, so that many callers share one sync.
type writer struct {
	store *Store

	mu             sync.Mutex
	urgent, normal []*job
	stopping       bool
	wake           chan struct{}
	stopped        chan struct{}
	succeeded      atomic.Pointer[trust] // nil if the last transaction failed
	heir           atomic.Pointer[heir]
	stopwatch      atomic.Pointer[Stopwatch]

	// Only the loop touches these.
	conn    *sql.Conn
	noted   time.Time // when it last wrote its row of processes
	trusted trust
}

func startWriter(s *Store) *writer {
	w := &writer{store: s, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go w.loop()
	return w
}

// write runs an operation and waits until it is durable. It takes no context:
// a caller that stopped waiting would not know what it had done.
func (s *Store) write(run operation) error { return s.writer.submit(&s.writer.normal, run) }

// writeFirst is write, ahead of all that is waiting.
func (s *Store) writeFirst(run operation) error { return s.writer.submit(&s.writer.urgent, run) }

func (w *writer) submit(queue *[]*job, run operation) error {
	j, began := &job{run: run, urgent: queue == &w.urgent, done: make(chan struct{})}, time.Now()
	w.mu.Lock()
	if w.stopping {
		w.mu.Unlock()
		return unavailable(errClosed)
	}
	*queue = append(*queue, j)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	w.mu.Unlock()
	if <-j.done; j.cuts && j.err == nil {
		w.tell(func(s Stopwatch) { s.Revoked(time.Since(began)) })
	}
	if j.withdrawn != nil && j.err == nil && w.store.keeper.folder != "" {
		w.store.keepOwn(j.withdrawn, j.reached)
	}
	return j.err
}

func (w *writer) stop() {
	w.mu.Lock()
	w.stopping = true
	close(w.wake)
	w.mu.Unlock()
	<-w.stopped
}

func (w *writer) loop() {
	defer close(w.stopped)
	defer w.disconnect()
	for range w.wake {
		for w.waiting() {
			batch, err := w.transact(context.Background())
			for _, j := range batch {
				if err != nil {
					j.err = unavailable(err)
				}
				close(j.done)
			}
		}
	}
}

func (w *writer) waiting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.urgent)+len(w.normal) > 0
}

// take removes every urgent job and up to limit others.
func (w *writer) take(limit int) []*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min(limit, len(w.normal))
	batch := w.urgent
	batch = append(batch, w.normal[:n]...)
	clear(w.normal[:n])
	w.urgent, w.normal = nil, w.normal[n:]
	return batch
}

// putBack returns jobs that were taken and not run to the front of their queue.
func (w *writer) putBack(jobs []*job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.normal = slices.Concat(jobs, w.normal)
}

// transact returns the jobs that are over, for good or ill.
func (w *writer) transact(ctx context.Context) (batch []*job, err error) {
	t := &tx{session: session{Store: w.store, ctx: ctx, timeout: w.store.db.Timeout()}}
	asked := time.Now()
	release, err := w.begin(t)
	if errors.Is(err, driver.ErrBadConn) { // it was lost while idle, and nothing has been written
		w.disconnect()
		release, err = w.begin(t)
	}
	locked := time.Now()
	w.tell(func(s Stopwatch) { s.Locked(locked.Sub(asked), err == nil) })
	if err != nil {
		w.disconnect()
		return w.take(1 << 30), err // all have waited long enough
	}
	defer release()
	// Taken only now, so that a revocation that came during the wait goes first.
	if batch, err = w.run(t, w.take(maxBatch)); err != nil {
		ctx, cancel := t.bounded()
		defer cancel()
		_, _ = w.conn.ExecContext(ctx, "ROLLBACK") // the database may have done so itself
		w.disconnect()
	}
	w.tell(func(s Stopwatch) { s.Wrote(len(batch), time.Since(locked), err == nil) })
	return batch, err
}

func (w *writer) begin(t *tx) (release func(), err error) {
	if w.conn == nil {
		// Not under the lock, which a disk that hangs would cost this write and every later one.
		t.kept = t.keeper.markIfAny()
		ctx, cancel := t.bounded()
		defer cancel()
		if w.conn, err = w.store.db.Pool().Conn(ctx); err != nil {
			return nil, err
		}
	}
	t.held = w.conn
	return w.store.db.Begin(t.ctx, w.conn)
}

func (w *writer) disconnect() {
	w.succeeded.Store(nil)
	if w.conn != nil {
		_ = w.conn.Close()
		w.conn = nil
	}
}

// run returns the batch without the jobs that it has left for the next.
func (w *writer) run(t *tx, batch []*job) ([]*job, error) {
	t.now, t.began = w.store.now().UTC().Truncate(time.Microsecond), time.Now()
	left := w.succeeded.Load()
	signed, err := w.loadHead(t)
	if err != nil {
		return batch, err
	}
	t.checkKept()
	if t.process != "" && (w.succeeded.Load() == nil || t.keeper.owing.Load()) {
		t.enlist() // a rollback may have taken its row
	}
	found := t.tree.Size()
	for i, j := range batch {
		if i > 0 && !j.urgent && time.Since(t.began) > maxTurn {
			w.putBack(batch[i:])
			batch = batch[:i]
			break
		}
		before, cuts := t.tree.Size(), t.cuts
		if j.err = j.run(t); j.err != nil && t.tree.Size() != before {
			t.fail(fmt.Errorf("an operation failed half way: %w", j.err))
		}
		j.cuts = t.cuts > cuts
		if j.withdrawn, t.withdrawn = t.withdrawn, nil; t.err != nil {
			return batch, t.err
		}
	}
	if t.tree.Size() != found {
		signed, err = t.key.Sign(t.tree.Checkpoint())
		t.fail(err)
		t.exec(`UPDATE head SET size = $1, peaks = $2, checkpoint = $3`, t.tree.Size(), t.tree.Peaks(), string(signed))
	}
	grown := t.trust(signed)
	// Nobody waits to see a process pass its own calls, and this is one more page to sync.
	ownCalls := left != nil && left.Size == found && t.calls > 0 && found+t.calls == grown.Size
	if t.process != "" && (!ownCalls || time.Since(w.noted) > time.Second) {
		t.exec(`UPDATE processes SET enforced = $2 WHERE id = $1`, t.process, grown.Size-1)
		w.noted = t.began
	}
	if t.exec("COMMIT"); t.err != nil {
		return batch, t.err
	}
	for _, j := range batch {
		if j.withdrawn != nil {
			j.reached = grown.mark()
		}
	}
	w.trusted = grown
	w.succeeded.Store(&grown)
	return batch, nil
}
