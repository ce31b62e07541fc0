package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// maxBatch bounds how long a revocation can wait behind one transaction.
const maxBatch = 256

// An operation checks, then writes. It may refuse with an error only while it
// has written nothing, and then fails alone. A database error fails its batch.
type operation func(*tx) error

type job struct {
	run  operation
	err  error
	done chan struct{}
}

// tx is the transaction that a batch shares.
type tx struct {
	session
	tree  ledger.Tree
	key   *ledger.Key // signs the batch
	now   time.Time   // read once the head is locked
	began time.Time   // the same, on the monotonic clock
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

	// Only the loop touches these.
	conn       *sql.Conn
	statements statements
	key        *ledger.Key       // the one that signed trusted
	trusted    ledger.Checkpoint // the last head that this process signed or checked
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
	j := &job{run: run, done: make(chan struct{})}
	w.mu.Lock()
	if w.stopping {
		w.mu.Unlock()
		return unavailable(errors.New("it is closed"))
	}
	*queue = append(*queue, j)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	w.mu.Unlock()
	<-j.done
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

func (w *writer) transact(ctx context.Context) (batch []*job, err error) {
	release, err := w.begin(ctx)
	if err != nil {
		w.disconnect()
		return w.take(1 << 30), err // all have waited long enough
	}
	defer release()
	// Taken only now, so that a revocation that came during the wait goes first.
	batch = w.take(maxBatch)
	if err := w.run(ctx, batch); err != nil {
		_, _ = w.conn.ExecContext(ctx, "ROLLBACK") // the database may have done so itself
		w.disconnect()
		return batch, err
	}
	return batch, nil
}

func (w *writer) begin(ctx context.Context) (release func(), err error) {
	if w.conn == nil {
		if w.conn, err = w.store.db.Pool().Conn(ctx); err != nil {
			return nil, err
		}
		w.statements.db, w.statements.on = w.store.db, w.conn
	}
	return w.store.db.Begin(ctx, w.conn)
}

func (w *writer) disconnect() {
	if w.conn != nil {
		w.statements.close()
		_ = w.conn.Close()
		w.conn = nil
	}
}

func (w *writer) run(ctx context.Context, batch []*job) error {
	t := &tx{session: session{Store: w.store, ctx: ctx, statements: &w.statements}}
	t.now, t.began = w.store.now().UTC().Truncate(time.Microsecond), time.Now()
	if err := w.loadHead(t); err != nil {
		return err
	}
	t.key = w.key
	for _, j := range batch {
		before := t.tree.Size()
		if j.err = j.run(t); j.err != nil && t.tree.Size() != before {
			t.fail(fmt.Errorf("an operation failed half way: %w", j.err))
		}
		if t.err != nil {
			return t.err
		}
	}
	grown := t.tree.Checkpoint()
	if grown != w.trusted {
		signed, err := t.key.Sign(grown)
		t.fail(err)
		t.exec(`UPDATE head SET size = $1, peaks = $2, checkpoint = $3`, grown.Size, t.tree.Peaks(), string(signed))
	}
	if t.process != "" {
		t.exec(`UPDATE processes SET enforced = $2 WHERE id = $1`, t.process, grown.Size-1)
	}
	if t.exec("COMMIT"); t.err != nil {
		return t.err
	}
	w.trusted, w.key = grown, t.key
	return nil
}

// loadHead refuses a head that this ledger's key did not sign. Otherwise the
// next write would put a good signature on a rewritten history.
func (w *writer) loadHead(t *tx) error {
	var h head
	if !t.row(`SELECT size, peaks, checkpoint FROM head`, nil, &h.size, &h.peaks, &h.signed) {
		return cmp.Or(t.err, errors.New("the ledger's head is missing"))
	}
	var err error
	if t.tree, err = ledger.NewTree(h.size, h.peaks); err == nil && t.tree.Checkpoint() == w.trusted {
		return nil
	}
	var vouched ledger.Checkpoint
	key := w.key
	if key != nil {
		vouched, err = h.open(key.PublicKey)
	}
	if key == nil || err != nil { // another process may have rotated it
		if key, err = w.store.keys.Signer(h.signed); err == nil {
			vouched, err = h.open(key.PublicKey)
		}
	}
	if err != nil {
		return fmt.Errorf("the ledger's head cannot be trusted: %w; run `proviso ledger verify`", err)
	}
	if w.trusted.Size > 0 && vouched.Size <= w.trusted.Size {
		return fmt.Errorf("the ledger was replaced or cut short while in use, from %d entries to %d", w.trusted.Size, vouched.Size)
	}
	w.trusted, w.key = vouched, key
	return nil
}
