package telemetry

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// ReadTime is the longest that a scrape waits for the database.
const ReadTime = 2 * time.Second

// Standing is how a node stands, as it knows without any I/O.
type Standing struct {
	Ready        bool
	Policy, Mode string
	Servers      map[string]string // each one's condition
}

// Shared is how the state stands, which is the same for every node.
type Shared struct {
	Entries      int64 // of the ledger
	Open         map[action.State]int
	OldestReview time.Duration
	Overdue      time.Duration // of the queued action that has been due longest
	Receivers    []Receiver
}

// Receiver is one's part of the outbox.
type Receiver struct {
	Name             string
	Waiting, Dropped int
	Oldest           time.Duration
}

// Scrapes returns the handler that serves the metrics to whoever reaches it.
func (r *Recorder) Scrapes(standing func() Standing, shared func() (Shared, error)) http.Handler {
	moment := prometheus.NewRegistry()
	moment.MustRegister(&gauges{standing: standing, shared: shared})
	return promhttp.HandlerFor(prometheus.Gatherers{r.metrics.registry, moment}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// gauges are read at each scrape.
type gauges struct {
	standing func() Standing
	shared   func() (Shared, error)

	mu      sync.Mutex
	reading *reading // under way
}

type reading struct {
	Shared
	err  error
	done chan struct{}
}

// read has scrapes share one reading, so that they do not pile up on a database that hangs.
func (g *gauges) read() (_ Shared, ok bool) {
	g.mu.Lock()
	r := g.reading
	if r == nil {
		r = &reading{done: make(chan struct{})}
		g.reading = r
		go func() {
			defer close(r.done)
			r.Shared, r.err = g.shared()
			g.mu.Lock()
			defer g.mu.Unlock()
			g.reading = nil
		}()
	}
	g.mu.Unlock()
	select {
	case <-r.done:
		return r.Shared, r.err == nil
	case <-time.After(ReadTime):
		return Shared{}, false
	}
}

// Describe names nothing, or registering would have to read the database.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	// Labels are names and values in turn.
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
		pairs := prometheus.Labels{}
		for i := 0; i < len(labels); i += 2 {
			pairs[labels[i]] = labels[i+1]
		}
		if m, err := prometheus.NewConstMetric(prometheus.NewDesc(name, help, nil, pairs), kind, value); err == nil {
			out <- m
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	node := g.standing()
	emit(gauge, "proviso_ready", "Whether the node should be sent requests.", one(node.Ready))
	emit(gauge, "proviso_policy_info", "The policy in force.", 1, "version", node.Policy, "mode", node.Mode)
	for server, condition := range node.Servers {
		emit(gauge, "proviso_server_info", "How a server stands.", 1, "server", server, "condition", condition)
	}

	state, ok := g.read()
	if emit(gauge, "proviso_state_up", "Whether this scrape could read the state.", one(ok)); !ok {
		return // a zero or an old value would say that nothing waits
	}
	emit(gauge, "proviso_ledger_entries", "The size of the ledger.", float64(state.Entries))
	for _, s := range []action.State{action.Queued, action.Pending, action.Approved, action.Started, action.Unfinished, action.Unresolved} {
		emit(gauge, "proviso_open_actions", "Actions that wait, or are in doubt.", float64(state.Open[s]), "state", string(s))
	}
	emit(gauge, "proviso_review_oldest_seconds", "The age of the oldest request that waits for a reviewer.", state.OldestReview.Seconds())
	emit(gauge, "proviso_queue_overdue_seconds", "How long the first queued action has been due.", state.Overdue.Seconds())
	for _, r := range state.Receivers {
		emit(gauge, "proviso_outbox_messages", "Messages that wait for a receiver.", float64(r.Waiting), "receiver", r.Name)
		emit(gauge, "proviso_outbox_oldest_seconds", "The age of the oldest of those.", r.Oldest.Seconds(), "receiver", r.Name)
		emit(counter, "proviso_outbox_dropped_total", "Messages that were given up.", float64(r.Dropped), "receiver", r.Name)
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
