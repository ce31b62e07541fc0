package mcp

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// call serves a request that is an action. It returns a result, the server's own
// error, or a refusal of the request.
func (d *door) call(ctx context.Context, r *request) (result, failure jsontext.Value, err *mcpwire.Error) {
	c, err := d.newCall(r)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case r.modern() && r.Method != mcpwire.Complete && (r.resumes() || r.takesTasks() || mcpwire.Answerable(c.Client.Capabilities, anyMethod) != nil):
		return d.callInRounds(ctx, r, c)
	case !r.modern() && r.Method == mcpwire.CallTool && mcpwire.Get(r.Params, "task").Kind() == '{':
		return d.callAsTask(ctx, r, c)
	}
	out := &outbox{notify: r.notify}
	defer out.close()
	if r.notify != nil {
		if r.meta.ProgressToken != nil {
			c.Progress = func(params jsontext.Value) { out.add(r.progress(params)) }
		}
		c.Client.Log = func(params jsontext.Value) { out.add(mcpwire.Message{Method: mcpwire.Log, Params: params}) }
		c.Client.Ask = d.asker(r)
	}
	result, failure = d.render(r, d.broker.Call(ctx, c))
	return result, failure, nil
}

func anyMethod(string) bool { return true }

// subjects are the params that say what a request is for.
var subjects = map[string]string{mcpwire.CallTool: "name", mcpwire.GetPrompt: "name", mcpwire.ReadResource: "uri", mcpwire.Subscribe: "uri"}

func (d *door) newCall(r *request) (broker.Call, *mcpwire.Error) {
	client := &broker.Client{ID: r.scope.session, Capabilities: r.meta.Capabilities, LogLevel: r.meta.LogLevel}
	if !r.modern() {
		client.Capabilities, client.LogLevel = r.declared, d.sessions.level(r.scope)
	}
	if client.ID == "" { // nothing says that two such requests are one client's
		client.ID = rand.Text()
	}
	if r.notify == nil {
		client.LogLevel = ""
	}
	c := broker.Call{Mandate: r.mandate, Meta: r.meta.Rest, Gone: r.waitsUntil(), Client: client}
	switch needs := subjects[r.Method]; {
	case needs != "" && mcpwire.GetText(r.Params, needs) == "":
		return c, mcpwire.Errorf(mcpwire.CodeInvalidParams, "%s needs a string in params.%s", r.Method, needs)
	case r.Method == mcpwire.CallTool:
		c.Alias, c.Args = mcpwire.GetText(r.Params, "name"), mcpwire.Get(r.Params, "arguments")
	default:
		c.Method, c.Args = r.Method, mcpwire.Arguments(r.Params)
	}
	return c, nil
}

func (r *request) progress(params jsontext.Value) mcpwire.Message {
	return mcpwire.Message{Method: mcpwire.Progress, Params: mcpwire.With(params, mcpwire.MetaProgressToken, r.meta.ProgressToken)}
}

// render returns a reply as the result or the error of a request.
func (d *door) render(r *request, reply broker.Reply) (result, failure jsontext.Value) {
	switch {
	case reply.Refusal != nil && r.Method == mcpwire.CallTool:
		return refusalResult(reply.Refusal), nil
	case reply.Refusal != nil:
		return nil, refusalError(reply.Refusal)
	case !r.modern() || r.Method != mcpwire.ReadResource:
		return reply.Result, reply.Error
	case reply.Result != nil:
		return d.uncached(reply.Result), nil
	case mcpwire.Message{Error: reply.Error}.ErrorCode() == mcpwire.CodeNoResource:
		return nil, mcpwire.With(reply.Error, "code", fmt.Append(nil, mcpwire.CodeInvalidParams))
	}
	return nil, reply.Error
}

// refusalResult has no structuredContent, because clients check that against
// the tool's output schema even in an error, and throw.
func refusalResult(r *action.Refusal) jsontext.Value {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true,"_meta":%s}`, mcpwire.Quote(r.Message), decision(r))
}

// refusalError is for the requests whose results cannot report an error.
func refusalError(r *action.Refusal) jsontext.Value {
	return (&mcpwire.Error{Code: mcpwire.CodeRefused, Message: r.Message, Data: decision(r)}).Response(nil).Error
}

func decision(r *action.Refusal) jsontext.Value {
	return fmt.Appendf(nil, `{"proviso/decision":{"action":%s,"verdict":%s,"code":%s}}`,
		mcpwire.Quote(string(r.Action)), mcpwire.Quote(r.Verdict.String()), mcpwire.Quote(string(r.Code)))
}
