package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// transport carries a session's messages. It hands whatever else arrives to
// [session.receive], and calls session.end when it can carry no more.
type transport interface {
	// exchange sends a request at most once and returns the answer. An error is
	// in the gateway's own words, and is an [unsent] if no byte left.
	exchange(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error)
	// send sends a message that gets no answer.
	send(ctx context.Context, m mcpwire.Message) error
	close()
}

// unsent is a failure before any byte of the request left the gateway.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

// request is what the gateway asks of a server, in either era.
type request struct {
	method       string
	params       jsontext.Value // without _meta
	meta         jsontext.Value // without the protocol's keys
	progress     func(params jsontext.Value)
	late         func(mcpwire.Message, error) // see [await]
	sent         *atomic.Bool                 // unless nil, the transport sets it before the first byte leaves
	sign         Signer                       // nil unless it takes a permit
	call         *openCall                    // nil unless it is made for an action
	acknowledged func(params jsontext.Value)  // of a subscription

	// What modern HTTP repeats in headers.
	name    string // of the tool, prompt, resource or task
	mirrors []mcpwire.Mirror
	args    jsontext.Value
}

// session is one connection to a server: a child's life, or an HTTP session.
// All clients share it, under ids and progress tokens of its own.
type session struct {
	ctx       context.Context // ends with the session, and its cause says why
	end       context.CancelCauseFunc
	server    *server
	log       *slog.Logger
	transport transport
	helpers   sync.WaitGroup

	// The handshake sets these, before anyone else uses the session.
	protocolMeta jsontext.Value // what each modern request says of its sender
	profile
	established bool

	revision atomic.Value // a string; replies to a server's pings read it during the handshake
	lastID   atomic.Int64
	stale    chan struct{} // the list of tools may have changed
	revised  atomic.Bool   // and so may another list
	callers  callers
	asides   chan mcpwire.Message // cancellations and replies, which nobody waits for
	mu       sync.Mutex
	tracked  map[string]func(jsontext.Value) // by the id of a request: what takes its progress, or its acknowledgement
}

func newSession(srv *server, output *childLog) (s *session, err error) {
	s = &session{
		server:  srv,
		log:     srv.log,
		stale:   make(chan struct{}, 1),
		asides:  make(chan mcpwire.Message, 1024),
		callers: callers{open: map[*openCall]struct{}{}, questions: map[string]*question{}},
		tracked: map[string]func(jsontext.Value){},
	}
	s.ctx, s.end = context.WithCancelCause(srv.ctx)
	switch {
	case srv.Command != "":
		s.transport, err = startStdio(s, srv.Config, output)
	case srv.SSE:
		s.transport, err = startSSE(s, srv.Config)
	default:
		s.transport, err = newHTTP(srv.ctx, s, srv.Config)
	}
	if err != nil {
		s.end(err)
		return nil, err
	}
	s.helpers.Go(s.sendAsides)
	return s, nil
}

func (s *session) close(cause error) {
	s.end(cause)
	s.transport.close()
	s.helpers.Wait()
}

// request sends r once and waits for the answer. If ctx ends first, the server
// is told to stop.
func (s *session) request(ctx context.Context, r request) (mcpwire.Message, error) {
	if ctx.Err() != nil {
		return mcpwire.Message{}, unsent{context.Cause(ctx)}
	}
	id := jsontext.Value(strconv.AppendInt(nil, s.lastID.Add(1), 10))
	meta := s.protocolMeta
	if r.meta != nil {
		meta = r.meta
		for name, value := range mcpwire.Members(s.protocolMeta) {
			meta = mcpwire.With(meta, string(name), value)
		}
	}
	if r.call != nil {
		meta = s.declare(meta, r.call.caller)
		s.callers.add(r.call)
		defer s.callers.leave(r.call)
	}
	if r.acknowledged != nil {
		defer s.track(string(id), r.acknowledged)()
	}
	if r.progress != nil {
		meta = mcpwire.With(meta, mcpwire.MetaProgressToken, id)
		defer s.track(string(id), r.progress)()
	}
	m := mcpwire.Message{ID: id, Method: r.method, Params: mcpwire.With(r.params, "_meta", meta)}

	answer, err := s.exchange(ctx, m, r)
	if err != nil && ctx.Err() != nil && s.established && !isUnsent(err) && !s.cancelsByClosing() {
		s.aside(mcpwire.Message{Method: mcpwire.Cancelled, Params: mcpwire.With(nil, "requestId", id)})
	}
	return answer, err
}

func (s *session) exchange(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error) {
	if r.late == nil {
		return s.carry(ctx, m, r)
	}
	return await(ctx, s.server, awaited[mcpwire.Message]{
		run: func(ctx context.Context, sent *atomic.Bool) (mcpwire.Message, error) {
			r.sent = sent
			return s.carry(ctx, m, r)
		},
		late:             r.late,
		cancelsByClosing: s.cancelsByClosing(),
	})
}

func (s *session) carry(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error) {
	answer, err := s.transport.exchange(ctx, m, r)
	if r.call != nil {
		s.callers.end(r.call, err == nil || isUnsent(err) || isRefusal(err) || s.ctx.Err() != nil || s.cancelsByClosing())
	}
	return answer, err
}

func isUnsent(err error) bool {
	_, ok := errors.AsType[unsent](err)
	return ok
}

// version returns the revision of the protocol, or "" while it is being agreed.
func (s *session) version() string {
	version, _ := s.revision.Load().(string)
	return version
}

func (s *session) overHTTP() bool {
	_, ok := s.transport.(*httpTransport)
	return ok
}

func (s *session) cancelsByClosing() bool { return s.version() == mcpwire.Modern && s.overHTTP() }

// resultOf turns the answer to one of the gateway's own requests into a result
// or an error. The server's words might repeat a credential, so they go only
// to the log.
func (s *session) resultOf(method string, answer mcpwire.Message, err error) (jsontext.Value, error) {
	if answer.Error != nil {
		s.log.Debug("the server refused a request", "method", method, "error", clip(string(answer.Error), maxLogLine))
	}
	if err == nil && answer.Error != nil {
		err = fmt.Errorf("it answered %s with error %d", method, answer.ErrorCode())
	}
	return answer.Result, err
}

func (s *session) track(token string, progress func(jsontext.Value)) (untrack func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tracked[token] = progress
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.tracked, token)
	}
}

// receive handles a server's request or notification, which came with the
// answer to via if that is set. It never blocks.
func (s *session) receive(m mcpwire.Message, via *openCall) {
	switch {
	case m.IsRequest() && m.Method == mcpwire.Ping:
		s.aside(mcpwire.Message{ID: m.ID, Result: jsontext.Value(`{}`)})
	case m.IsRequest():
		if refusal := s.ask(m, via); refusal != nil {
			s.aside(refusal.Response(m.ID))
		}
	case m.Method == mcpwire.Cancelled:
		s.callers.withdraw(mcpwire.Get(m.Params, "requestId"))
	case m.Method == mcpwire.Log:
		s.callers.log(m, via)
	case m.Method == mcpwire.Progress:
		s.tell(mcpwire.Get(m.Params, mcpwire.MetaProgressToken), m.Params)
	case m.Method == mcpwire.ResourceUpdated:
		s.server.topics.update(m.Params)
	case m.Method == mcpwire.Listening:
		s.tell(mcpwire.Get(m.Params, "_meta", mcpwire.MetaSubscriptionID), m.Params)
	case m.Method == mcpwire.ToolsChanged:
		signal(s.stale)
	case m.Method == mcpwire.PromptsChanged, m.Method == mcpwire.ResourcesChanged:
		s.server.shelf.revise(m.Method)
		s.revised.Store(true)
		signal(s.stale)
	}
}

// tell holds the lock, so that nothing follows the end of the request.
func (s *session) tell(id, params jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if take := s.tracked[string(id)]; take != nil {
		take(params)
	}
}

func (s *session) aside(m mcpwire.Message) {
	select {
	case s.asides <- m:
	default: // the server has long stopped reading
	}
}

func (s *session) sendAsides() {
	for {
		select {
		case m := <-s.asides:
			if err := s.transport.send(s.ctx, m); err != nil {
				s.log.Debug("a notice did not reach the server", "method", m.Method, "error", err)
			}
		case <-s.ctx.Done():
			return
		}
	}
}
