// Package queue does the work that falls due: it tries queued actions, moves
// runs on, and asks what became of those in doubt.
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
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

const (
	workers = 64
	// planners is how many of them may move runs. A step can take long, and must
	// not keep other actions waiting, or the questions that a stop needs answered.
	planners = workers / 2
	// lookEvery is how soon work is noticed that another process made due.
	lookEvery = 100 * time.Millisecond
)

// Queue is one process's share of the work.
type Queue struct {
	store  *store.Store
	broker *broker.Broker
	runner *workflow.Runner
	log    *slog.Logger
	wake   chan struct{}

	mu     sync.Mutex
	busy   map[action.ID]bool // true if it moves a run
	moving int
}

// New returns a queue that does nothing until [Queue.Run].
func New(s *store.Store, b *broker.Broker, runner *workflow.Runner, log *slog.Logger) *Queue {
	return &Queue{store: s, broker: b, runner: runner, log: log, wake: make(chan struct{}, 1), busy: map[action.ID]bool{}}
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

// Run works on a share until ctx ends, then gives what is under way the grace to finish.
func (q *Queue) Run(ctx context.Context, share store.Share, grace time.Duration) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var running sync.WaitGroup
	for ctx.Err() == nil {
		for _, a := range q.claim(ctx, share) {
			switch {
			case a.State.Waiting() && a.Directed:
				running.Go(func() { q.finish(a.ID, q.runner.Try(work, a)) })
			case a.State.Waiting():
				running.Go(func() { q.finish(a.ID, q.broker.Try(work, a)) })
			case a.IsRun():
				running.Go(func() { q.finish(a.ID, q.runner.Advance(work, a.ID)) })
			default:
				running.Go(func() { q.finish(slot(a), q.ask(ctx, a)) })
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

// slot names the work on an action. A look-up past a fence has one of its own,
// since the attempt that it asks about may still hold a worker.
func slot(a store.Action) action.ID {
	if a.State == action.Started {
		return a.ID + " (look-up)"
	}
	return a.ID
}

// claim returns as much due work as there are idle workers for.
func (q *Queue) claim(ctx context.Context, share store.Share) (claimed []store.Action) {
	due, err := q.store.Due(ctx, share, workers)
	if err != nil {
		q.log.Error("cannot read the queue", "error", err)
		time.Sleep(time.Second)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, a := range due {
		if _, busy := q.busy[slot(a)]; busy || len(q.busy) == workers || a.Running() && q.moving == planners {
			continue
		}
		if q.busy[slot(a)] = a.Running(); a.Running() {
			q.moving++
		}
		claimed = append(claimed, a)
	}
	return claimed
}

func (q *Queue) finish(id action.ID, err error) {
	if err != nil {
		q.log.Warn("queued work is put off", "action", id, "error", err)
		time.Sleep(time.Second) // it is still due, and must not spin
	}
	q.mu.Lock()
	if q.busy[id] {
		q.moving--
	}
	delete(q.busy, id)
	q.mu.Unlock()
	q.look()
}
