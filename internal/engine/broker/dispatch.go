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

// dispatch is the only code that calls a tool. It sends once, and sends the
// bytes that the permit was given for.
func (b *Broker) dispatch(ctx context.Context, target *upstream.Tool, permit *store.Permit, request upstream.Request) (answer action.Answer) {
	span := b.config.Telemetry.Dispatch(ctx, permit.Action, target.Name, target.Peer())
	defer func() { span.End(answer) }()
	request.Trace = span.Parent
	var err error
	if request.Sign, err = b.signer(ctx, target, permit); err != nil {
		return action.Answer{Outcome: action.NotSent, Problem: err.Error()}
	}
	switch request.Args, err = permit.Use(); {
	case errors.Is(err, store.ErrPermitExpired):
		return action.Answer{Outcome: action.NotSent, Problem: err.Error()}
	case err != nil:
		return action.Answer{Outcome: action.Uncertain, Problem: err.Error()}
	}
	b.config.After(Permit)
	return target.Send(ctx, request)
}

// attempt dispatches and settles. It returns what the agent may be told.
func (b *Broker) attempt(ctx context.Context, p *proposal, permit *store.Permit, f *flight) action.Answer {
	b.config.After(Commit)
	caller := b.caller(ctx, p, permit) // whose requests may be another call's, and outlast this one
	ctx, halt := context.WithCancel(ctx)
	defer halt()
	if p.target.Cancellable() { // any other would only lose its answer
		b.attempts.Store(permit.Action, halt)
		defer b.attempts.Delete(permit.Action)
	}

	recorded := make(chan struct{})
	request := upstream.Request{Meta: permit.Meta, Progress: p.from.Progress, Caller: caller, Subscriber: b.guard(p), Late: func(late action.Answer) {
		b.background.Go(func() { b.recordLate(permit, late, recorded) })
	}}
	request.Action, request.Mandate = permit.Action, p.Mandate
	// An MCP server has no use for a key unless the call may be repeated or looked up.
	if p.Queued || p.Idempotent || p.Probed || p.target.IsOperation() {
		request.Key = permit.Key
	}
	answer := b.converse(ctx, p, permit, request)
	b.config.After(Dispatch)

	switch err := b.config.Store.SettleFirmly(ctx, permit, b.secrets.hide(answer), b.observe(p, answer)); {
	case errors.Is(err, store.ErrTakenOver): // its facts are not recorded, and the identical call is held back
		b.config.Log.WarnContext(ctx, "an answer was recorded late, so it is withheld", "action", permit.Action, "outcome", answer.Outcome, "error", err)
		close(recorded)
		return b.secrets.hide(withheld(answer))
	case err != nil:
		b.config.Log.ErrorContext(ctx, "cannot record an outcome, so the answer is withheld", "action", permit.Action, "error", err)
		return b.settleLater(permit, answer, f, recorded)
	}
	close(recorded)
	b.config.After(Settle)
	if answer.Problem != "" {
		b.config.Log.WarnContext(ctx, "a call failed", "action", permit.Action, "tool", p.Tool, "outcome", answer.Outcome, "error", b.secrets.hideText(answer.Problem))
	}
	// These are in the gateway's own words. An MCP server's result passes untouched.
	if answer.Outcome == action.Uncertain || p.target.IsOperation() {
		return b.secrets.hide(answer)
	}
	return answer
}

// observe reads an answer's facts. A look-up that was sent and has no readable
// result blocks its key.
func (b *Broker) observe(p *proposal, answer action.Answer) []fact.Observation {
	if answer.Outcome == action.NotSent {
		return nil
	}
	return b.secrets.hideFacts(p.rules.Observe(&p.judged, answer.Result))
}

// withheld is what an agent is told of an answer that was not recorded in time.
// It must not pay again on the strength of one that it never saw.
func withheld(answer action.Answer) action.Answer {
	if answer.Outcome == action.NotSent || answer.Outcome == action.Uncertain {
		return answer
	}
	return action.Answer{Outcome: action.Uncertain, Problem: "its answer could not be recorded in time"}
}

// settleLater keeps trying to record an outcome. Until it has, the flight
// stands in for the record and holds back a retry.
func (b *Broker) settleLater(permit *store.Permit, answer action.Answer, f *flight, recorded chan struct{}) action.Answer {
	told := withheld(answer)
	if told.Outcome != answer.Outcome {
		b.background.Go(func() { b.recordLate(permit, answer, recorded) })
	}
	release := f.hold(permit.Action)
	b.background.Go(func() {
		defer close(recorded)
		defer release()
		b.persist(func() error { return b.config.Store.Settle(permit, b.secrets.hide(told), nil) })
	})
	select {
	case <-recorded: // most often at once, and only the record holds back a retry at another node
	case <-time.After(time.Second):
	}
	return told
}

func (b *Broker) recordLate(permit *store.Permit, late action.Answer, recorded <-chan struct{}) {
	<-recorded
	b.persist(func() error { return b.config.Store.Late(permit, b.secrets.hide(late)) })
}

// persist repeats a write for as long as the state is unavailable and the broker runs.
func (b *Broker) persist(write func() error) {
	if failed := func() bool { return errors.Is(write(), store.ErrUnavailable) }; failed() {
		b.every(200*time.Millisecond, failed)
	}
}

// watchIncidents cancels the attempts that a stop, in any process, asks it to.
// Their answers are still listened for, since a cancellation proves nothing.
func (b *Broker) watchIncidents() {
	var seen int64
	b.every(100*time.Millisecond, func() bool {
		if last, err := b.config.Store.LastIncident(context.Background()); err == nil && last != seen {
			if ids, err := b.config.Store.Halted(); err == nil {
				seen = last
				for _, id := range ids {
					if halt, ok := b.attempts.Load(id); ok {
						halt.(context.CancelFunc)()
					}
				}
			}
		}
		return true
	})
}
