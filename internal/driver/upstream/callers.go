package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// maxQuestions bounds a server's requests that wait for clients.
const maxQuestions = 1024

var errNotAsking = errors.New("the server no longer waits for the answer")

// Caller is the client behind a call, as far as a server may reach it. Its
// functions run on the server's reader, so they must not block. They are not
// called after Send has returned.
type Caller struct {
	ID           string         // equal for all calls of one client under one mandate, and for no others
	Capabilities jsontext.Value // by which it agrees to questions
	LogLevel     string         // empty if it gets no log
	Log          func(params jsontext.Value)
	// Asked gets a legacy server's request, and must see to it that reply is
	// called once. ctx ends when the server no longer waits for that.
	Asked func(ctx context.Context, question mcpwire.Message, reply func(mcpwire.Message))
}

// openCall is a request that the server may still be working on.
type openCall struct {
	caller *Caller // nil for the queue's calls and the gateway's own
	task   string  // if set, it stands for that task
	left   bool    // nobody waits for it any more
}

// callers tells whose call a server's request or log message belongs to.
//
// Only an HTTP response says so. Elsewhere all clients share one channel, and a
// message goes to a client only if every call that the server has not answered
// is that client's: those that were given up too, since it may be working on them.
type callers struct {
	mu        sync.Mutex
	open      map[*openCall]struct{}
	questions map[string]*question // by the server's id
}

type question struct {
	cancel context.CancelCauseFunc
	causes map[*openCall]struct{} // the calls that may have led to it; nil if it needs none
}

func (c *callers) add(call *openCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[call] = struct{}{}
}

// leave ends the questions that no other call can have led to.
func (c *callers) leave(call *openCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.left = true
	for _, q := range c.questions {
		if delete(q.causes, call); q.causes != nil && len(q.causes) == 0 {
			q.cancel(errNotAsking)
		}
	}
}

// end forgets a call: at once if the server is done with it, or else when the
// gateway would have stopped listening for it.
func (c *callers) end(call *openCall, done bool) {
	if !done {
		time.AfterFunc(listenFor, func() { c.end(call, true) })
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, call)
}

// causes returns the calls that a message may belong to, with their client. It
// returns none unless that is certain, and waits. The lock must be held.
func (c *callers) causes(m mcpwire.Message, via *openCall) (caller *Caller, calls map[*openCall]struct{}) {
	task := mcpwire.GetText(m.Params, "_meta", mcpwire.MetaRelatedTask, "taskId")
	suspects := c.open
	if via != nil {
		suspects = map[*openCall]struct{}{via: {}}
	}
	calls = map[*openCall]struct{}{}
	var client string
	for call := range suspects {
		switch {
		case via == nil && call.task != task:
			continue
		case call.caller == nil || client != "" && client != call.caller.ID:
			return nil, nil
		case !call.left:
			caller, calls[call] = call.caller, struct{}{}
		}
		client = call.caller.ID
	}
	return caller, calls
}

func (c *callers) log(m mcpwire.Message, via *openCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	caller, _ := c.causes(m, via)
	if caller != nil && caller.LogLevel != "" && mcpwire.Severity(mcpwire.GetText(m.Params, "level")) >= mcpwire.Severity(caller.LogLevel) {
		caller.Log(m.Params)
	}
}

// withdraw acts on a server's cancellation of its own request.
func (c *callers) withdraw(id jsontext.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.questions[string(id)]; q != nil {
		q.cancel(errNotAsking)
	}
}

// ask hands a server's request to the client whose call led to it.
func (s *session) ask(m mcpwire.Message, via *openCall) *mcpwire.Error {
	c, id := &s.callers, string(m.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	caller, calls := c.causes(m, via)
	if only := s.server.onlyClient(m); only != nil {
		caller, calls = only, nil
	}
	switch {
	case mcpwire.Questions[m.Method] == "":
		return mcpwire.Errorf(mcpwire.CodeMethodNotFound, "the gateway does not relay %.80q", m.Method)
	case caller == nil:
		s.log.Info("a request of the server is refused: no one client's call can have led to it", "method", m.Method)
		return mcpwire.Errorf(mcpwire.CodeRefused, "the gateway relays a request only during a call, and only if it can tell whose")
	case c.questions[id] != nil || len(c.questions) == maxQuestions:
		return mcpwire.Errorf(mcpwire.CodeInvalidRequest, "the id is in use, or the limit of %d open requests is reached", maxQuestions)
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	c.questions[id] = &question{cancel, calls}
	caller.Asked(ctx, m, func(answer mcpwire.Message) {
		c.mu.Lock()
		delete(c.questions, id)
		c.mu.Unlock()
		cancel(nil)
		answer.ID = m.ID
		bounded, stop := context.WithTimeout(s.ctx, noteTimeout)
		defer stop()
		if err := s.transport.send(bounded, answer); err != nil {
			s.log.Debug("an answer did not reach the server", "method", m.Method, "error", err)
		}
	})
	return nil
}
