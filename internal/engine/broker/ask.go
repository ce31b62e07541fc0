package broker

import (
	"context"
	"errors"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/reconcile"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// Ask tries to learn the outcome of an action in doubt: from its task, or by
// its tool's declared look-up. Both only read, so they go on after a cut.
func (b *Broker) Ask(ctx context.Context, id action.ID) error {
	q, err := b.config.Store.Question(ctx, id)
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	var args map[string]any
	if err == nil {
		args, err = strictjson.ParseObject(q.Args)
	}
	switch lookup := b.config.Lookups[q.Tool]; {
	case err == nil && q.Task != "":
		err = b.followTask(ctx, q, args)
	case err == nil && lookup != nil:
		err = b.lookUp(ctx, q, args, lookup)
	default:
		err = b.askLater(id, err)
	}
	if errors.Is(err, store.ErrNotDue) { // another process has asked
		return nil
	}
	return err
}

// askLater passes up a question that cannot be put just now.
func (b *Broker) askLater(id action.ID, why error) error {
	_, err := b.config.Store.Ask(id, "", nil)
	if err == nil && why != nil {
		b.config.Log.Warn("cannot ask what became of an action", "action", id, "error", b.secrets.hideText(why.Error()))
	}
	return err
}

func (b *Broker) followTask(ctx context.Context, q store.Question, args map[string]any) error {
	t, down := b.config.Servers.Named(ctx, q.Tool)
	if err := b.askLater(q.ID, down); err != nil || down != nil {
		return err
	}
	if q.Halted {
		_ = t.CancelTask(ctx, q.Task) // neither its success nor its failure says what the task did
	}
	answer := t.Poll(ctx, q.Task)
	if answer.Outcome == action.Accepted || answer.Outcome == action.NotSent || ctx.Err() != nil {
		return nil //nolint:nilerr // nothing was learnt, and the next question is booked
	}
	chain, err := b.config.Store.Chain(ctx, q.Mandate)
	if err != nil {
		return err
	}
	call := policy.Call{Tool: q.Tool, Args: args, Mandate: &chain[0].Mandate, Now: b.config.Now()}
	return b.config.Store.Finish(q.ID, b.secrets.hide(answer), b.secrets.hideFacts(b.Policy().Observe(&call, answer.Result)))
}

func (b *Broker) lookUp(ctx context.Context, q store.Question, args map[string]any, lookup *reconcile.Lookup) error {
	first, err := b.config.Store.Answer(ctx, q.ID)
	if err != nil {
		return b.askLater(q.ID, err)
	}
	question, err := lookup.Args(args, q.Key, mcpwire.Get(first.Result, "structuredContent"))
	if err != nil {
		return b.askLater(q.ID, err)
	}
	t, err := b.config.Servers.Named(ctx, lookup.Tool)
	if err == nil {
		var values map[string]any
		if values, err = strictjson.ParseObject(question); err == nil {
			err = t.Check(values) // they are made from what the agent wrote
		}
	}
	if err != nil {
		return b.askLater(q.ID, err)
	}

	permit, err := b.config.Store.Ask(q.ID, lookup.Tool, question)
	if err != nil {
		return err
	}
	answer := b.dispatch(ctx, t, permit, upstream.Request{})
	if outcome := lookup.Read(args, q.Key, answer.Result); outcome != action.Uncertain {
		return b.config.Store.Reconcile(permit, outcome, b.secrets.hideJSON(answer.Result))
	}
	return nil
}
