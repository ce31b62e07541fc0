package stop

import (
	"context"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// awaitReports gives those who were just allowed to act the rest of the wait to
// say what came of it. They need no gateway to be running.
func (r *run) awaitReports(ctx context.Context, limit time.Duration) error {
	for time.Duration(r.now()-r.Quiesced)*time.Millisecond < limit {
		if expects, err := r.Store.ExpectsReport(ctx, r.id); !expects || err != nil {
			return err
		}
		if !sleep.For(ctx, lookEvery) {
			return ctx.Err()
		}
	}
	return nil
}
