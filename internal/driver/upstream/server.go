package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

const (
	defaultTimeout = 10 * time.Minute
	connectTimeout = 2 * time.Minute // a first npx or uvx has to download the server
	refreshEvery   = 5 * time.Minute // for servers that announce no changes

	// The pause before connecting again doubles from minPause to maxPause, and
	// starts over after a session that lasted. A waiting caller cuts it to wantedPause.
	minPause    = 25 * time.Millisecond
	wantedPause = time.Second
	maxPause    = 30 * time.Second
	lasting     = 10 * time.Second
)

var (
	errStarting    = errors.New("it has not finished starting")
	errDormant     = errors.New("it is started only now that it is needed")
	errStopping    = errors.New("the gateway is stopping")
	errUnconnected = fmt.Errorf("it did not answer within %v", connectTimeout)
)

// server keeps one configured server connected. Only its supervisor connects,
// so callers never queue behind each other.
type server struct {
	Config
	ctx     context.Context // ends at Close
	version string          // the gateway's
	log     *slog.Logger
	publish func()

	api       *api // nil for an MCP server, and for an API whose URL is invalid
	listeners listeners
	profile   atomic.Pointer[profile] // nil until it has connected once
	shelf     shelf
	roots     atomic.Pointer[RootsAsked]
	topics    topics

	attempt     atomic.Pointer[attempt]
	listed      atomic.Pointer[[]*Tool] // nil until the server has listed its tools once
	definitions []jsontext.Value        // what listed was made from; the supervisor's own
	wanted      chan struct{}           // a caller waits for the next attempt
}

// attempt is how the last try at connecting ended: with a session or an error.
type attempt struct {
	session  *session
	err      error
	replaced chan struct{}
}

func newServer(ctx context.Context, config Config, version string, log *slog.Logger, publish func()) *server {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	srv := &server{
		Config: config, ctx: ctx, version: version, log: log.With("server", config.Name),
		publish: publish, wanted: make(chan struct{}, 1),
	}
	first := &attempt{err: errStarting, replaced: make(chan struct{})}
	switch {
	case srv.isAPI():
		srv.api, first.err = newAPI(config)
		srv.listOperations()
	case srv.Own != nil:
		first.err = nil
		srv.listOwn()
	case srv.Dormant:
		first.err = errDormant
	}
	srv.attempt.Store(first)
	return srv
}

func (srv *server) isAPI() bool { return len(srv.Operations) > 0 }

// speaksMCP reports whether the server has sessions, and so a supervisor.
func (srv *server) speaksMCP() bool { return !srv.isAPI() && srv.Own == nil }

// starting reports whether the first try at connecting is still under way.
func (srv *server) starting() bool { return errors.Is(srv.attempt.Load().err, errStarting) }

// up reports whether a call could be sent now.
func (srv *server) up() bool {
	return (srv.api != nil || srv.Own != nil) && srv.ctx.Err() == nil || srv.connected() != nil
}

// connected returns the live session, or nil.
func (srv *server) connected() *session {
	if s := srv.attempt.Load().session; s != nil && s.ctx.Err() == nil {
		return s
	}
	return nil
}

// trouble says why the server is not connected.
func (srv *server) trouble() error {
	last := srv.attempt.Load()
	if last.session == nil {
		return cmp.Or(last.err, context.Cause(srv.ctx))
	}
	return cmp.Or(context.Cause(last.session.ctx), errStarting)
}

func (srv *server) unavailable() error {
	return fmt.Errorf("the server %s is %w: %w", srv.Name, ErrUnavailable, srv.trouble())
}

// revive asks for an attempt to connect, and waits for its end.
func (srv *server) revive(ctx context.Context) {
	last := srv.attempt.Load()
	if srv.up() || !srv.speaksMCP() {
		return
	}
	signal(srv.wanted)
	select {
	case <-last.replaced:
	case <-ctx.Done():
	case <-srv.ctx.Done():
	}
}

func (srv *server) supervise() {
	if srv.Dormant {
		select {
		case <-srv.wanted:
		case <-srv.ctx.Done():
		}
	}
	for pause := minPause; srv.ctx.Err() == nil; pause = min(2*pause, maxPause) {
		if srv.runSession() >= lasting {
			pause = minPause
		}
		sleep.For(srv.ctx, min(pause, wantedPause))
		sleep.OrWake(srv.ctx, pause-wantedPause, srv.wanted)
	}
}

// runSession connects, and returns how long the connection held.
func (srv *server) runSession() (held time.Duration) {
	output := newChildLog(srv.log)
	s, err := newSession(srv, output)
	if err == nil {
		err = srv.open(s)
	}
	if err == nil {
		srv.profile.Store(&s.profile)
		srv.shelf.revise(mcpwire.PromptsChanged, mcpwire.ResourcesChanged)
		srv.record(s, nil)
		s.offerRoots() // in case it asked before there was a client
		if s.offers(mcpwire.GetPrompt) || s.offers(mcpwire.ReadResource) {
			srv.publish()
		}
		srv.log.Info("the server is connected", "protocol", s.version(), "tools", len(srv.tools()))
		since := time.Now()
		err = srv.follow(s)
		held = time.Since(since)
	} else {
		srv.record(nil, err)
	}
	if s != nil {
		s.close(err)
	}
	if srv.ctx.Err() == nil {
		srv.log.Warn("the server is unavailable", append([]any{"error", err}, output.lastLines()...)...)
	}
	return held
}

func (srv *server) open(s *session) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, connectTimeout, errUnconnected)
	defer cancel()
	if err := s.handshake(ctx, srv.version); err != nil {
		return srv.explain(err)
	}
	return srv.explain(srv.refresh(ctx, s))
}

func (srv *server) record(s *session, err error) {
	select {
	case <-srv.wanted: // this attempt serves whoever asked during it
	default:
	}
	close(srv.attempt.Swap(&attempt{session: s, err: err, replaced: make(chan struct{})}).replaced)
}

// follow keeps the list of tools current until the session ends, and says why it did.
func (srv *server) follow(s *session) error {
	s.helpers.Go(s.listen)
	for sleep.OrWake(s.ctx, refreshEvery, s.stale) {
		ctx, cancel := context.WithTimeoutCause(s.ctx, connectTimeout, errUnconnected)
		// A failure does not end the session: the server may only be busy with a call.
		if err := srv.refresh(ctx, s); err != nil && s.ctx.Err() == nil {
			srv.log.Warn("the server keeps its last list of tools", "error", err)
		}
		cancel()
		if s.revised.Swap(false) {
			srv.publish()
		}
		sleep.For(s.ctx, minPause) // a server that announces changes without end gets no busy loop
	}
	return context.Cause(s.ctx)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
