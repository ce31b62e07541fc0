package mcp

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

const (
	// lookAtNodeEvery is how often each end of a passed request checks on the other.
	lookAtNodeEvery = 2 * time.Second
	// staleAfter is well short of the silence after which the sender gives up.
	staleAfter = 5 * time.Second
	// followUpdates is the nodes' own request, for the updates of a session's subscriptions.
	followUpdates = "proviso/updates"
)

var (
	errNodeLost = mcpwire.Errorf(mcpwire.CodeInternal,
		"the node that has this call cannot be reached; the call may have taken effect, so have the user check before calling afresh")
	errStale = mcpwire.Errorf(mcpwire.CodeInternal, "the node that has this call was held up, so this request did nothing: send it again")
)

func notPassed(what string, err error) *mcpwire.Error {
	return mcpwire.Errorf(mcpwire.CodeInternal,
		"another node has this call, and the %s could not be passed on (%.80s); the call may have taken effect, so have the user check before calling afresh", what, firstClause(err))
}

// firstClause leaves out the details of a database's error, which are not for agents.
func firstClause(err error) string {
	clause, _, _ := strings.Cut(err.Error(), ":")
	return clause
}

// route serves a request here, or at the node that has what it names. If that
// node is gone, this one answers as after a restart.
func (h *Handler) route(ctx context.Context, r *request) (mcpwire.Message, *mcpwire.Error) {
	var name string
	switch r.Method {
	case mcpwire.CallTool, mcpwire.GetPrompt, mcpwire.ReadResource:
		if h.nodes.post != nil && r.modern() {
			name = mcpwire.GetText(r.Params, "requestState")
		}
	case mcpwire.GetTask, mcpwire.CancelTask, mcpwire.UpdateTask, mcpwire.TaskResult:
		name = mcpwire.GetText(r.Params, "taskId")
	case mcpwire.Subscribe, mcpwire.Unsubscribe:
		name = r.scope.session
	}
	if node := h.nodes.other(ctx, name); node != "" {
		return h.nodes.pass(ctx, node, r)
	}
	response, refusal := h.serve(ctx, r)
	if refusal == nil && r.Method == mcpwire.SetLevel && h.nodes.spread(ctx, r) != nil {
		refusal = errUnavailable
	}
	return response, refusal
}

// passage is the way back for a request that another node serves.
type passage struct {
	out  *outbox
	last chan letter
}

func (p *passage) take(l letter) {
	if l.Kind != letterNotify {
		select {
		case p.last <- l:
		default: // it was posted twice
		}
	} else if m, err := mcpwire.FromServer(l.Message); err == nil && p.out.notify != nil {
		p.out.add(m)
	}
}

func (n *nodes) pass(ctx context.Context, node string, r *request) (none mcpwire.Message, refusal *mcpwire.Error) {
	id, p := rand.Text(), &passage{&outbox{notify: r.notify}, make(chan letter, 1)}
	n.passed.Store(id, p)
	defer n.passed.Delete(id)
	defer p.out.close()
	err := n.send(node, letter{
		Kind: letterRequest, ID: id, Message: r.Append(nil),
		Mandate: r.mandate, Session: []byte(r.scope.session), Declared: r.declared, Streams: r.notify != nil,
	})
	if err != nil {
		return none, notPassed("request", err)
	}
	var gone <-chan struct{}
	if r.Method == mcpwire.TaskResult { // any other is work under way, and may finish
		gone = r.waitsUntil()
	}
	ctx, stop := n.while(ctx, node)
	defer stop(nil)
	select {
	case l := <-p.last:
		return l.answer(r.ID)
	case <-gone:
	case <-ctx.Done():
	}
	kind := letterHangUp
	if cancelled(ctx) {
		kind = letterCancel
	}
	_ = n.send(node, letter{Kind: kind, ID: id}) // or else it will find this node silent
	return none, errNodeLost
}

func (l letter) answer(id jsontext.Value) (response mcpwire.Message, refusal *mcpwire.Error) {
	response, refusal = mcpwire.FromServer(l.Message)
	if response.ID = id; refusal == nil && l.Kind == letterRefusal {
		refusal = mcpwire.Errorf(response.ErrorCode(), "%s", mcpwire.GetText(response.Error, "message"))
		refusal.Data = mcpwire.Get(response.Error, "data")
	}
	return response, refusal
}

// while returns a context that also ends when a node can no longer be reached.
func (n *nodes) while(ctx context.Context, node string) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(lookAtNodeEvery):
				if !n.post.Reachable(ctx, node) {
					cancel(errGone)
				}
			}
		}
	}()
	return ctx, cancel
}

// visit serves a request that another node has admitted and passed on.
func (h *Handler) visit(ctx context.Context, l letter, age time.Duration) {
	n := &h.nodes
	ctx, cancel := n.while(ctx, l.From)
	n.visiting.Store(l.ID, cancel)
	n.running.Go(func() {
		defer n.visiting.Delete(l.ID)
		defer cancel(nil)
		var response mcpwire.Message
		r, refusal := l.request()
		if r.gone = h.stopping; l.Streams {
			r.notify = func(m mcpwire.Message) {
				_ = n.send(l.From, letter{Kind: letterNotify, ID: l.ID, Message: m.Append(nil)}) // as on a stream that breaks
			}
		}
		switch {
		case refusal != nil:
		case age > staleAfter: // its client may have been told that it failed
			refusal = errStale
		case r.Method == followUpdates:
			response = h.sendUpdates(ctx, r)
		default:
			response, refusal = h.serve(ctx, r)
		}
		if err := n.reply(l, r, response, refusal); err != nil {
			_ = n.reply(l, r, response, notPassed("answer", err))
		}
	})
}

func (n *nodes) reply(to letter, r *request, response mcpwire.Message, refusal *mcpwire.Error) error {
	kind := letterResponse
	if refusal != nil {
		kind, response = letterRefusal, refusal.Response(r.ID)
	}
	return n.send(to.From, letter{Kind: kind, ID: to.ID, Message: response.Append(nil)})
}

func (n *nodes) hangUp(l letter) {
	cause := context.Canceled
	if l.Kind == letterCancel {
		cause = broker.ErrCancelled
	}
	if cancel, ok := n.visiting.Load(l.ID); ok {
		cancel.(context.CancelCauseFunc)(cause)
	}
}

// updatesOf returns the updates that a session's stream is to carry. Its subscriptions
// are at the node that began it, and if that goes, the context ends.
func (h *Handler) updatesOf(ctx context.Context, r *request) (_ context.Context, updates <-chan jsontext.Value, detach func()) {
	node := h.nodes.other(ctx, r.scope.session)
	if node == "" {
		updates, detach = h.sessions.attach(r.scope)
		return ctx, updates, detach
	}
	ctx, cancel := context.WithCancel(ctx)
	passed, ended := make(chan jsontext.Value), make(chan struct{})
	r.Message = mcpwire.Message{ID: jsontext.Value(`0`), Method: followUpdates}
	r.notify = func(m mcpwire.Message) {
		select {
		case passed <- m.Params:
		case <-ctx.Done():
		}
	}
	go func() {
		defer close(ended)
		defer cancel()
		_, _ = h.nodes.pass(ctx, node, r)
	}()
	return ctx, passed, func() {
		cancel()
		<-ended
	}
}

func (h *Handler) sendUpdates(ctx context.Context, r *request) mcpwire.Message {
	updates, detach := h.sessions.attach(r.scope)
	defer detach()
	for {
		select {
		case params := <-updates:
			r.notify(mcpwire.Message{Method: followUpdates, Params: params})
			continue
		case <-ctx.Done():
		case <-r.gone:
		}
		return mcpwire.Message{ID: r.ID, Result: nothing}
	}
}
