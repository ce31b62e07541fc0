package stop

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	lookEvery = 25 * time.Millisecond
	// noticeWithin is how long a live process is given to show that it has seen the cut.
	noticeWithin = time.Second
	// acknowledgeWithin is how long a stop waits for a receiver that cannot change its status.
	acknowledgeWithin = 2 * time.Second
)

// awaitOutcomes returns once no outcome can be learnt by waiting, or the time is up. The
// gateways do the cancelling and asking, having seen the incident.
func (r *run) awaitOutcomes(ctx context.Context, limit time.Duration) error {
	start, follow := time.Now(), r.Follow
	for {
		open, err := r.open(ctx)
		if err != nil {
			return err
		}
		processes, err := r.Store.Present(ctx)
		if err != nil {
			return err
		}
		awaited := slices.ContainsFunc(open, func(a store.Action) bool { return a.Awaited })
		running := len(processes) > 0
		lagging := slices.ContainsFunc(processes, func(p store.Process) bool { return p.Enforced < r.cut })
		switch over := time.Since(start) >= limit; {
		case awaited && !running && follow == nil:
			r.Unfollowed = "start one, and run the stop again"
			return nil
		case awaited && !running && over:
			r.Unfollowed = "the stop had no time to start one, so run it again with a longer wait"
			return nil
		case awaited && !running:
			stop, err := follow(ctx)
			if follow = nil; err != nil {
				r.Unfollowed = "none could be started: " + strings.ToValidUTF8(err.Error(), "\uFFFD")
				return nil
			}
			defer stop()
		case !over && follow != nil && time.Since(start) > noticeWithin && r.neglected(open, processes):
			if stop, err := follow(ctx); err == nil { // or else they may yet wake
				defer stop()
			}
			follow = nil
		case over, !running, !awaited && (!lagging || time.Since(start) > noticeWithin):
			return nil
		}
		if !pause(ctx, len(open)) {
			return ctx.Err()
		}
	}
}

// neglected reports whether a question is due that no process will ask, since
// those that are alive are paused.
func (r *run) neglected(open []store.Action, processes []store.Process) bool {
	return slices.ContainsFunc(open, func(a store.Action) bool { return a.Awaited && !a.Due.IsZero() && time.Since(a.Due) > 0 }) &&
		!slices.ContainsFunc(processes, func(p store.Process) bool { return p.Alive && p.Enforced >= r.cut })
}

// awaitLeases returns once no lease keeps the status from stopped, or the wait is over.
func (r *run) awaitLeases(ctx context.Context, wait time.Duration) error {
	return r.await(ctx, wait, func(sinceCut time.Duration) (int, bool, error) {
		leases, err := r.Store.Leases(ctx, r.id)
		if err == nil {
			err = r.Store.Lapse(leases, sinceCut)
		}
		return len(leases), slices.ContainsFunc(leases, func(l store.Lease) bool { return !l.Lapsed || !r.excludes(l.Holder) }), err
	})
}

// awaitReceivers does the same for the receivers of signals.
func (r *run) awaitReceivers(ctx context.Context, wait time.Duration) error {
	start := time.Now()
	return r.await(ctx, wait, func(time.Duration) (int, bool, error) {
		all, err := r.Store.Signalled(ctx, r.id)
		return len(all), slices.ContainsFunc(all, func(s store.Signalled) bool {
			return s.Enforcer != "" && !s.Enforced && !r.excludes(s.Receiver) || !s.Acknowledged && time.Since(start) < acknowledgeWithin
		}), err
	})
}

// awaitReports gives those who were just allowed to act the rest of the wait to
// say what came of it. They need no gateway to be running.
func (r *run) awaitReports(ctx context.Context, wait time.Duration) error {
	return r.await(ctx, wait, func(time.Duration) (int, bool, error) {
		expects, err := r.Store.ExpectsReport(ctx, r.id)
		return 0, expects, err
	})
}

func (r *run) excludes(name string) bool {
	_, excluded := r.Exclusion(name)
	return excluded
}

// await looks until nothing is awaited, or a look has begun with the wait over.
// The wait counts from the cut.
func (r *run) await(ctx context.Context, wait time.Duration, look func(sinceCut time.Duration) (rows int, awaited bool, err error)) error {
	for {
		sinceCut := max(0, time.Since(r.began)-time.Duration(r.Quiesced)*time.Millisecond)
		rows, awaited, err := look(sinceCut)
		if err != nil || !awaited || sinceCut >= wait {
			return err
		}
		if !pause(ctx, rows) {
			return ctx.Err()
		}
	}
}

// pause is longer after a look that read many rows.
func pause(ctx context.Context, rows int) bool {
	return sleep.For(ctx, lookEvery+time.Duration(rows)*time.Millisecond/10)
}
