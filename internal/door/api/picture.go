package api

import (
	"context"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// drawingTime is how long one answer may spend on pictures.
const drawingTime = 3 * time.Second

// picture explains a request by the policy and the facts that the ledger has for
// it. Where those are erased, or the time is up, the recorded reason has to do.
func (s *server) picture(ctx context.Context, until time.Time, r store.Request) policy.Picture {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	bare := policy.Picture{Summary: r.Reason}
	if len(r.Facts) == 0 || ctx.Err() != nil {
		return bare
	}
	args, err := strictjson.ParseObject(r.Args)
	p := s.past.policy(ctx, s.Store, r.Policy)
	if err != nil || p == nil {
		return bare
	}
	call := policy.Call{Tool: r.Tool, Args: args, Mandate: r.Under, Now: r.Now}
	facts, _ := p.Recall(&call, p, r.Facts)
	return p.Picture(ctx, &call, facts, r.Decision)
}

// pastPolicies keeps a few of the ledger's policies compiled.
type pastPolicies struct {
	mu     sync.Mutex
	parsed map[string]*policy.Policy
}

const maxPastPolicies = 8

// policy returns nil for one that cannot be read.
func (c *pastPolicies) policy(ctx context.Context, from *store.Store, version string) *policy.Policy {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, known := c.parsed[version]; known {
		return p
	}
	source, files, err := from.PolicyText(ctx, version)
	if err != nil || source == nil {
		return nil
	}
	if c.parsed == nil || len(c.parsed) == maxPastPolicies {
		c.parsed = map[string]*policy.Policy{}
	}
	c.parsed[version], _ = policy.Parse("its policy", source, policy.Files(files).Read)
	return c.parsed[version]
}
