package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/proviso-gate/proviso/internal/core/action"
)

var (
	// callBuckets are those that the MCP conventions advise.
	callBuckets = []float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}
	stepBuckets = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}
)

// metrics are what this process has counted. Those of the moment are in [Standing].
type metrics struct {
	registry *prometheus.Registry

	verdicts, outcomes, spans          *prometheus.CounterVec
	served, sent, dispatches, requests *prometheus.HistogramVec
	decisions, commits, revocations    prometheus.Observer
	batchSizes, batchTimes, lockWaits  prometheus.Observer
	failedBatches                      prometheus.Counter
}

func newMetrics(config Config) *metrics {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(c)
		return c
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
		registry.MustRegister(h)
		return h
	}
	step := func(name, help string) prometheus.Observer {
		return histogram(name, help, stepBuckets).WithLabelValues()
	}
	m := &metrics{
		registry: registry,
		verdicts: counter("proviso_verdicts_total", "Verdicts, with the code that the caller was told.", "server", "verdict", "category", "code"),
		outcomes: counter("proviso_outcomes_total", "Dispatches, by how they ended.", "server", "outcome"),
		spans:    counter("proviso_spans_total", "Spans that the collector took, or did not.", "result"),

		served: histogram("mcp_server_operation_duration_seconds", "Time from an MCP request to its response.", callBuckets,
			"mcp_method_name", "gen_ai_tool_name", "error_type"),
		sent: histogram("mcp_client_operation_duration_seconds", "Time from a dispatch over MCP to its answer.", callBuckets,
			"server", "mcp_method_name", "gen_ai_tool_name", "error_type"),
		dispatches: histogram("proviso_dispatch_duration_seconds", "Time from a dispatch of any kind to its answer.", callBuckets, "server"),
		requests: histogram("http_server_request_duration_seconds", "Time to answer at the other doors.", callBuckets,
			"http_request_method", "http_route", "http_response_status_code"),

		decisions:   step("proviso_decision_duration_seconds", "Time that the policy takes to decide."),
		commits:     step("proviso_commit_duration_seconds", "Time until a ruling is durable."),
		revocations: step("proviso_revocation_duration_seconds", "Time until a cut is durable."),
		lockWaits:   step("proviso_lock_wait_seconds", "Time that a transaction waits for the ledger's lock."),
		batchTimes:  step("proviso_batch_duration_seconds", "Time that a transaction holds the ledger's lock."),
		batchSizes: histogram("proviso_batch_operations", "Operations in one transaction.",
			prometheus.ExponentialBuckets(1, 2, 9)).WithLabelValues(),
		failedBatches: counter("proviso_batch_failures_total", "Transactions that could not begin or commit.").WithLabelValues(),
	}
	// An alert on an increase would miss the first event of a series that begins with it.
	for _, server := range config.Servers {
		for _, outcome := range []action.Outcome{action.Applied, action.Rejected, action.NotSent, action.Uncertain, action.Accepted} {
			m.outcomes.WithLabelValues(server, string(outcome))
		}
	}
	m.exported(0, true)
	m.exported(0, false)
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "proviso_build_info", Help: "The gateway's version.", ConstLabels: prometheus.Labels{"version": config.Version},
		}, func() float64 { return 1 }),
	)
	return m
}

func (m *metrics) exported(spans int, taken bool) {
	switch {
	case m == nil:
	case taken:
		m.spans.WithLabelValues("sent").Add(float64(spans))
	default:
		m.spans.WithLabelValues("lost").Add(float64(spans))
	}
}

func (r *Recorder) counts() bool { return r != nil && r.metrics != nil }

// Decided notes how long the policy took.
func (r *Recorder) Decided(took time.Duration) {
	if r.counts() {
		r.metrics.decisions.Observe(took.Seconds())
	}
}

// Committed notes how long a ruling took to be durable.
func (r *Recorder) Committed(took time.Duration) {
	if r.counts() {
		r.metrics.commits.Observe(took.Seconds())
	}
}

// Revoked notes how long a cut took to be durable.
func (r *Recorder) Revoked(took time.Duration) {
	if r.counts() {
		r.metrics.revocations.Observe(took.Seconds())
	}
}

// Locked notes a wait for the ledger's lock, and whether it was had.
func (r *Recorder) Locked(waited time.Duration, ok bool) {
	if !r.counts() {
		return
	}
	if r.metrics.lockWaits.Observe(waited.Seconds()); !ok {
		r.metrics.failedBatches.Inc()
	}
}

// Wrote notes one transaction.
func (r *Recorder) Wrote(operations int, took time.Duration, ok bool) {
	if !r.counts() {
		return
	}
	r.metrics.batchSizes.Observe(float64(operations))
	if r.metrics.batchTimes.Observe(took.Seconds()); !ok {
		r.metrics.failedBatches.Inc()
	}
}
