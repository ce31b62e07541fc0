package broker

import (
	"context"
	"errors"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const attendEvery = 500 * time.Millisecond

// ErrCancelled ends the context of a call whose client wants the work stopped,
// and has not merely left.
var ErrCancelled = errors.New("the client cancelled the call")

// attend stands between a task and the client that waits for it, until ctx ends.
// Any process may learn how the task ended, but only this one can ask the client.
func (b *Broker) attend(ctx context.Context, p *proposal, permit *store.Permit, task string) {
	if accepted := p.from.Client.Accepted; accepted != nil {
		accepted()
	}
	err := b.supply(ctx, p, permit, task)
	if err != nil && ctx.Err() == nil || errors.Is(context.Cause(ctx), ErrCancelled) {
		b.config.Log.InfoContext(ctx, "asking the server to cancel a task", "action", permit.Action, "error", errors.Join(err, context.Cause(ctx)))
		_ = p.target.CancelTask(context.WithoutCancel(ctx), task) // only its end says what it did
	}
}

// supply gives a task the input that it asks for.
func (b *Broker) supply(ctx context.Context, p *proposal, permit *store.Permit, task string) error {
	given := map[string]bool{} // a server may take a while to stop asking
	for round := 1; ; {
		select {
		case <-time.After(attendEvery):
		case <-ctx.Done():
			return nil
		}
		state := p.target.Poll(ctx, task)
		if state.Outcome != action.Accepted || state.Wants == nil {
			continue
		}
		if mcpwire.Get(state.Wants, "inputRequests") == nil {
			p.target.Attend(ctx, task, b.caller(ctx, p, permit))
			continue
		}
		requests := mcpwire.Without(mcpwire.Get(state.Wants, "inputRequests"), func(key []byte) bool { return given[string(key)] })
		if requests == nil {
			continue
		}
		responses, err := b.gatherInput(ctx, p, requests, round)
		if round++; err == nil && responses != nil {
			if err = usePermit(b.nextRound(ctx, permit, responses)); err == nil {
				err = p.target.UpdateTask(ctx, task, responses)
			}
		}
		if err != nil {
			return err
		}
		for key := range mcpwire.Members(responses) {
			given[string(key)] = true
		}
	}
}
