package broker

import (
	"context"
	"errors"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// dispatch is the only code that reaches a server. It sends once, and sends
// the bytes that the permit was given for.
func (b *Broker) dispatch(ctx context.Context, p *proposal, permit *store.Permit) action.Answer {
	defer b.config.After(Dispatch)
	args, ok := permit.Use()
	if !ok {
		return action.Answer{Outcome: action.Uncertain, Problem: "the permit had been used already"}
	}
	return p.target.Send(ctx, upstream.Request{Args: args, Meta: p.from.Meta, Progress: p.from.Progress})
}

// settle records an answer and its facts, and only then lets the agent see it.
func (b *Broker) settle(p *proposal, id action.ID, answer action.Answer, f *flight) Reply {
	var observed []fact.Observation
	if answer.Outcome != action.NotSent { // a look-up without a readable result blocks its key
		observed = b.config.Policy.Observe(&p.judged, answer.Result)
	}
	if err := b.config.Store.Settle(id, b.secrets.hide(answer), observed); err != nil {
		b.config.Log.Error("cannot record an outcome, so the answer is withheld", "action", id, "error", err)
		// The agent must not pay again on the strength of an answer that it never saw.
		if answer.Outcome != action.NotSent {
			answer = action.Answer{Outcome: action.Uncertain, Problem: "the outcome could not be recorded in time, and read " + string(answer.Outcome)}
		}
		b.settleLater(id, b.secrets.hide(answer), f)
		return replyWith(id, answer)
	}
	b.config.After(Settle)
	if answer.Problem != "" {
		b.config.Log.Warn("a call failed", "action", id, "tool", p.Tool, "outcome", answer.Outcome, "problem", b.secrets.hideText(answer.Problem))
	}
	return replyWith(id, answer)
}

// settleLater keeps trying to record an outcome. Until it has, the flight
// stands in for the record and holds back a retry.
func (b *Broker) settleLater(id action.ID, answer action.Answer, f *flight) {
	release := f.hold()
	b.background.Go(func() {
		defer release()
		b.every(200*time.Millisecond, func() bool {
			return errors.Is(b.config.Store.Settle(id, answer, nil), store.ErrUnavailable)
		})
	})
}
