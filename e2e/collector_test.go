package e2e

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const collectorKey = "the-collector's-own-key"

// collector takes OTLP over HTTP.
type collector struct {
	*httptest.Server
	t       *testing.T
	refuses atomic.Bool

	mu    sync.Mutex
	raw   []byte // all that it was sent
	spans []span
}

type span struct {
	name, trace, id, parent string
	kind                    tracepb.Span_SpanKind
	failed                  bool
	links                   int
	attrs                   map[string]string // with its resource's
}

func newCollector(t *testing.T) *collector {
	c := &collector{t: t}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(in.Body)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.raw = append(c.raw, body...); c.refuses.Load() {
		http.Error(w, "who is "+in.Header.Get("X-Team"), http.StatusUnauthorized)
		return
	}
	var data tracepb.TracesData
	if err := proto.Unmarshal(body, &data); err != nil || in.URL.Path != "/v1/traces" ||
		in.Header.Get("Content-Type") != "application/x-protobuf" || in.Header.Get("X-Team") != collectorKey {
		c.t.Errorf("the collector got %s with %v: %v", in.URL, in.Header, err)
	}
	for _, resource := range data.GetResourceSpans() {
		for _, s := range resource.GetScopeSpans()[0].GetSpans() {
			got := span{
				name: s.GetName(), kind: s.GetKind(), links: len(s.GetLinks()), attrs: map[string]string{},
				trace: hex.EncodeToString(s.GetTraceId()), id: hex.EncodeToString(s.GetSpanId()), parent: hex.EncodeToString(s.GetParentSpanId()),
				failed: s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR,
			}
			for _, attr := range slices.Concat(s.GetAttributes(), resource.GetResource().GetAttributes()) {
				got.attrs[attr.GetKey()] = attr.GetValue().GetStringValue()
				if n, ok := attr.GetValue().GetValue().(*commonpb.AnyValue_IntValue); ok {
					got.attrs[attr.GetKey()] = strconv.FormatInt(n.IntValue, 10)
				}
			}
			c.spans = append(c.spans, got)
		}
	}
}

// traced starts a gateway that sends a batch every so many milliseconds.
func (d *deployment) traced(c *collector, every int) *process {
	cmd := d.command("serve")
	cmd.Env = append(os.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team="+collectorKey,
		fmt.Sprint("OTEL_BSP_SCHEDULE_DELAY=", every))
	return d.listen(cmd)
}

// finds waits for a span of a name and kind whose attributes include these names and values.
func (c *collector) finds(name string, kind tracepb.Span_SpanKind, attrs ...string) (found span) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("there is a span %q with %q", name, attrs), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.ContainsFunc(c.spans, func(s span) bool {
			for pair := range slices.Chunk(attrs, 2) {
				if s.attrs[pair[0]] != pair[1] {
					return false
				}
			}
			found = s
			return s.name == name && s.kind == kind
		})
	})
	return found
}

func (c *collector) sent() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.raw)
}
