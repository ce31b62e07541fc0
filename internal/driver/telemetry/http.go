package telemetry

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var httpMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}

// Door records the requests to some routes, by pattern and never by path.
func (r *Recorder) Door(routes *http.ServeMux) http.Handler {
	if r == nil {
		return routes
	}
	return http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		began, method := time.Now(), among(httpMethods, in.Method)
		var span trace.Span
		if r.traces != nil {
			ctx := propagation.TraceContext{}.Extract(in.Context(), propagation.HeaderCarrier(in.Header))
			ctx, span = r.traces.Start(ctx, method, trace.WithSpanKind(trace.SpanKindServer))
			in = in.WithContext(ctx)
		}
		out := &answered{ResponseWriter: w}
		defer func() { // also when a download is aborted
			status, route := cmp.Or(out.status, http.StatusOK), ""
			if i := strings.IndexByte(in.Pattern, '/'); i >= 0 && status/100 != 3 { // a redirect may have its path there
				route = in.Pattern[i:]
			}
			if r.metrics != nil {
				r.metrics.requests.WithLabelValues(method, route, strconv.Itoa(status)).Observe(time.Since(began).Seconds())
			}
			if span != nil {
				endRequest(span, method, route, status)
			}
		}()
		in.Pattern = ""
		routes.ServeHTTP(out, in)
	})
}

func endRequest(span trace.Span, method, route string, status int) {
	span.SetAttributes(attribute.String("http.request.method", method), attribute.Int("http.response.status_code", status))
	if route != "" {
		span.SetName(method + " " + route)
		span.SetAttributes(attribute.String("http.route", route))
	}
	var f failure
	if status >= http.StatusInternalServerError {
		f = failed(strconv.Itoa(status))
	}
	f.end(span)
}

// answered notes a response's status.
type answered struct {
	http.ResponseWriter
	status int
}

func (a *answered) WriteHeader(status int) {
	a.status = status
	a.ResponseWriter.WriteHeader(status)
}

func (a *answered) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answered) Flush() { _ = http.NewResponseController(a.ResponseWriter).Flush() }
