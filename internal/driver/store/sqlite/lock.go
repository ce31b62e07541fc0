package sqlite

import (
	"errors"
	"fmt"
	"time"
)

var errLocked = fmt.Errorf("another Proviso process has held the state's lock for over %s: resume or end that process", LockTimeout)

// turns makes processes take turns at writing. SQLite's own lock is what keeps
// the data safe, but it is polled, so a busy gateway could starve a revocation.
//
// A process waits for the write lock while holding a turnstile. The one that
// is writing cannot come round again without passing that first.
type turns struct {
	turnstile, write latch
	own              chan struct{} // full while a goroutine is using the two, which keep out only other processes
}

func (db *Database) openTurns() (err error) {
	db.turns.own = make(chan struct{}, 1)
	if db.turns.turnstile, err = openLatch(db.lockPath("turnstile")); err != nil {
		return err
	}
	if db.turns.write, err = openLatch(db.lockPath("write")); err != nil {
		return errors.Join(err, db.turns.turnstile.Close())
	}
	return nil
}

func (t *turns) take() (release func(), err error) {
	deadline := time.Now().Add(LockTimeout)
	select {
	case t.own <- struct{}{}: // without the cost of a timer
	default:
		select {
		case t.own <- struct{}{}:
		case <-time.After(LockTimeout):
			return nil, errLocked
		}
	}
	if err = acquire(t.turnstile, deadline); err == nil {
		err = acquire(t.write, deadline)
		_ = t.turnstile.Unlock() // it fails only for a closed file, which holds no lock
	}
	if err != nil {
		<-t.own
		return nil, err
	}
	return t.release, nil
}

func (t *turns) release() {
	_ = t.write.Unlock()
	<-t.own
}

func (t *turns) close() error { return errors.Join(t.turnstile.Close(), t.write.Close()) }

func acquire(lock interface{ TryLock() (bool, error) }, deadline time.Time) error {
	// Polling, because a blocked flock call cannot be called off.
	for pause := 50 * time.Microsecond; ; pause = min(pause+pause/4, 2*time.Millisecond) {
		if ok, err := lock.TryLock(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errLocked
		}
		time.Sleep(pause)
	}
}
