// Package queue does the work that falls due: it tries queued actions, and asks
// what became of those in doubt.
//
// The store is the queue. There are no leases: any number of processes may pick
// up the same action, and the commit lets one through.
package queue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

const (
	workers = 64
	// lookEvery is how soon work is noticed that another process made due.
	lookEvery = 100 * time.Millisecond
)

// Queue is one process's share of the work.
type Queue struct {
	store  *store.Store
	broker *broker.Broker
	log    *slog.Logger
	wake   chan struct{}

	mu   sync.Mutex
	busy map[action.ID]bool
}

// New returns a queue that does nothing until [Queue.Run].
func New(s *store.Store, b *broker.Broker, log *slog.Logger) *Queue {
	return &Queue{store: s, broker: b, log: log, wake: make(chan struct{}, 1), busy: map[action.ID]bool{}}
}

// Add is [broker.Broker.Enqueue], and starts on the order at once if it is due.
func (q *Queue) Add(o broker.Order) (action.ID, *action.Refusal, error) {
	defer q.look()
	return q.broker.Enqueue(o)
}

func (q *Queue) look() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, then gives what is under way the grace to finish.
// Without attempts it only asks about outcomes, which suits a process that may
// end at any moment.
func (q *Queue) Run(ctx context.Context, attempts bool, grace time.Duration) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var running sync.WaitGroup
	for ctx.Err() == nil {
		for _, a := range q.claim(ctx, attempts) {
			if a.State.Waiting() {
				running.Go(func() { q.finish(a.ID, q.broker.Try(work, a)) })
			} else {
				running.Go(func() { q.finish(a.ID, q.ask(ctx, a)) })
			}
		}
		select {
		case <-ctx.Done():
		case <-q.wake:
		case <-time.After(lookEvery):
		}
	}
	defer time.AfterFunc(grace, abandon).Stop()
	running.Wait()
}

func (q *Queue) ask(ctx context.Context, a store.Action) error {
	if !a.State.InDoubt() { // it has run out, which only needs recording
		return q.store.Sweep(ctx)
	}
	return q.broker.Ask(ctx, a.ID)
}

// claim returns as much due work as there are idle workers for.
func (q *Queue) claim(ctx context.Context, attempts bool) (claimed []store.Action) {
	due, err := q.store.Due(ctx, attempts, workers)
	if err != nil {
		q.log.Error("cannot read the queue", "error", err)
		time.Sleep(time.Second)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, a := range due {
		if len(q.busy) < workers && !q.busy[a.ID] {
			q.busy[a.ID] = true
			claimed = append(claimed, a)
		}
	}
	return claimed
}

func (q *Queue) finish(id action.ID, err error) {
	if err != nil {
		q.log.Warn("queued work is put off", "action", id, "error", err)
		time.Sleep(time.Second) // it is still due, and must not spin
	}
	q.mu.Lock()
	delete(q.busy, id)
	q.mu.Unlock()
	q.look()
}
