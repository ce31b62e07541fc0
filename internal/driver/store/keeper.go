package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

const (
	// KeepEvery is how often a process compares the ledger with its kept folder, and
	// brings that up to date. Its own withdrawals do not wait for that.
	KeepEvery = time.Second
	// keepPatience is the longest that the folder's disk can hold anything up.
	keepPatience = 3 * time.Second
)

// withdraws reports whether an entry takes something away that a rollback would give back.
func withdraws(e *ledger.Entry) bool {
	switch e.Kind {
	case ledger.Credential:
		return e.Role == ""
	case ledger.Erasure:
		return e.By != byRetention
	case ledger.SigningKey:
		return e.By != ""
	case ledger.Cut, ledger.Freeze, ledger.Trip, ledger.Rotation:
		return true
	default:
		return false
	}
}

// keep has an entry kept before the running operation returns.
func (t *tx) keep(index int64, encoded []byte) {
	if t.withdrawn == nil {
		t.withdrawn = map[int64][]byte{}
	}
	t.withdrawn[index] = encoded
}

// keepAgain is for an earlier one, whose own process may have died before it could.
func (t *tx) keepAgain(index int64) {
	var encoded []byte
	if t.keeper.folder != "" && t.row(`SELECT entry FROM ledger WHERE idx = $1`, args{index}, &encoded) {
		t.keep(index, encoded)
	}
}

// keeper is a store's use of its kept folder. The zero keeper has none.
type keeper struct {
	folder kept.Folder
	stop   func()

	owing      atomic.Bool // the ledger has lost entries, and the folder's copies are not yet handed in
	barred     atomic.Bool // as of the last look
	unreadable atomic.Pointer[error]
	problem    atomic.Pointer[error]

	reading sync.Mutex // so that a disk that hangs ties up one thread, and not one for each look

	looking sync.Mutex
	handed  kept.Mark // the last that was missing
	nextKey string    // the last that this process said it has

	mu     sync.Mutex
	copied digests // its own withdrawals since the last look
}

type digests map[[sha256.Size]byte]bool

// Keep has the store notice a rollback by a folder, and keep there what it takes to
// recover from one. Call it once, before any other use.
func (s *Store) Keep(folder kept.Folder) {
	ctx, cancel := context.WithCancel(context.Background())
	s.keeper.folder, s.keeper.copied = folder, digests{}
	s.keeper.stop = func() {
		cancel()
		// A hook's process lasts for one call, and must not pay for a sync.
		s.keeper.note(patiently(func() error { return s.look(context.Background(), false) }))
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(KeepEvery):
				_ = s.KeepNow(ctx) // KeepProblem has it
			}
		}
	}()
}

// KeepNow compares the ledger with the folder, and brings that up to date.
func (s *Store) KeepNow(ctx context.Context) error {
	err := s.look(ctx, true)
	s.keeper.note(err)
	return err
}

// KeepProblem says why the folder is not up to date, if so.
func (s *Store) KeepProblem() error {
	if err := s.keeper.problem.Load(); err != nil {
		return fmt.Errorf("cannot keep the ledger's checkpoint and revocations in %s, so a rollback could undo them unnoticed: %w", s.keeper.folder, *err)
	}
	return nil
}

// RolledBack reports whether the last look found that a recovery is owed. Closing takes one.
func (s *Store) RolledBack() bool { return s.keeper.barred.Load() }

// note leaves out the database's failures, which show by themselves.
func (k *keeper) note(err error) {
	switch {
	case err == nil:
		k.problem.Store(nil)
	case !errors.Is(err, ErrUnavailable):
		k.problem.Store(&err)
	}
}

func patiently(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-time.After(keepPatience):
		return fmt.Errorf("that took more than %v", keepPatience)
	}
}

func (k *keeper) mark() (kept.Mark, error) {
	found := make(chan kept.Mark, 1)
	err := patiently(func() error {
		k.reading.Lock()
		defer k.reading.Unlock()
		mark, err := k.folder.Mark()
		found <- mark
		return err
	})
	if err != nil {
		k.unreadable.Store(&err)
		return kept.Mark{}, err
	}
	k.unreadable.Store(nil)
	return <-found, nil
}

func (k *keeper) markIfAny() *kept.Mark {
	if k.folder == "" {
		return nil
	}
	mark, err := k.mark()
	if err != nil {
		return nil
	}
	return &mark
}

// checkKept is for a transaction on a new connection, which may lead to another database.
func (t *tx) checkKept() {
	if t.kept != nil && t.kept.Checkpoint != t.tree.Checkpoint() && !t.holds(t.kept.Checkpoint) && t.err == nil {
		t.lose(*t.kept)
	}
}

// lose is [tx.miss] for a mark of this process's own.
func (t *tx) lose(m kept.Mark) {
	t.miss(m)
	t.keeper.owing.Store(t.keeper.folder != "")
}

func (s *Store) holdsMark(ctx context.Context, m kept.Mark) (held bool, err error) {
	err = s.read(ctx, func(q *session) error {
		held = q.holds(m.Checkpoint)
		return nil
	})
	return held, err
}

// keepOwn keeps what an operation withdrew, before its caller hears of it. That
// stands whether or not this succeeds.
func (s *Store) keepOwn(entries map[int64][]byte, reached kept.Mark) {
	k := &s.keeper
	k.note(patiently(func() error {
		k.mu.Lock()
		defer k.mu.Unlock()
		for {
			mark, markErr := k.folder.Mark()
			// A mark that the ledger lacks is evidence, and stays. But the database may have
			// gone just after the commit, which is when the new mark matters most.
			var held bool
			unknown := s.readWithin(context.Background(), keepPatience/3, func(q *session) error {
				held = q.holds(mark.Checkpoint)
				return nil
			}) != nil
			var lines [][]byte
			for index, encoded := range entries {
				if !k.copied[sha256.Sum256(encoded)] && (!held || index >= mark.Copied) {
					lines = append(lines, encoded)
				}
			}
			if err := k.folder.Add(lines); err != nil {
				return err
			}
			for _, encoded := range lines {
				k.copied[sha256.Sum256(encoded)] = true
			}
			if markErr != nil || mark.Size >= reached.Size || !held && !unknown {
				return markErr
			}
			reached.Copied = mark.Copied
			if replaced, err := k.folder.Advance(mark, reached, true); replaced || err != nil {
				return err
			}
		}
	}))
}

// look reads the mark before the head, so that a head behind it is no race.
func (s *Store) look(ctx context.Context, sync bool) error {
	k := &s.keeper
	k.looking.Lock()
	defer k.looking.Unlock()
	if k.folder == "" || ctx.Err() != nil {
		return nil
	}
	mark, err := k.mark()
	if err != nil {
		return err
	}
	h, err := s.readHead(ctx)
	if err != nil || h.moved != "" {
		return err
	}
	s.showNextKey(h.nextKey)
	held := mark.Signed == string(h.signed)
	if !held {
		if held, err = s.holdsMark(ctx, mark); err != nil {
			return err
		}
	}
	k.barred.Store(h.barred || !held && !h.covers(mark))
	if k.owing.Load() || !held && (!h.barred || k.handed != mark) {
		if _, err := s.handIn(ctx, k.folder, mark); err != nil {
			return err
		}
		k.handed = mark
		k.owing.Store(false)
	}
	if mark.Signed == string(h.signed) && mark.Copied == h.size || !held && (h.barred || !h.covers(mark)) {
		return nil
	}

	next := kept.Mark{Signed: string(h.signed), Recovered: int64(h.recovered), Copied: h.size}
	key, err := s.signerOf(h.signed)
	if err == nil {
		next.Key = key.String()
		next.Checkpoint, err = h.open(key)
	}
	if err != nil {
		return unavailable(err)
	}
	from := mark.Copied
	if !held {
		from = 0
	}
	if err := s.copyWithdrawals(ctx, from, h.size); err != nil {
		return err
	}
	_, err = k.folder.Advance(mark, next, sync)
	return err
}

func (s *Store) signerOf(signed []byte) (ledger.PublicKey, error) {
	if last := s.writer.succeeded.Load(); last != nil {
		if _, err := last.key.Open(signed); err == nil {
			return last.key.PublicKey, nil
		}
	}
	key, err := s.keys.Signer(signed)
	if err != nil {
		return ledger.PublicKey{}, err
	}
	return key.PublicKey, nil
}

func (s *Store) copyWithdrawals(ctx context.Context, from, to int64) error {
	k := &s.keeper
	k.mu.Lock()
	known := k.copied
	k.copied = digests{}
	k.mu.Unlock()
	if from == 0 { // as on a new branch, where an index is no longer what it was
		if _, err := k.folder.Each(func(_ ledger.Entry, encoded []byte) error {
			known[sha256.Sum256(encoded)] = true
			return nil
		}); err != nil {
			return err
		}
	}
	const page = 1000
	for found := page; found == page; {
		var lines [][]byte
		found = 0
		err := s.read(ctx, func(q *session) error {
			var index int64
			var encoded []byte
			q.each(`SELECT idx, ledger.entry FROM withdrawals JOIN ledger ON idx = withdrawals.entry
				WHERE withdrawals.entry >= $1 AND withdrawals.entry < $2 ORDER BY withdrawals.entry LIMIT $3`,
				args{from, to, page}, []any{&index, &encoded}, func() {
					if found, from = found+1, index+1; !known[sha256.Sum256(encoded)] {
						lines = append(lines, encoded)
					}
				})
			return nil
		})
		if err == nil {
			err = errors.Join(k.folder.Add(lines), s.retireRotated(lines))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
