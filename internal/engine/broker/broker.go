// Package broker is the one path from a door to a server:
//
//	admit → gather → decide → (review) → commit → dispatch → settle
//
// Any error on the way refuses the action, and nothing is sent unless its
// intent is durable.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/reconcile"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// Step is one step of the path.
type Step string

// The steps, in order.
const (
	Admit    Step = "admit"
	Gather   Step = "gather"
	Decide   Step = "decide"
	Review   Step = "review"
	Commit   Step = "commit"
	Permit   Step = "permit" // part of dispatch: nothing can now keep the request from leaving
	Dispatch Step = "dispatch"
	Settle   Step = "settle"
)

// Config is what a broker works with.
type Config struct {
	Store     *store.Store   // enlisted
	Policy    *policy.Policy // the first one
	Observe   bool           // record verdicts, but let the calls through
	Servers   *upstream.Servers
	Door      func(server string) action.Door                                   // of one whose tools someone else runs
	Lookups   map[tool.Name]*reconcile.Lookup                                   // by the tool that they settle
	Hold      time.Duration                                                     // how long a call waits for a reviewer; zero means not at all
	Expires   time.Duration                                                     // how long a request, and the answer to it, lasts
	Secrets   *Secrets                                                          // kept out of the payloads, should a server repeat one
	Launch    func(ctx context.Context, executor string) (*store.Launch, error) // if there are executors
	Scorers   map[string]Scorer
	Telemetry *telemetry.Recorder
	Log       *slog.Logger
	Now       func() time.Time // nil means the system's clock
	After     func(Step)       // if set, called as each step of a call ends
}

// Broker is safe for concurrent use.
type Broker struct {
	config   Config
	policy   atomic.Pointer[policy.Policy]
	pins     sync.Map // a [pinned], by tool
	secrets  *Secrets
	flights  flights
	attempts sync.Map                // how to cancel each that is under way, by action
	full     func() (*Broker, error) // see [NewBrief]

	closing    chan struct{}
	background sync.WaitGroup
}

func newBroker(config Config) *Broker {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.After == nil {
		config.After = func(Step) {}
	}
	b := &Broker{config: config, secrets: cmp.Or(config.Secrets, new(Secrets)), closing: make(chan struct{})}
	b.policy.Store(config.Policy)
	return b
}

// New starts a broker.
func New(config Config) *Broker {
	b := newBroker(config)
	b.sweep() // before any call, so that a restart leaves nothing looking as if under way
	b.background.Go(func() { b.every(2*time.Second, func() bool { b.sweep(); return true }) })
	b.background.Go(b.watchIncidents)
	b.background.Go(b.watchPins)
	return b
}

// Close ends the broker's background work. Every call must have returned.
func (b *Broker) Close() {
	close(b.closing)
	b.background.Wait()
}

// every repeats work until it returns false or the broker closes.
func (b *Broker) every(pause time.Duration, work func() (again bool)) {
	for {
		select {
		case <-b.closing:
			return
		case <-time.After(pause):
			if !work() {
				return
			}
		}
	}
}

func (b *Broker) sweep() {
	if err := b.config.Store.Sweep(context.Background()); err != nil {
		b.config.Log.Warn("cannot record expired requests and abandoned attempts", "error", err)
	}
}

// Admit returns the mandate that a token stands for, or [mandate.ErrUnknown].
// One that is revoked or expired is admitted, so that its calls are told why
// they are refused.
func (b *Broker) Admit(ctx context.Context, token mandate.Token) (*mandate.Mandate, error) {
	return b.config.Store.Holder(ctx, token)
}

// Tools returns the tools that the mandate covers and an allow or review rule
// names, but for those that differ from their pins.
func (b *Broker) Tools(ctx context.Context, m *mandate.Mandate) ([]*upstream.Tool, error) {
	if ended, err := b.ended(ctx, m); ended {
		return nil, err
	}
	tools := b.config.Servers.Tools(ctx)
	changed, err := b.changedTools(ctx, tools...)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(tools, func(t *upstream.Tool) bool { return !b.offers(m, t.Name) || changed[t.Name] }), nil
}

func (b *Broker) offers(m *mandate.Mandate, name tool.Name) bool {
	return m.Tools.Match(name) && b.couldPass(name)
}

// ToolsChanged returns a channel that closes when the servers' tools next change.
func (b *Broker) ToolsChanged() <-chan struct{} { return b.config.Servers.Changed() }

// Call is a tool call as a door received it.
type Call struct {
	Mandate  *mandate.Mandate
	Alias    string // the tool, as it was listed
	Method   string // or else another MCP request, whose params are Args
	Args     jsontext.Value
	Meta     jsontext.Value
	Progress func(params jsontext.Value)
	// Gone, if set, closes when the client can no longer be told to go on. It
	// ends a wait for review, but lets an attempt finish.
	Gone <-chan struct{}

	Client     *Client              // nil if no server may reach it
	Subscriber *upstream.Subscriber // of a subscription; its Updated may block

	target *upstream.Tool  // of a server's request to a client
	asking *sync.WaitGroup // the server's requests that go to the client by way of this call
}

// Reply has exactly one field set. Result and Error are the server's own.
type Reply struct {
	Result, Error jsontext.Value
	Refusal       *action.Refusal
}

// Call takes a call down the path. ctx must end when the client cancels or
// leaves: such a call is never started afterwards.
func (b *Broker) Call(ctx context.Context, c Call) Reply {
	holdUntil := time.Now().Add(b.config.Hold)
	c.asking = new(sync.WaitGroup)
	defer c.asking.Wait()
	var joined action.ID
	for {
		p := b.propose(ctx, c)
		p.Joined = joined
		t, down := b.find(ctx, p)
		b.admit(p, t, down)
		reply, waitFor := b.try(ctx, p)
		if waitFor == "" {
			return reply
		}
		b.config.After(Review)
		reply, approved := b.wait(ctx, p, waitFor, holdUntil)
		if !approved {
			return reply
		}
		// An approval skips nothing: much may have changed while it was awaited.
		joined = waitFor
	}
}

// pass runs a proposal to its reply, or to an action that it must wait for.
func (b *Broker) pass(ctx context.Context, p *proposal) (reply Reply, waitFor action.ID) {
	f, doubtful := b.flights.takeOff(ctx, p)
	if doubtful != "" {
		return p.refuse(doubtful, action.OutcomeUncertain), ""
	}
	defer f.land()

	ruling, err := b.commit(ctx, p)
	switch p.recorded = err == nil; {
	case errors.Is(err, store.ErrWithdrawn):
		return p.refuse(p.Action, action.Withdrawn), ""
	case err != nil:
		b.config.Log.ErrorContext(ctx, "refused a call that could not be recorded", "tool", p.Tool, "error", err)
		return p.refuse(p.Action, action.StateUnavailable), ""
	case ruling.Wait:
		return Reply{}, ruling.Action
	case ruling.Rehearsed:
		p.released = ruling.Action
		return Reply{}, ""
	case ruling.Permit != nil && p.Outside != nil:
		return b.release(p, ruling.Permit), ""
	case ruling.Permit == nil:
		b.config.Log.InfoContext(ctx, "refused", "action", ruling.Action, "tool", p.Tool, "code", ruling.Code, "reason", p.reason(ruling.Code))
		if ruling.Detail != "" {
			return Reply{Refusal: Refuse(ruling.Action, ruling.Code, ruling.Detail)}, ""
		}
		return p.refuse(ruling.Action, ruling.Code), ""
	}
	answer := b.attempt(ctx, p, ruling.Permit, f)
	switch {
	case answer.Task != "" && p.from.Client != nil:
		p.attend = func(ctx context.Context) { b.attend(ctx, p, ruling.Permit, answer.Task) }
		return Reply{}, ruling.Action
	case answer.Task != "":
		return Reply{}, ruling.Action
	case p.unfinished != nil && answer.Outcome == action.Rejected:
		return Reply{Refusal: Refuse(ruling.Action, action.InputRefused, p.unfinished.Error()+".")}, ""
	}
	return replyWith(ruling.Action, answer), ""
}
