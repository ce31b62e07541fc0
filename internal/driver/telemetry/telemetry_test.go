package telemetry

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func newRecorder(metrics bool, to *Collector) *Recorder {
	return New(Config{Servers: []string{"bank"}, Metrics: metrics, Collector: to, Hide: strings.Clone, Log: slog.New(slog.DiscardHandler)})
}

func collector(t testing.TB, handle http.HandlerFunc) *Collector {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return &Collector{URL: server.URL}
}

func scrape(r *Recorder, shared func() (Shared, error)) string {
	w := httptest.NewRecorder()
	r.Scrapes(func() Standing { return Standing{} }, shared).ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

var (
	payment = mcpwire.Message{ID: []byte(`1`), Method: mcpwire.CallTool, Params: []byte(`{"name":"pay","arguments":{"amount":40}}`)}
	paid    = action.Answer{Outcome: action.Applied, Result: []byte(`{"content":[]}`)}
)

// call is all that one allowed call asks of a recorder.
func call(ctx context.Context, r *Recorder, m mcpwire.Message, name tool.Name, answer action.Answer) {
	ctx, request := r.Serve(ctx, m, nil)
	ctx, pass := r.Act(ctx)
	r.Decided(1)
	r.Committed(1)
	r.Dispatch(ctx, "act_1", name, Peer{MCPMethod: mcpwire.CallTool, Child: true}).End(answer)
	pass.End(Ruling{Action: "act_1", Tool: name, Alias: name.Bare(), Verdict: action.Allow, Category: action.Robust})
	request.End(mcpwire.Message{Result: answer.Result, Error: answer.Error}, nil)
}

func TestOutsidersCannotAddSeriesWithoutBound(t *testing.T) {
	r := newRecorder(true, nil)
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/{id}/", func(http.ResponseWriter, *http.Request) {})
	series := func(from int) int {
		for i := from; i < from+2*maxToolLabels; i++ {
			m := mcpwire.Message{Method: fmt.Sprint("method", i)}
			answer := action.Answer{Outcome: action.Rejected, Error: fmt.Appendf(nil, `{"code":%d}`, i)}
			call(t.Context(), r, m, tool.Name(fmt.Sprintf("server%d/tool%d\xff", i, i)), answer)
			m = mcpwire.Message{Method: mcpwire.CallTool, Params: fmt.Appendf(nil, `{"name":"invented%d"}`, i)}
			call(t.Context(), r, m, "bank/pay", paid)
			for _, path := range []string{"/v1/%d", "/v1/%d/", "/%d"} {
				for _, method := range []string{http.MethodConnect, fmt.Sprint("M", i)} {
					in := httptest.NewRequestWithContext(t.Context(), method, fmt.Sprintf(path, i), nil)
					r.Door(routes).ServeHTTP(httptest.NewRecorder(), in)
				}
			}
		}
		text := scrape(r, func() (Shared, error) { return Shared{}, nil })
		if strings.Contains(text, "invented") || !strings.Contains(text, `gen_ai_tool_name="pay"`) {
			t.Error("a label must name a server's tool, and nothing that an agent makes up")
		}
		return strings.Count(text, "\n")
	}
	if first, second := series(0), series(1000); first != second {
		t.Errorf("a scrape grew from %d lines to %d", first, second)
	}
}

func TestAScrapeOutlastsADatabaseThatHangs(t *testing.T) {
	text := scrape(newRecorder(true, nil), func() (Shared, error) { <-t.Context().Done(); return Shared{}, nil })
	if !strings.Contains(text, "proviso_state_up 0") || strings.Contains(text, "proviso_open_actions") || !strings.Contains(text, "go_goroutines") {
		t.Errorf("the scrape is %s", text)
	}
}

func TestACollectorThatHangsHoldsNothingUp(t *testing.T) {
	to := collector(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	to.Timeout = 1 << 50
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "86400000")
	r := newRecorder(false, to)
	for range 5000 { // far more than the queue holds
		call(t.Context(), r, payment, "bank/pay", paid)
	}
	r.Close()
}

func TestSpansSurviveBadTextAndABusyCollector(t *testing.T) {
	var posts, spans atomic.Int64
	to := collector(t, func(w http.ResponseWriter, in *http.Request) {
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var data tracepb.TracesData
		if packed, err := gzip.NewReader(in.Body); err != nil {
			t.Error(err)
		} else if body, err := io.ReadAll(packed); err != nil || proto.Unmarshal(body, &data) != nil {
			t.Error("the body cannot be read")
		} else {
			spans.Add(int64(len(data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans())))
		}
	})
	to.Gzip = true
	r := newRecorder(false, to)
	defer r.Close()
	m := payment
	m.ID = []byte(`"x` + strings.Repeat("é", maxText) + `"`) // which is cut within a character
	call(t.Context(), r, m, "bank/\xff", paid)
	if err := r.traces.provider.ForceFlush(t.Context()); err != nil || spans.Load() != 3 {
		t.Errorf("the collector has %d spans: %v", spans.Load(), err)
	}
}

func TestFindCollector(t *testing.T) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	const base = "ENDPOINT=http://127.0.0.1:1/base/ "
	for variables, want := range map[string]string{
		"HEADERS=a=b": "off",
		base:          "http://127.0.0.1:1/base/v1/traces map[]",
		base + "TRACES_ENDPOINT=http://127.0.0.1:2/x":        "http://127.0.0.1:2/x map[]",
		base + "HEADERS=a=b%20c+d=,e=f,":                     "map[a:b c+d= e:f]",
		base + "HEADERS=a=b TRACES_HEADERS=c=d":              "map[c:d]",
		base + "HEADERS=hidden":                              "name=value",
		base + "HEADERS=a=hidden%0A":                         "name=value",
		base + "PROTOCOL=grpc":                               "http/protobuf",
		base + "PROTOCOL=grpc TRACES_PROTOCOL=http/protobuf": "/v1/traces",
		base + "TIMEOUT=10s":                                 "milliseconds",
		base + "CERTIFICATE=missing.pem":                     "PEM",
		base + "OTEL_SDK_DISABLED=TRUE":                      "off",
		base + "OTEL_TRACES_EXPORTER=none":                   "off",
		"ENDPOINT=hidden:4318":                               "write it whole",
	} {
		t.Run(variables, func(t *testing.T) {
			for pair := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(pair, "=")
				if !strings.HasPrefix(name, "OTEL_") {
					name = variablePrefix + name
				}
				t.Setenv(name, value)
			}
			got := "off"
			if c, err := FindCollector(nil); err != nil {
				got = err.Error()
			} else if c != nil {
				got = fmt.Sprint(c.URL, " ", c.Headers)
			}
			if !strings.Contains(got, want) || strings.Contains(got, "hidden") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	taken := collector(b, func(_ http.ResponseWriter, in *http.Request) { _, _ = io.Copy(io.Discard, in.Body) })
	for _, c := range []struct {
		name     string
		recorder *Recorder
	}{{"off", newRecorder(false, nil)}, {"metrics", newRecorder(true, nil)}, {"traces", newRecorder(true, taken)}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				call(ctx, c.recorder, payment, "bank/pay", paid)
			}
		})
		c.recorder.Close()
	}
}
