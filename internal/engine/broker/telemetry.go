package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
)

// try is [Broker.pass], counted and traced.
func (b *Broker) try(ctx context.Context, p *proposal) (reply Reply, waitFor action.ID) {
	ctx, span := b.config.Telemetry.Act(ctx)
	reply, waitFor = b.pass(ctx, p)
	r := telemetry.Ruling{
		Action: cmp.Or(p.ruled, p.Action), Mandate: p.Mandate.ID, Tool: p.Tool, Verdict: p.Grounds.Verdict,
		Queued: p.Queued, Aside: p.Serves != nil || p.from.target != nil,
	}
	if p.found && p.from.Method == "" && !p.Queued && !r.Aside {
		r.Alias = p.from.Alias
	}
	if !p.Grounds.Unjudged {
		r.Category = p.Grounds.Category
	}
	switch {
	case reply.Refusal != nil:
		r.Action, r.Code = reply.Refusal.Action, reply.Refusal.Code
	case p.held && r.Verdict == action.Review:
		r.Code = action.ReviewPending
	}
	span.End(r)
	return reply, waitFor
}

// record is the store's commit, timed.
func (b *Broker) record(p *proposal) (store.Ruling, error) {
	began := time.Now()
	ruling, err := b.config.Store.Commit(&p.Proposal)
	b.config.Telemetry.Committed(time.Since(began))
	p.ruled, p.held = ruling.Action, ruling.Wait
	return ruling, err
}
