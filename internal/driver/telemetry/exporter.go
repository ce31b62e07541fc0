package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/proviso-gate/proviso/internal/driver/web"
)

// exporter posts spans as OTLP/HTTP. The library's own client, and the package that
// has its request's type, would link gRPC into a binary that starts for each call of a hook.
type exporter struct {
	to      Collector
	client  *http.Client
	metrics *metrics
	log     *slog.Logger
	failing atomic.Bool

	abandoned context.Context
	abandon   context.CancelFunc
}

func newExporter(to Collector, m *metrics, log *slog.Logger) *exporter {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: to.TLS, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	e := &exporter{to: to, metrics: m, log: log, client: web.NewClient(transport, 0)}
	e.abandoned, e.abandon = context.WithCancel(context.Background())
	return e
}

func (*exporter) Start(context.Context) error { return nil }

func (e *exporter) Stop(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

// UploadTraces logs its own failures, and only the first of a series.
func (e *exporter) UploadTraces(ctx context.Context, all []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(e.to.Timeout, 10*time.Second))
	defer cancel()
	defer context.AfterFunc(e.abandoned, cancel)()
	err := e.upload(ctx, all)
	for _, resource := range all {
		for _, scope := range resource.GetScopeSpans() {
			e.metrics.exported(len(scope.GetSpans()), err == nil)
		}
	}
	switch was := e.failing.Swap(err != nil); {
	case err != nil && !was && e.abandoned.Err() == nil:
		e.log.Warn("spans are being lost: the collector does not take them", "error", err)
	case err == nil && was:
		e.log.Info("the collector takes spans again")
	}
	return nil
}

func (e *exporter) upload(ctx context.Context, all []*tracepb.ResourceSpans) error {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: all}) // on the wire, an ExportTraceServiceRequest
	if err != nil {
		return err
	}
	if e.to.Gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(body)
		if err = errors.Join(err, w.Close()); err != nil {
			return err
		}
		body = packed.Bytes()
	}
	for pause := 500 * time.Millisecond; ; pause *= 2 {
		again, wait, err := e.post(ctx, body)
		if !again {
			return err
		}
		select {
		case <-time.After(max(pause, wait)):
		case <-ctx.Done():
			return err
		}
	}
}

// passing are the statuses after which OTLP has a client try again.
var passing = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// post quotes neither the URL nor the answer, since either may hold a secret.
func (e *exporter) post(ctx context.Context, body []byte) (again bool, wait time.Duration, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.to.URL, bytes.NewReader(body))
	if err != nil {
		return false, 0, errors.New("its URL is not valid")
	}
	request.Header.Set("User-Agent", "proviso")
	for name, value := range e.to.Headers {
		request.Header.Set(name, value)
	}
	if request.Header.Set("Content-Type", "application/x-protobuf"); e.to.Gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := e.client.Do(request)
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return true, 0, err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10))
	if response.StatusCode/100 == 2 {
		return false, 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return slices.Contains(passing, response.StatusCode), time.Duration(seconds) * time.Second,
		fmt.Errorf("it answers with status %d; check its URL, which usually ends in /v1/traces, and its headers", response.StatusCode)
}
