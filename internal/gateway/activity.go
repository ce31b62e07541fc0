package gateway

import (
	"context"
	"sync"
	"time"
)

// foldEvery is how often the index of activity is brought near the ledger's end.
const foldEvery = time.Second

// foldActivity does that until ctx ends or stop is called, which waits for it.
func (g *Gateway) foldActivity(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for pause := foldEvery; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			pause = foldEvery
			if err := g.State.Fold(ctx); err != nil && ctx.Err() == nil {
				g.options.Log.Warn("the index of activity is falling behind", "error", err)
				pause = time.Minute
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
