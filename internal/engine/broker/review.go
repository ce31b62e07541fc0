package broker

import (
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// wait follows an action that the call has joined, through the store, since
// the reviewer and the other callers may each be in another process. It
// returns when the action is approved, or with the call's reply.
func (b *Broker) wait(ctx context.Context, p *proposal, id action.ID, holdUntil time.Time) (reply Reply, approved bool) {
	if id == p.Action && p.Grounds.Verdict == action.Review {
		b.config.Log.InfoContext(ctx, "held for review", "action", id, "tool", p.Tool, "reason", p.Grounds.Reason)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.from.Gone:
		case <-ctx.Done():
		}
		cancel()
	}()
	if p.attend != nil {
		p.from.asking.Go(func() { p.attend(ctx) })
	}

	for began := time.Now(); ; {
		// The size first, so that no change after the look goes unnoticed.
		size, err := b.config.Store.Size(ctx)
		if err != nil {
			return b.lostSight(p, id, err), false
		}
		a, err := b.config.Store.Action(ctx, id)
		if err != nil {
			return b.lostSight(p, id, err), false
		}
		until := time.Now().Add(time.Second)    // a request can expire, and a process die, without a write
		if p.Outside != nil && a.Attempts > 0 { // another caller has used the approval, so this one starts afresh
			return Reply{}, true
		}
		switch a.State {
		case action.Approved:
			return Reply{}, true
		case action.Pending:
			if ctx.Err() != nil || !time.Now().Before(holdUntil) {
				return p.refuse(id, action.ReviewPending), false
			}
			until = slices.MinFunc([]time.Time{until, holdUntil}, time.Time.Compare)
		case action.Started, action.Unfinished: // by another caller, as a task or as a run
			if a.IsRun() { // which has no answer yet, and a history too long to read at each step
				if ctx.Err() != nil || time.Now().After(holdUntil) && time.Since(began) > leastRunHold {
					return p.refuse(id, action.RunPending), false
				}
				break
			}
			if reply, answered := b.share(ctx, p, a); answered {
				return reply, false
			}
			if ctx.Err() != nil {
				return p.refuse(id, action.OutcomeUncertain), false
			}
		case action.Declined:
			return p.refuse(id, action.ReviewRejected), false
		case action.Expired:
			return p.refuse(id, action.ReviewExpired), false
		case action.Cancelled:
			return p.refuse(id, a.Code), false
		default:
			reply, _ := b.share(ctx, p, a)
			return reply, false
		}
		nap, wake := context.WithDeadline(ctx, until)
		_ = b.config.Store.AwaitAction(nap, size, id) // whatever ended it, the next look finds out
		wake()
	}
}

// share returns the recorded answer to an attempt, and whether there is one yet.
func (b *Broker) share(ctx context.Context, p *proposal, a store.Action) (_ Reply, answered bool) {
	answer, err := b.config.Store.Answer(ctx, a.ID)
	if a.IsRun() && answer.Result == nil { // even a rejected one may have had effects
		answer = plan.Error("The run has ended, and its result was erased. What it did stands, so running it again may repeat that.")
	}
	if err == nil && (a.State == action.Done || a.IsRun()) && answer.Result != nil && !a.Expires.IsZero() && ctx.Err() == nil {
		err = b.config.Store.Heard(a.ID)
	}
	if err != nil {
		return b.lostSight(p, a.ID, err), true
	}
	return replyWith(a.ID, answer), answer.Result != nil
}

// lostSight answers when the state cannot be read. Another caller may have run
// the action meanwhile, so the reply must not say that nothing was sent.
func (b *Broker) lostSight(p *proposal, id action.ID, err error) Reply {
	b.config.Log.Error("cannot follow an action under review", "action", id, "error", err)
	return p.refuse(id, action.OutcomeUncertain)
}
