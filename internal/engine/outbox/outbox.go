// Package outbox delivers what the store has queued for receivers, at least once.
// Any number of processes may share the work.
package outbox

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/driver/notify"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	lookEvery = 200 * time.Millisecond
	// grace is how long an attempt may go on at shutdown. One that is cut off is made again.
	grace = 2 * time.Second
	// signalsAtOnce lets a large tree through. Other notices go one by one, and so mostly in order.
	signalsAtOnce = 8

	firstWait, longestWait = time.Second, 5 * time.Minute
	longestAsked           = time.Hour
)

// Outbox is one process's share of the deliveries.
type Outbox struct {
	Store *store.Store
	URL   string // the gateway's, for links
	// Report returns a stop's report as JSON.
	Report func(ctx context.Context, id mandate.ID, entry int64) ([]byte, error)
	Log    *slog.Logger
}

// Deliver sends until ctx ends. Each receiver has a goroutine to itself, so none
// waits for another.
func (o *Outbox) Deliver(ctx context.Context, receivers []*notify.Receiver) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, abandon) })
	var lanes sync.WaitGroup
	for _, r := range receivers {
		lanes.Go(func() {
			for ctx.Err() == nil {
				sleep.For(ctx, o.round(work, r))
			}
		})
	}
	lanes.Wait()
}

// Keep gives up old messages, and keeps declared the receivers that are, until ctx ends.
func (o *Outbox) Keep(ctx context.Context, receivers []notice.Receiver) {
	for ctx.Err() == nil {
		dropped, err := o.Store.DropOld(ctx)
		for name, count := range dropped {
			o.Log.Error("messages were given up", "receiver", name, "count", count, "after", store.KeepMessages)
		}
		if sleep.For(ctx, store.DeclareEvery) {
			err = errors.Join(err, o.Store.Declare(ctx, receivers))
		}
		if err != nil {
			o.Log.Error("cannot tend the outbox", "error", err)
		}
	}
}

// round sends what is due, and returns how long to rest.
func (o *Outbox) round(ctx context.Context, r *notify.Receiver) time.Duration {
	limit := 1
	if r.Kind == notice.Signals {
		limit = signalsAtOnce
	}
	claimed, err := o.Store.Claim(ctx, r.Name, limit)
	if err != nil {
		o.Log.Error("cannot read the outbox", "error", err)
		return 5 * time.Second
	}
	if len(claimed) == 0 {
		return lookEvery
	}
	var attempts sync.WaitGroup
	rests := make([]time.Duration, len(claimed))
	for i, m := range claimed {
		attempts.Go(func() { rests[i] = o.attempt(ctx, r, m) })
	}
	attempts.Wait()
	return slices.Max(rests)
}

func (o *Outbox) attempt(ctx context.Context, r *notify.Receiver, m store.Message) (rest time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, store.ClaimFor*3/4) // or another node would send it too
	defer cancel()
	n, stale, err := o.notice(ctx, m)
	if err == nil && stale && r.Kind == notice.Slack {
		err = o.Store.Withdraw(m)
	} else if err == nil {
		if err = r.Send(ctx, n, time.Now()); err == nil {
			err = o.Store.Delivered(m)
		}
	}
	if err == nil {
		return 0
	}
	problem, wait := "the gateway could not make or record it: see its log", backOff(m.Attempts)
	rest = lookEvery
	if failure, ok := errors.AsType[*notify.FailureError](err); ok {
		rest = max(rest, min(failure.Wait, longestAsked))
		problem, wait = failure.Problem, max(wait, rest)
	}
	err = errors.Join(err, o.Store.Undelivered(m, problem, wait))
	o.Log.Warn("a message was not delivered", "receiver", r.Name, "event", m.Event, "attempt", m.Attempts, "next_in", wait.Round(time.Second), "error", err)
	return rest
}

// backOff doubles with each attempt, less up to a quarter by chance.
func backOff(attempts int) time.Duration {
	wait := min(firstWait<<min(attempts-1, 20), longestWait)
	return wait - rand.N(wait/4)
}
