package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// Subscriber follows one resource.
type Subscriber struct {
	Until <-chan struct{} // closes when it has had enough
	// Updated runs on the server's reader, so it must not block.
	Updated func(params jsontext.Value)
}

// topics are the resources of one server that clients follow. The server sees
// one subscription to each, which is made again in every new session.
type topics struct {
	mu    sync.Mutex
	byURI map[string]*topic
}

type topic struct {
	subscribers map[*Subscriber]struct{}
	stop        context.CancelFunc
	ended       chan struct{} // closes when the server has been told of its end

	settled chan struct{} // closes when the server has first answered
	answer  mcpwire.Message
	err     error
}

func (t *Tool) subscribe(ctx context.Context, r Request) action.Answer {
	if r.Subscriber == nil {
		return t.failed(action.NotSent, errors.New("nobody would hear of updates"))
	}
	srv, uri := t.server, mcpwire.GetText(r.Args, "uri")
	topic := srv.join(uri, r.Subscriber)
	answer := t.failed(action.Rejected, errors.New("it did not confirm the subscription in time"))
	select {
	case <-topic.settled:
		answer = t.outcome(topic.answer, topic.err)
	case <-ctx.Done():
	}
	if answer.Outcome != action.Applied {
		srv.topics.leave(topic, r.Subscriber)
		return answer
	}
	go func(s *Subscriber) { // and not the request, which may be large
		select {
		case <-s.Until:
		case <-srv.ctx.Done():
		}
		srv.topics.leave(topic, s)
	}(r.Subscriber)
	return answer
}

func (srv *server) join(uri string, s *Subscriber) *topic {
	all := &srv.topics
	all.mu.Lock()
	defer all.mu.Unlock()
	last := all.byURI[uri]
	if last != nil && len(last.subscribers) > 0 {
		last.subscribers[s] = struct{}{}
		return last
	}
	ctx, stop := context.WithCancel(srv.ctx)
	t := &topic{subscribers: map[*Subscriber]struct{}{s: {}}, stop: stop, ended: make(chan struct{}), settled: make(chan struct{})}
	if all.byURI == nil {
		all.byURI = map[string]*topic{}
	}
	all.byURI[uri] = t
	go func() {
		if last != nil { // or its end could cancel this one
			<-last.ended
		}
		srv.keep(ctx, uri, t)
		close(t.ended)
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.byURI[uri] == t {
			delete(all.byURI, uri)
		}
	}()
	return t
}

func (all *topics) leave(t *topic, s *Subscriber) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if delete(t.subscribers, s); len(t.subscribers) == 0 {
		t.stop()
	}
}

func (all *topics) update(params jsontext.Value) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for uri, t := range all.byURI {
		if mcpwire.Concerns(params, uri) {
			for s := range t.subscribers {
				s.Updated(params)
			}
		}
	}
}

// keep holds the subscription until ctx ends.
func (srv *server) keep(ctx context.Context, uri string, t *topic) {
	var first sync.Once
	settle := func(answer mcpwire.Message, err error) {
		first.Do(func() {
			t.answer, t.err = answer, err
			close(t.settled)
		})
	}
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		last, since := srv.attempt.Load(), time.Now()
		switch s := srv.connected(); {
		case s == nil:
			settle(mcpwire.Message{}, unsent{srv.trouble()})
		case s.version() == mcpwire.Modern:
			s.listenTo(ctx, uri, settle)
		default:
			s.subscribeTo(ctx, uri, settle)
		}
		if time.Since(since) >= lasting {
			pause = minPause
		}
		sleep.OrWake(ctx, pause, last.replaced)
	}
}

func (s *session) listenTo(ctx context.Context, uri string, settle func(mcpwire.Message, error)) {
	const key = "resourceSubscriptions"
	declined := errors.New("it declined the subscription")
	wanted := mcpwire.With(nil, key, mcpwire.Array([]jsontext.Value{mcpwire.Quote(uri)}))
	answer, err := s.request(ctx, request{
		method: mcpwire.Listen, params: mcpwire.With(nil, "notifications", wanted),
		acknowledged: func(params jsontext.Value) {
			for range mcpwire.Elements(mcpwire.Get(params, "notifications", key)) {
				settle(mcpwire.Message{Result: jsontext.Value(`{}`)}, nil)
			}
			settle(mcpwire.Message{}, declined)
		},
	})
	if answer.Result != nil {
		answer, err = mcpwire.Message{}, declined
	}
	settle(answer, err)
}

func (s *session) subscribeTo(ctx context.Context, uri string, settle func(mcpwire.Message, error)) {
	params := mcpwire.With(nil, "uri", mcpwire.Quote(uri))
	answer, err := s.request(ctx, request{method: mcpwire.Subscribe, params: params})
	if settle(answer, err); answer.Error != nil || isUnsent(err) {
		return
	}
	select {
	case <-s.ctx.Done():
	case <-ctx.Done():
		bounded, cancel := context.WithTimeout(s.ctx, noteTimeout)
		defer cancel()
		_, _ = s.request(bounded, request{method: mcpwire.Unsubscribe, params: params}) // else its updates are dropped here
	}
}
