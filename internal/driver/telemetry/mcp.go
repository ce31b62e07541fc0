package telemetry

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

var knownMethods = []string{
	mcpwire.CallTool, mcpwire.ListTools, mcpwire.Initialize, mcpwire.Discover, mcpwire.Ping, mcpwire.SetLevel, mcpwire.Listen,
	mcpwire.GetTask, mcpwire.TaskResult, mcpwire.CancelTask, mcpwire.UpdateTask, mcpwire.ListTasks,
	mcpwire.ReadResource, mcpwire.Subscribe, mcpwire.Unsubscribe, "resources/list", "resources/templates/list",
	mcpwire.GetPrompt, "prompts/list", mcpwire.Complete, mcpwire.Sample, mcpwire.Elicit, mcpwire.ListRoots,
}

var knownCodes = []int{
	mcpwire.CodeParse, mcpwire.CodeInvalidRequest, mcpwire.CodeMethodNotFound, mcpwire.CodeInvalidParams, mcpwire.CodeInternal,
	mcpwire.CodeHeaderMismatch, mcpwire.CodeMissingCapability, mcpwire.CodeUnsupportedVersion, mcpwire.CodeNoResource, mcpwire.CodeRefused,
}

// among returns the list's own copy of a value, or else [other].
func among(known []string, value string) string {
	if i := slices.Index(known, value); i >= 0 {
		return known[i]
	}
	return other
}

// Request is a client's request at the MCP door. Its zero value records nothing.
type Request struct {
	recorder     *Recorder
	span         trace.Span // nil without traces
	began        time.Time
	method, tool string
}

// Serve begins a request, which came by in, or else on standard input.
func (r *Recorder) Serve(ctx context.Context, m mcpwire.Message, in *http.Request) (context.Context, Request) {
	if r == nil {
		return ctx, Request{}
	}
	q := Request{recorder: r, began: time.Now(), method: among(knownMethods, m.Method)}
	if q.method == mcpwire.CallTool {
		q.tool = mcpwire.GetText(m.Params, "name")
	}
	if r.traces == nil {
		return ctx, q
	}

	meta := mcpwire.Get(m.Params, "_meta")
	version := mcpwire.GetText(meta, mcpwire.MetaVersion)
	parent := remote(propagation.MapCarrier{"traceparent": mcpwire.GetText(meta, "traceparent"), "tracestate": mcpwire.GetText(meta, "tracestate")})
	var links []trace.Link
	if in != nil {
		if version == "" {
			version = in.Header.Get("Mcp-Protocol-Version")
		}
		// The message's context is the client's call. The header's is only one hop of it.
		if hop := remote(propagation.HeaderCarrier(in.Header)); !parent.IsValid() {
			parent = hop
		} else if hop.IsValid() && !hop.Equal(parent) {
			links = append(links, trace.Link{SpanContext: hop})
		}
	}
	attrs := slices.Concat(mcpAttrs(q.method, version), transport(in != nil))
	if len(m.ID) > 0 {
		attrs = append(attrs, attribute.String("jsonrpc.request.id", r.clean(strings.Trim(string(m.ID), `"`))))
	}
	ctx, q.span = r.traces.Start(trace.ContextWithRemoteSpanContext(ctx, parent), q.method,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attrs...), trace.WithLinks(links...))
	return ctx, q
}

// End takes the response, or the door's own refusal if there is one.
func (q Request) End(response mcpwire.Message, refusal *mcpwire.Error) {
	r := q.recorder
	if r == nil {
		return
	}
	if refusal != nil {
		response = refusal.Response(nil)
	}
	var name toolName
	if q.method == mcpwire.CallTool { // only now is it known whether the name is a tool's
		name, _ = r.findTool(q.tool)
	}
	f := failureOf(response.Result, response.Error)
	if r.metrics != nil {
		r.metrics.served.WithLabelValues(q.method, name.label, f.label).Observe(time.Since(q.began).Seconds())
	}
	if q.span != nil {
		nameTool(q.span, q.method, name)
		f.end(q.span)
	}
}

func remote(carrier propagation.TextMapCarrier) trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

func mcpAttrs(method, version string) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.String("mcp.method.name", method)}
	if method == mcpwire.CallTool {
		attrs = append(attrs, attribute.String("gen_ai.operation.name", "execute_tool"))
	}
	if version == mcpwire.Modern || mcpwire.IsLegacy(version) {
		attrs = append(attrs, attribute.String("mcp.protocol.version", version))
	}
	return attrs
}

func transport(overHTTP bool) []attribute.KeyValue {
	if overHTTP {
		return []attribute.KeyValue{attribute.String("network.transport", "tcp"), attribute.String("network.protocol.name", "http")}
	}
	return []attribute.KeyValue{attribute.String("network.transport", "pipe")}
}

func nameTool(span trace.Span, method string, name toolName) {
	if name.text != "" {
		span.SetName(method + " " + name.text)
		span.SetAttributes(attribute.String("gen_ai.tool.name", name.text))
	}
}

// failureOf reads an answer as the MCP conventions do.
func failureOf(result, rpcError jsontext.Value) failure {
	if rpcError != nil {
		code := mcpwire.Message{Error: rpcError}.ErrorCode()
		f := failure{kind: strconv.Itoa(code), label: other, isCode: true}
		if slices.Contains(knownCodes, code) {
			f.label = f.kind
		}
		return f
	}
	if mcpwire.IsTrue(mcpwire.Get(result, "isError")) {
		return failed("tool_error")
	}
	return failure{}
}
