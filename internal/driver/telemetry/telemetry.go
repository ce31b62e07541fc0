// Package telemetry keeps a gateway's metrics for Prometheus, and sends its traces
// over OTLP. No other package knows those libraries.
//
// Nothing here holds arguments, results or anyone's error messages, and nothing
// here can hold up or refuse a call.
package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Config is what a recorder works with.
type Config struct {
	Version   string
	Servers   []string            // the only ones that a label may name
	Metrics   bool                // someone can scrape them
	Collector *Collector          // nil means no traces
	Hide      func(string) string // takes the secrets out of a text
	Log       *slog.Logger
}

// Recorder is safe for concurrent use. A nil one records nothing.
type Recorder struct {
	hide    func(string) string
	servers map[string]bool
	tools   toolNames
	metrics *metrics // nil without them
	traces  *traces  // likewise
}

// New returns nil if there is nothing to record. It contacts nobody.
func New(config Config) *Recorder {
	if !config.Metrics && config.Collector == nil {
		return nil
	}
	r := &Recorder{hide: config.Hide, servers: map[string]bool{tool.Executors: true, tool.Services: true}}
	for _, name := range config.Servers {
		r.servers[name] = true
	}
	if config.Metrics {
		r.metrics = newMetrics(config)
	}
	if config.Collector != nil {
		r.traces = startTraces(config, r.metrics)
	}
	return r
}

// Close sends the spans that wait, and gives up on them after [FlushTime].
func (r *Recorder) Close() {
	if r != nil && r.traces != nil {
		r.traces.close()
	}
}

// LogAttrs ties a line of the log to the trace of its context, if that has one.
func LogAttrs(ctx context.Context) []slog.Attr {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return []slog.Attr{slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String())}
	}
	return nil
}

// other stands for any value that has no label of its own.
const other = "_OTHER"

// The limits of what agents and servers choose.
const (
	maxText       = 128    // bytes
	maxToolNames  = 10_000 // that name spans
	maxToolLabels = 200    // of those, that label metrics
)

// clean makes an outsider's text fit to send. Labels and protobuf take only UTF-8.
func (r *Recorder) clean(text string) string {
	text = r.hide(text)
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxText)], "?"))
}

// server returns the label of a tool's server, which is empty if there is none such.
func (r *Recorder) server(name tool.Name) string {
	if server := name.Server(); r.servers[server] {
		return server
	}
	return ""
}

// toolNames are the names by which tools of servers have been called. A name that
// an agent makes up never gets here.
type toolNames struct {
	mu    sync.RWMutex
	known map[string]toolName
}

// toolName is how a tool appears in spans and in metrics.
type toolName struct{ text, label string }

func (r *Recorder) findTool(name string) (_ toolName, known bool) {
	r.tools.mu.RLock()
	defer r.tools.mu.RUnlock()
	if found, known := r.tools.known[name]; known {
		return found, true
	}
	return toolName{label: other}, false
}

func (r *Recorder) learnTool(name string) toolName {
	found, known := r.findTool(name)
	if known {
		return found
	}
	t := &r.tools
	t.mu.Lock()
	defer t.mu.Unlock()
	if earlier, known := t.known[name]; known {
		return earlier
	}
	if len(t.known) >= maxToolNames {
		return found
	}
	if found.text = r.clean(name); len(t.known) < maxToolLabels {
		found.label = found.text
	}
	if t.known == nil {
		t.known = map[string]toolName{}
	}
	t.known[strings.Clone(name)] = found
	return found
}
