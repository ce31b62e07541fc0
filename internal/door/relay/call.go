package relay

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

const (
	repeatEvery = 100 * time.Millisecond
	// cancelWithin is how long the gateway has to end a call before we hang up.
	cancelWithin = 5 * time.Second
)

// These have no action, since only the gateway could name it.
var (
	uncertain = &action.Refusal{Verdict: action.Allow, Code: action.OutcomeUncertain, Message: "The connection to Proviso broke, so this call " +
		"may or may not have taken effect. Do not repeat it in any form: ask the user to check. (outcome_uncertain)"}
	unreachable = &action.Refusal{Code: action.StateUnavailable, Message: "Proviso cannot be reached, so nothing was sent. " +
		"Try again shortly; if that fails, tell the user. (state_unavailable)"}
	withdrawn = &action.Refusal{Code: action.Withdrawn, Message: "The call was cancelled before it started, and nothing was sent. (withdrawn)"}
)

func (r *remote) Call(ctx context.Context, c broker.Call) broker.Reply {
	r.awaitCancelled()
	returned := make(chan struct{})
	r.calls.Store(returned, ctx)
	defer close(returned)
	defer r.calls.Delete(returned)
	if ctx.Err() != nil {
		return broker.Reply{Refusal: withdrawn}
	}

	id, meta := r.newID(), c.Meta
	if c.Progress != nil {
		meta = mcpwire.With(meta, mcpwire.MetaProgressToken, id)
	}
	m := mcpwire.Message{ID: id, Method: c.Method, Params: c.Args}
	if c.Method == "" {
		m.Method, m.Params = mcpwire.CallTool, mcpwire.With(mcpwire.With(nil, "name", mcpwire.Quote(c.Alias)), "arguments", c.Args)
	}
	m.Params = mcpwire.With(m.Params, "_meta", meta)
	if c.Subscriber != nil {
		r.watch()
		r.follow(mcpwire.GetText(c.Args, "uri"), c.Subscriber)
	}
	back := r.newBackchannel(ctx, c)
	defer back.close()

	live, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	wanted, unwanted := context.WithCancel(ctx)
	defer unwanted()
	go func() {
		defer unwanted()
		r.awaitAbandoned(wanted, c)
	}()
	defer context.AfterFunc(wanted, func() {
		defer hangUp()
		r.cancel(live, id)
	})()

	var sent atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	answer, err := r.exchange(httptrace.WithClientTrace(live, trace), m, back.session, back.take)
	if err == nil {
		return broker.Reply{Result: answer.Result, Error: answer.Error}
	}
	if ctx.Err() == nil {
		r.log.Warn("a call got no answer from the gateway", "tool", c.Alias, "error", err)
	}
	if sent.Load() && c.Method == "" {
		return broker.Reply{Refusal: uncertain}
	}
	return broker.Reply{Refusal: unreachable}
}

// awaitCancelled lets the gateway settle the calls that were cancelled. A client
// that times out cancels and retries in the same instant, and on two
// connections the retry could otherwise arrive first, and pay twice.
func (r *remote) awaitCancelled() {
	for returned, ctx := range r.calls.Range {
		if ctx.(context.Context).Err() != nil {
			<-returned.(chan struct{})
		}
	}
}

// cancel asks again and again, since the first notice may overtake its call.
func (r *remote) cancel(ctx context.Context, id jsontext.Value) {
	ctx, stop := context.WithTimeout(ctx, cancelWithin)
	defer stop()
	notice := mcpwire.Message{Method: mcpwire.Cancelled, Params: mcpwire.With(nil, "requestId", id)}.Append(nil)
	for again := true; again; again = sleep.For(ctx, repeatEvery) {
		if response, err := r.send(ctx, http.MethodPost, notice, r.session, false); err == nil {
			response.Body.Close()
		}
	}
}

// awaitAbandoned returns when ctx ends, or when the client has gone and its call
// may be held for review: that one must not run late, while any other may finish.
func (r *remote) awaitAbandoned(ctx context.Context, c broker.Call) {
	if !sleep.For(ctx, repeatEvery) { // most calls are over by then
		return
	}
	select {
	case <-ctx.Done():
	case <-c.Gone:
		for ctx.Err() == nil && !r.mayBeHeld(ctx, c) {
			sleep.For(ctx, repeatEvery)
		}
	}
}

func (r *remote) mayBeHeld(ctx context.Context, c broker.Call) bool {
	for a, err := range r.agent.Actions(ctx, client.ActionFilter{}) {
		if err != nil || a.State == client.StatePending && a.Mandate == string(c.Mandate.ID) && strings.HasSuffix(c.Alias+c.Method, tool.Name(a.Tool).Bare()) {
			return true
		}
	}
	return false
}
