// Package sleep has waits that end with their context.
package sleep

import (
	"context"
	"time"
)

// For waits, and reports false if ctx has ended.
func For(ctx context.Context, d time.Duration) bool { return OrWake(ctx, d, nil) }

// OrWake is [For], but also returns when it can receive from wake.
func OrWake(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
