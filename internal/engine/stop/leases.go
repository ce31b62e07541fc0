package stop

import (
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// awaitLeases returns once no lease keeps the status from stopped, or the wait is over.
func (r *run) awaitLeases(ctx context.Context, wait time.Duration) error {
	for {
		sinceCut := time.Since(r.began) - time.Duration(r.Quiesced)*time.Millisecond
		leases, err := r.Store.Leases(ctx, r.id)
		if err == nil {
			err = r.Store.Lapse(leases, sinceCut)
		}
		if err != nil || sinceCut >= wait || !slices.ContainsFunc(leases, r.awaits) {
			return err
		}
		if !sleep.For(ctx, lookEvery+time.Duration(len(leases))*time.Millisecond/10) {
			return ctx.Err()
		}
	}
}

func (r *run) awaits(l store.Lease) bool {
	_, excluded := r.Exclusion(l.Holder)
	return !l.Lapsed || !excluded
}
