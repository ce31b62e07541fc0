// Package upstream connects the gateway to its MCP servers and HTTP APIs, keeps
// them running, and sends them calls: each at most once, with an honest outcome.
package upstream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Config describes one server: a Command to run, or else a URL. It speaks MCP
// unless it has Operations.
type Config struct {
	Name string

	Command string
	Args    []string
	Env     map[string]string // added to a few basic variables, such as PATH and HOME
	Dir     string

	URL     string
	Headers map[string]string
	Fenced  bool  // it checks a signed permit with each call
	Login   Login // nil where the configuration has the credentials
	SSE     bool  // it speaks the HTTP+SSE transport of 2024-11-05

	Operations []Operation // of an HTTP API, whose paths extend URL
	KeyHeader  string      // carries an operation's idempotency key; empty means none

	Own      []OwnTool // of a server inside the gateway
	Unlisted bool      // no client sees its tools, which only [Servers.Named] finds

	Timeout     time.Duration // of one call; zero means 10 minutes
	Idempotent  tool.Globs    // tools that are safe to call again after an uncertain outcome
	Pinned      bool          // a tool whose definition changes is taken out of service
	FinalErrors tool.Globs    // tools whose every JSON-RPC error means that nothing happened

	// Permits, unless nil, reports whether the rules could let a method through. It
	// decides what the gateway declares to a legacy server, once for all clients.
	Permits func(tool.Name) bool

	// Expected are the bare names of tools that it has had. No later server takes
	// them while it cannot be reached.
	Expected []string
	Dormant  bool // it is not started until one of its tools is asked for
}

// The errors of [Servers.Find] and [Servers.Named].
var (
	ErrNoTool      = errors.New("no server has that tool")
	ErrUnavailable = errors.New("unavailable")
)

// patience is how long a caller waits for a server to connect. It is well
// below the minute after which clients give up.
const patience = 15 * time.Second

// Servers is the set of configured servers. It is safe for concurrent use.
type Servers struct {
	servers  []*server
	starting context.Context // ends when callers stop waiting for first connections
	stop     func()
	running  sync.WaitGroup

	catalog    atomic.Pointer[catalog]
	publishing sync.Mutex
}

// Start returns at once, and connects to the servers in the background. Where
// two have a tool of the same name, the earlier one keeps the name.
func Start(configs []Config, version string, log *slog.Logger) *Servers {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	ctx, stop := context.WithCancelCause(context.Background())
	starting, stopWaiting := context.WithTimeout(ctx, patience)
	s := &Servers{starting: starting, stop: func() { stop(errStopping); stopWaiting() }}
	for _, config := range configs {
		s.servers = append(s.servers, newServer(ctx, config, version, log, s.publish))
	}
	s.catalog.Store(newCatalog(s.servers, nil))
	for _, srv := range s.servers {
		if srv.speaksMCP() {
			s.running.Go(srv.supervise)
		}
	}
	return s
}

// Close ends the children and the HTTP sessions, and waits for that. Calls
// still under way become uncertain, and every [Request.Late] that is due has
// returned before Close does.
func (s *Servers) Close() {
	s.stop()
	s.running.Wait()
	for _, srv := range s.servers {
		srv.listeners.close()
		if srv.api != nil {
			srv.api.close()
		}
	}
}

// Tools returns the tools of all servers, in order. Soon after [Start] it waits
// for the first connections. A server that has gone down keeps its tools, so
// that their names do not pass to another.
func (s *Servers) Tools(ctx context.Context) []*Tool {
	for _, srv := range s.servers {
		s.awaitFirstAttempt(ctx, srv)
	}
	return slices.Clone(s.catalog.Load().tools)
}

// Changed returns a channel that is closed at the next change of the tools.
func (s *Servers) Changed() <-chan struct{} { return s.catalog.Load().replaced }

// Find returns the tool that clients know as alias, with its server connected.
// The error is [ErrNoTool], or wraps [ErrUnavailable] if the tool's server is
// down, or one that might have the tool; a tool that is known comes with that
// error too. While all is well it takes no lock.
func (s *Servers) Find(ctx context.Context, alias string) (*Tool, error) {
	var t *Tool
	// A name is not settled until the servers with a better claim to it have had
	// their chance to connect.
	for _, srv := range s.servers {
		if !s.awaitFirstAttempt(ctx, srv) {
			return nil, srv.unavailable()
		}
		if t = s.catalog.Load().byAlias[alias]; t != nil && t.server == srv {
			break
		}
	}
	if t != nil && t.server.up() {
		return t, nil
	}
	return s.findAfterReviving(ctx, alias, t)
}

// Named is [Servers.Find] by a tool's full name, so it waits for no other server.
func (s *Servers) Named(ctx context.Context, name tool.Name) (*Tool, error) {
	i := slices.IndexFunc(s.servers, func(srv *server) bool { return srv.Name == name.Server() })
	if i < 0 {
		return nil, ErrNoTool
	}
	srv := s.servers[i]
	if s.awaitFirstAttempt(ctx, srv) && !srv.up() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		srv.revive(ctx)
	}
	up := srv.up() // first, as a server publishes its tools before it is up
	switch t := s.catalog.Load().byName[name]; {
	case !up:
		return t, srv.unavailable()
	case t == nil:
		return nil, ErrNoTool
	default:
		return t, nil
	}
}

// findAfterReviving connects the server of t again or, if t is nil, those whose
// tools are unknown.
func (s *Servers) findAfterReviving(ctx context.Context, alias string, t *Tool) (*Tool, error) {
	suspect := func(srv *server) bool {
		if t != nil {
			return srv == t.server
		}
		return srv.listed.Load() == nil && (!srv.Dormant || srv.mayOwn(alias))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var reviving sync.WaitGroup
	for _, srv := range s.servers {
		if suspect(srv) {
			reviving.Go(func() { srv.revive(ctx) })
		}
	}
	reviving.Wait()

	t = s.catalog.Load().byAlias[alias] // a server may come back with other tools
	for _, srv := range s.servers {
		if suspect(srv) && !srv.up() {
			return t, srv.unavailable()
		}
	}
	if t == nil {
		return nil, ErrNoTool
	}
	return t, nil
}

// awaitFirstAttempt reports false if ctx ended first.
func (s *Servers) awaitFirstAttempt(ctx context.Context, srv *server) bool {
	if last := srv.attempt.Load(); errors.Is(last.err, errStarting) {
		select {
		case <-last.replaced:
		case <-s.starting.Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}
