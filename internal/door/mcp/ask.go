package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

var errGone = errors.New("the client can no longer answer")

// asked holds the servers' requests that legacy clients have yet to answer.
type asked struct {
	waiting sync.Map // a chan mcpwire.Message, by askedKey
}

type askedKey struct {
	scope
	id string
}

func (d *door) asker(r *request) func(context.Context, broker.Question) (mcpwire.Message, error) {
	return func(ctx context.Context, q broker.Question) (mcpwire.Message, error) { return d.ask(ctx, r, q.Message) }
}

// ask puts a server's request to a legacy client, ahead of the response to r.
func (d *door) ask(ctx context.Context, r *request, m mcpwire.Message) (mcpwire.Message, error) {
	key, answered := askedKey{r.scope, d.nodes.newName()}, make(chan mcpwire.Message, 1)
	d.asked.waiting.Store(key, answered)
	defer d.asked.waiting.Delete(key)

	if mcpwire.GetText(m.Params, "mode") == "url" && mcpwire.Get(m.Params, "elicitationId") == nil { // which only the legacy era needs
		m.Params = mcpwire.With(m.Params, "elicitationId", mcpwire.Quote(rand.Text()))
	}
	m.ID = mcpwire.Quote(key.id)
	r.notify(m)
	select {
	case response := <-answered:
		return response, nil
	case <-r.gone:
		return mcpwire.Message{}, errGone
	case <-ctx.Done():
		r.notify(mcpwire.Message{Method: mcpwire.Cancelled, Params: mcpwire.With(nil, "requestId", m.ID)})
		return mcpwire.Message{}, context.Cause(ctx)
	}
}

// answer takes a client's response. It counts only from the scope that was asked.
func (a *asked) answer(s scope, m mcpwire.Message) {
	if id, _ := mcpwire.Text(m.ID); m.IsResponse() {
		if answered, ok := a.waiting.LoadAndDelete(askedKey{s, id}); ok {
			answered.(chan mcpwire.Message) <- m
		}
	}
}
