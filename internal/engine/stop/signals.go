package stop

import (
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// acknowledgeWithin is how long a stop waits for a receiver that cannot change its status.
const acknowledgeWithin = 2 * time.Second

// signal has the cut sent to the receivers, until stop is called.
func (r *run) signal(ctx context.Context) (stop func(), err error) {
	if len(r.Receivers) == 0 {
		return func() {}, nil
	}
	if err := r.Store.Signal(r.id, r.Receivers); err != nil {
		return nil, err
	}
	return r.SendSignals(ctx), nil
}

// awaitReceivers returns once none keeps the status from stopped, or the wait is over.
func (r *run) awaitReceivers(ctx context.Context, wait time.Duration) error {
	for start := time.Now(); ; {
		awaited := func(s store.Signalled) bool {
			_, excluded := r.Exclusion(s.Receiver)
			return s.Enforcer != "" && !s.Enforced && !excluded || !s.Acknowledged && time.Since(start) < acknowledgeWithin
		}
		all, err := r.Store.Signalled(ctx, r.id)
		if err != nil || r.now()-r.Quiesced >= wait.Milliseconds() || !slices.ContainsFunc(all, awaited) {
			return err
		}
		if !sleep.For(ctx, lookEvery) {
			return ctx.Err()
		}
	}
}
