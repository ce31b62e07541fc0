package gateway

import (
	"context"
	"time"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	retainEvery = time.Hour
	// leastRetention catches 30m that was meant as months.
	leastRetention = time.Hour
)

func (c *Config) readRetention(r *configReader, n *yamlfile.Node) {
	if n == nil {
		return
	}
	if fields, err := n.Fields("payloads", "facts"); r.ok(err) {
		setting(r, &c.retention.Payloads, fields.Get("payloads"), readRetained)
		setting(r, &c.retention.Facts, fields.Get("facts"), readRetained)
	}
}

func readRetained(n *yamlfile.Node) (time.Duration, error) {
	d, err := n.Duration()
	if err == nil && d < leastRetention {
		return 0, n.Errorf("what is erased is gone for good, so this must be at least 1h; write days, as in 90d, or leave it out to erase nothing")
	}
	return d, err
}

// retain erases what is past its time, now and then.
func (g *Gateway) retain(ctx context.Context) {
	for more := g.config.retention != (store.Retention{}); more; more = sleep.For(ctx, retainEvery) {
		switch erased, err := g.State.Retain(ctx, g.config.retention); {
		case err != nil && ctx.Err() == nil:
			g.options.Log.Warn("not all that is past its retention was erased; it is tried again in an hour", "error", err)
		case erased > 0:
			g.options.Log.Info("erased the payloads that were past their retention", "entries", erased)
		}
	}
}

// watchKept logs when the kept folder fails, which holds nothing back, and when it works again.
func (g *Gateway) watchKept(ctx context.Context) {
	for failing := false; sleep.For(ctx, store.KeepEvery); {
		switch err := g.State.KeepProblem(); {
		case err != nil && !failing:
			failing = true
			g.options.Log.Error(err.Error())
		case err == nil && failing:
			failing = false
			g.options.Log.Info("the kept folder is up to date again")
		}
	}
}
