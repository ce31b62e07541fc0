package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// FlushTime is the longest that a shutdown waits for the collector.
const FlushTime = 3 * time.Second

type traces struct {
	trace.Tracer
	provider *sdk.TracerProvider
	exporter *exporter
}

// startTraces leaves the sampler, the batches and the resource to the SDK's variables.
func startTraces(config Config, m *metrics) *traces {
	warn := func(err error) { config.Log.Warn("a fault in tracing", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn)) // or the SDK would print past the log
	self, err := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "proviso"), attribute.String("service.version", config.Version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithProcessPID(), resource.WithFromEnv())
	if err != nil { // the rest of it stands
		warn(err)
	}
	t := &traces{exporter: newExporter(*config.Collector, m, config.Log)}
	// A batcher drops spans when its queue is full, and never waits.
	t.provider = sdk.NewTracerProvider(sdk.WithResource(self), sdk.WithBatcher(otlptrace.NewUnstarted(t.exporter)), sdk.WithoutPanicRecording())
	t.Tracer = t.provider.Tracer("proviso", trace.WithInstrumentationVersion(config.Version))
	return t
}

func (t *traces) close() {
	ctx, cancel := context.WithTimeout(context.Background(), FlushTime)
	defer cancel()
	if t.provider.Shutdown(ctx) != nil {
		t.exporter.log.Warn("the collector did not take the last spans in time")
	}
	t.exporter.abandon()
}

// failure is how an operation went wrong. The zero value is success.
type failure struct {
	kind   string // error.type
	label  string // the same, if it is one of a fixed few
	isCode bool   // it is a JSON-RPC error's
}

func failed(kind string) failure { return failure{kind: kind, label: kind} }

// end gives the status no description, since an error's message may quote arguments.
func (f failure) end(span trace.Span) {
	if f.kind != "" {
		span.SetAttributes(attribute.String("error.type", f.kind))
		span.SetStatus(codes.Error, "")
	}
	if f.isCode {
		span.SetAttributes(attribute.String("rpc.response.status_code", f.kind))
	}
	span.End()
}
