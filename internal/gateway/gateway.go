// Package gateway reads a deployment's configuration, wires its parts
// together, and starts and stops them.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/mcp"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/engine/queue"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// Options are what a gateway needs besides its configuration.
type Options struct {
	Version string
	Log     *slog.Logger
	Now     func() time.Time  // nil means the state's clock: PostgreSQL's, or else the system's
	After   func(broker.Step) // see [broker.Config]
	// Brief is for a gateway inside one command, which leaves the policy's warnings to `policy check`.
	Brief bool
	// Only, if set, is the token of the one agent that will be served. Servers that
	// its mandate does not cover are not started unless something else needs them.
	Only mandate.Token

	dormant bool // no server is started until it is called
}

// Gateway is a running deployment, to which doors can be opened.
type Gateway struct {
	State *State

	config    *Config
	options   Options
	servers   *upstream.Servers
	broker    *broker.Broker
	queue     *queue.Queue
	executors *workflow.Executors
	post      post
	telemetry *telemetry.Recorder
	identity

	watchers     sync.WaitGroup
	stopWatching func()
}

// Start checks everything that it can, and only then starts the servers.
func Start(ctx context.Context, config *Config, options Options) (*Gateway, error) {
	var hidden *hider
	options.Log, hidden = config.hiding(options.Log)
	source, err := ReadFile("policy", config.Policy)
	if err != nil {
		return nil, err
	}
	seen := reading{config.Policy: {data: string(source)}}
	rules, err := config.livePolicy(source, func(path string) ([]byte, error) { return seen.read(beside(config.Policy, path)) })
	if err != nil {
		return nil, err
	}
	if config.Observe {
		options.Log.Warn("observe mode: verdicts are recorded, but no rule holds a call back")
	}
	if !options.Brief {
		for _, warning := range config.Warnings(rules) {
			options.Log.Warn(warning)
		}
	}
	servers, values, err := config.Servers()
	if err != nil {
		return nil, err
	}
	secrets := secretsOf(values, servers...)
	hidden.servers.Store(secrets)
	recording, err := config.telemetryConfig(options, hidden)
	if err != nil {
		return nil, err
	}
	scorers, err := config.readScorers(config.withSecrets())
	if err != nil {
		return nil, err
	}

	state, err := config.openState(ctx, options.Now, false)
	if err != nil {
		return nil, err
	}
	options.Now = state.now
	if !options.Brief {
		for _, warning := range state.Warnings {
			options.Log.Warn(warning)
		}
	}
	if err = state.Enlist(); err == nil {
		err = state.RecordPolicy(rules.Version(), source, rules.Files(), config.Observe)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot write to the state in %s: %w", state.Place, err), state.Close())
	}

	known, err := state.PinnedNames(ctx)
	if err == nil {
		err = checkFenceKey(ctx, state, servers)
	}
	if err != nil {
		return nil, errors.Join(err, state.Close())
	}
	var id identity
	if !options.Brief && options.Only == "" { // the others open no door over HTTP
		if id, err = config.openIdentity(state, options); err != nil {
			return nil, errors.Join(err, state.Close())
		}
	}
	var post post
	if !options.Brief {
		if post, err = config.openPost(ctx, state, options); err != nil {
			return nil, errors.Join(err, state.Close())
		}
	}
	only, _ := state.Holder(ctx, options.Only) // Stdio reports a failure
	for i := range servers {
		s := &servers[i]
		s.Expected, s.Permits = known[s.Name], config.Permits(rules)
		// Its pins stand in for it, so that the others' tools get the same names as ever.
		s.Dormant = options.dormant || only != nil && s.Pinned && s.Expected != nil &&
			!slices.ContainsFunc(only.Tools, func(g tool.Glob) bool { return g.MatchServer(s.Name) })
	}

	g := &Gateway{State: state, config: config, options: options, identity: id, post: post, executors: config.newExecutors(state, options)}
	g.telemetry = telemetry.New(recording)
	state.Time(g.telemetry)
	servers = append(servers, workflow.Servers(config.executors, state.Store, options.Log)...)
	g.servers = upstream.Start(servers, options.Version, options.Log)
	g.broker = broker.New(broker.Config{
		Store: state.Store, Policy: rules, Observe: config.Observe, Servers: g.servers, Secrets: secrets, Lookups: config.Lookups(), Door: config.Door,
		Hold: config.Review.Hold, Expires: config.Review.Expires, Launch: g.executors.Launch, Scorers: g.scorers(scorers),
		Telemetry: g.telemetry, Log: options.Log, Now: options.Now, After: options.After,
	})
	runner := &workflow.Runner{Executors: g.executors, Store: state.Store, Broker: g.broker, Log: options.Log, Reaches: config.reaches}
	g.queue = queue.New(state.Store, g.broker, runner, options.Log)
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	g.stopWatching = stop
	g.watchers.Go(func() { g.watchPolicy(watching, seen) })
	if !options.Brief {
		g.watchers.Go(func() { g.watchMisfits(watching, secrets.Hide) })
		g.watchers.Go(func() { g.watchKept(watching) })
		g.watchers.Go(func() { g.retain(watching) })
		g.deliver(watching)
	}
	return g, nil
}

// Close ends the servers and closes the state. Every door must have returned.
func (g *Gateway) Close() error {
	g.stopWatching()
	g.watchers.Wait()
	g.servers.Close()
	g.broker.Close()
	g.telemetry.Close()
	return g.State.Close()
}

// Stdio speaks MCP for one agent until its input or ctx ends. No other door may be open.
func (g *Gateway) Stdio(ctx context.Context, token mandate.Token, in io.Reader, out io.Writer) error {
	m, err := g.broker.Admit(ctx, token)
	if err != nil {
		return err
	}
	// The client sees only an empty list of tools, so its log must say why.
	if chain, err := g.State.Chain(ctx, m.ID); err == nil {
		if why := chain.Active(g.options.Now()); why != nil {
			g.options.Log.Warn("no call can run under this token; see `proviso mandate show`, or grant another", "mandate", m.ID, "reason", why)
		}
	}
	defer g.work(ctx, store.Share{Runs: m.Root})()
	options := g.doorOptions()
	options.Roots = g.broker.OfferRoots
	return mcp.ServeStdio(ctx, g.broker, m, in, out, options)
}

// work runs the queue until ctx ends or stop is called, which waits for it.
func (g *Gateway) work(ctx context.Context, share store.Share) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { g.queue.Run(ctx, share, grace) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Follow asks about the outcomes of actions in doubt, and sends nothing else,
// until stop is called.
func (g *Gateway) Follow(ctx context.Context) (stop func()) { return g.work(ctx, store.Share{}) }

// MoveRun is [Gateway.Follow], but also moves one run. It takes on no other, since
// a process that ends with this one would leave the other's call in doubt.
func (g *Gateway) MoveRun(ctx context.Context, id action.ID) (stop func()) {
	return g.work(ctx, store.Share{Run: id})
}

func (g *Gateway) doorOptions() mcp.Options {
	options := mcp.Options{Version: g.options.Version, Log: g.options.Log, Hosts: g.config.Hosts, Origins: g.config.Origins, Agents: g.agents, Telemetry: g.telemetry}
	if g.config.database != nil {
		options.Post = g.State.Store
	}
	return options
}
