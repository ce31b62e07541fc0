package telemetry

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

const actionKey = "proviso.action.id"

// Pass is one pass of an action down the path. Its zero value records nothing.
type Pass struct {
	recorder   *Recorder
	span, door trace.Span // nil without traces
}

// Ruling is what came of a pass.
type Ruling struct {
	Action   action.ID
	Mandate  mandate.ID
	Tool     tool.Name // as it was asked for, so it may be none
	Alias    string    // by which a client called it, if it is a server's tool
	Verdict  action.Verdict
	Category action.Category // empty if the rules were not asked
	Code     action.Code
	Queued   bool
	Aside    bool // it serves another action, which is the one that a door asked for
}

// Act begins a pass.
func (r *Recorder) Act(ctx context.Context) (context.Context, Pass) {
	p := Pass{recorder: r}
	if r != nil && r.traces != nil {
		p.door = trace.SpanFromContext(ctx)
		ctx, p.span = r.traces.Start(ctx, "action")
	}
	return ctx, p
}

// End counts the verdict, and puts it on the door's span too.
func (p Pass) End(ruling Ruling) {
	r := p.recorder
	if r == nil {
		return
	}
	if ruling.Alias != "" {
		r.learnTool(ruling.Alias)
	}
	if r.metrics != nil {
		r.metrics.verdicts.WithLabelValues(r.server(ruling.Tool), ruling.Verdict.String(), string(ruling.Category), string(ruling.Code)).Inc()
	}
	if p.span == nil {
		return
	}
	// No category: agents are given tools that read traces.
	attrs := []attribute.KeyValue{
		attribute.String(actionKey, string(ruling.Action)), attribute.String("proviso.mandate.id", string(ruling.Mandate)),
		attribute.String("proviso.verdict", ruling.Verdict.String()),
	}
	if ruling.Code != "" {
		attrs = append(attrs, attribute.String("proviso.code", string(ruling.Code)))
	}
	if r.server(ruling.Tool) != "" {
		attrs = append(attrs, attribute.String("proviso.tool", r.clean(string(ruling.Tool))))
	}
	if !ruling.Aside {
		p.door.SetAttributes(attrs...)
	}
	p.span.SetAttributes(append(attrs, attribute.Bool("proviso.queued", ruling.Queued))...)
	var f failure
	if ruling.Code == action.StateUnavailable { // any other refusal is the gateway at work
		f = failed(string(ruling.Code))
	}
	f.end(p.span)
}

// Mention names, on a door's span, an action whose passes will come later.
func Mention(ctx context.Context, id action.ID) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(attribute.String(actionKey, string(id)))
	}
}

// Peer is the way to a tool. It has one of the two methods, unless the tool is the gateway's own.
type Peer struct {
	MCPMethod, HTTPMethod string
	Protocol              string // MCP's revision, if known
	URL                   string // of the server, if it has one; only its host and port are recorded
	Child                 bool   // the server is a child process
}

// Dispatch is one request to a server. Its zero value records nothing.
type Dispatch struct {
	// Parent is the traceparent to send with it, and empty without traces.
	Parent string

	recorder       *Recorder
	span           trace.Span
	began          time.Time
	server, method string
	tool           toolName
}

// Dispatch begins one.
func (r *Recorder) Dispatch(ctx context.Context, id action.ID, name tool.Name, peer Peer) Dispatch {
	if r == nil {
		return Dispatch{}
	}
	d := Dispatch{recorder: r, began: time.Now(), server: r.server(name), method: peer.MCPMethod}
	if d.method == "" || d.method == mcpwire.CallTool {
		d.tool = r.learnTool(name.Bare())
	}
	if r.traces == nil {
		return d
	}

	kind, title := trace.SpanKindClient, cmp.Or(peer.MCPMethod, peer.HTTPMethod, "execute_tool")
	attrs := []attribute.KeyValue{attribute.String(actionKey, string(id)), attribute.String("proviso.server", d.server)}
	switch {
	case peer.MCPMethod != "":
		attrs = append(attrs, mcpAttrs(peer.MCPMethod, peer.Protocol)...)
	case peer.HTTPMethod != "":
		attrs = append(attrs, attribute.String("http.request.method", peer.HTTPMethod))
	default:
		kind = trace.SpanKindInternal
	}
	if peer.Child || peer.URL != "" {
		attrs = append(attrs, transport(!peer.Child)...)
	}
	if u, err := url.Parse(peer.URL); err == nil && u.Host != "" {
		port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
		attrs = append(attrs, attribute.String("server.address", r.clean(u.Hostname())), attribute.Int("server.port", port))
	}
	ctx, d.span = r.traces.Start(ctx, title, trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
	nameTool(d.span, title, d.tool)
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	d.Parent = carrier["traceparent"]
	return d
}

// End takes the server's answer.
func (d Dispatch) End(answer action.Answer) {
	r := d.recorder
	if r == nil {
		return
	}
	var f failure
	if answer.Outcome != action.Applied && answer.Outcome != action.Accepted && answer.Wants == nil {
		if f = failureOf(answer.Result, answer.Error); f.kind == "" {
			f = failed(string(answer.Outcome))
		}
	}
	if m := r.metrics; m != nil {
		took := time.Since(d.began).Seconds()
		m.dispatches.WithLabelValues(d.server).Observe(took)
		if answer.Wants == nil { // or a further round has the outcome
			m.outcomes.WithLabelValues(d.server, string(answer.Outcome)).Inc()
		}
		if d.method != "" {
			m.sent.WithLabelValues(d.server, d.method, d.tool.label, f.label).Observe(took)
		}
	}
	if d.span != nil {
		if answer.Wants == nil {
			d.span.SetAttributes(attribute.String("proviso.outcome", string(answer.Outcome)))
		}
		f.end(d.span)
	}
}
