package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The limits of listening for answers that their callers have given up on.
const (
	listenFor    = 10 * time.Minute
	maxListening = 1024 // for each server
)

var errNoLateAnswer = fmt.Errorf("it did not answer in a further %v", listenFor)

// overdue is the failure of a request whose answer is still listened for.
type overdue struct{ error }

func (e overdue) Unwrap() error { return e.error }

func isOverdue(err error) bool {
	_, ok := errors.AsType[overdue](err)
	return ok
}

// awaited is a request that may outlast its caller.
type awaited[T any] struct {
	// run makes the request. It sets sent before the first byte leaves, and
	// returns soon after its context ends.
	run  func(ctx context.Context, sent *atomic.Bool) (T, error)
	late func(T, error) // nil if nobody wants a late answer
	// cancelsByClosing means that ending run is how the server learns of a
	// cancellation, so only a timeout leaves it running.
	cancelsByClosing bool
}

// await returns what a.run does, unless ctx ends after the request has left.
// Then it returns an [overdue], and what run returns goes to a.late instead.
func await[T any](ctx context.Context, srv *server, a awaited[T]) (T, error) {
	var (
		sent   atomic.Bool
		answer T
		err    error
	)
	live, hangUp := context.WithCancelCause(srv.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer hangUp(nil)
		answer, err = a.run(live, &sent)
	}()
	select {
	case <-done:
		return answer, err
	case <-ctx.Done():
	}

	cause := context.Cause(ctx)
	listen := func() {
		limit := time.AfterFunc(listenFor, func() { hangUp(errNoLateAnswer) })
		<-done
		limit.Stop()
		a.late(answer, err)
	}
	mayListen := a.late != nil && sent.Load() && (!a.cancelsByClosing || errors.Is(cause, errTimeout))
	if mayListen && srv.listeners.start(listen) {
		var none T
		return none, overdue{cause}
	}
	hangUp(cause)
	<-done
	return answer, err
}

// listeners are the goroutines that wait for one server's late answers.
type listeners struct {
	mu      sync.Mutex
	count   int
	closed  bool
	running sync.WaitGroup
}

// start runs listen, or reports false if there is no room for it.
func (l *listeners) start(listen func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.count == maxListening {
		return false
	}
	l.count++
	l.running.Go(func() {
		listen()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count--
	})
	return true
}

// close waits for those that have started, and lets no other start.
func (l *listeners) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.running.Wait()
}
