package mcp

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// callTool returns a result, the server's own error, or a refusal of the request.
func (d *door) callTool(ctx context.Context, r *request) (result, failure jsontext.Value, err *mcpwire.Error) {
	alias, _ := mcpwire.Text(mcpwire.Get(r.Params, "name"))
	if alias == "" {
		return nil, nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "a call needs the tool's name in params.name")
	}
	call := broker.Call{Mandate: r.mandate, Alias: alias, Args: mcpwire.Get(r.Params, "arguments"), Meta: r.meta.Rest, Gone: r.gone}
	if r.meta.ProgressToken != nil && r.notify != nil {
		relay := &progressRelay{token: r.meta.ProgressToken, notify: r.notify}
		defer relay.close()
		call.Progress = relay.add
	}
	reply := d.broker.Call(ctx, call)
	if reply.Refusal != nil {
		return refusalResult(reply.Refusal), nil, nil
	}
	return reply.Result, reply.Error, nil
}

// refusalResult has no structuredContent, because clients check that against
// the tool's output schema even in an error, and throw.
func refusalResult(r *action.Refusal) jsontext.Value {
	return fmt.Appendf(nil,
		`{"content":[{"type":"text","text":%s}],"isError":true,"_meta":{"proviso/decision":{"action":%s,"verdict":%s,"code":%s}}}`,
		mcpwire.Quote(r.Message), mcpwire.Quote(string(r.Action)), mcpwire.Quote(r.Verdict.String()), mcpwire.Quote(string(r.Code)))
}

// maxProgressBacklog is how many bytes of one call's progress may wait for a
// slow client. More is dropped.
const maxProgressBacklog = 1 << 20

// progressRelay stands between a server's reader, which all clients share, and
// one client, which may be slow. It runs a goroutine only while it has work.
type progressRelay struct {
	token  jsontext.Value // the client's
	notify func(mcpwire.Message)

	mu               sync.Mutex
	backlog          []jsontext.Value
	size             int
	flushing, closed bool
	flusher          sync.WaitGroup
}

func (p *progressRelay) add(params jsontext.Value) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.size+len(params) > maxProgressBacklog {
		return
	}
	p.backlog, p.size = append(p.backlog, params), p.size+len(params)
	if !p.flushing {
		p.flushing = true
		p.flusher.Go(p.flush)
	}
}

func (p *progressRelay) flush() {
	for {
		p.mu.Lock()
		batch := p.backlog
		p.backlog, p.size, p.flushing = nil, 0, batch != nil
		p.mu.Unlock()
		if batch == nil {
			return
		}
		for _, params := range batch {
			p.notify(mcpwire.Message{Method: mcpwire.Progress, Params: mcpwire.With(params, mcpwire.MetaProgressToken, p.token)})
		}
	}
}

// close waits for the backlog, so that all progress comes before the response.
func (p *progressRelay) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.flusher.Wait()
}
