package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/telemetry"
)

// telemetryConfig is empty for a gateway inside one command.
func (c *Config) telemetryConfig(options Options, h *hider) (config telemetry.Config, err error) {
	if options.Brief {
		return config, nil
	}
	r := c.withSecrets()
	configured := c.readTraces(r)
	if configured != nil && r.err() != nil {
		return config, r.err()
	}
	config = telemetry.Config{Version: options.Version, Servers: c.AllServers(), Metrics: options.Only == "", Hide: h.hide, Log: options.Log}
	// The variables may be meant for the program that started this one.
	if config.Collector, err = telemetry.FindCollector(configured); err != nil {
		options.Log.Warn("traces are off", "error", err)
	}
	return config, nil
}

// scrapes serves the metrics to whoever reaches it.
func (g *Gateway) scrapes(ctx context.Context, ready *readiness) http.Handler {
	standing := func() telemetry.Standing {
		s := telemetry.Standing{Ready: ready.ok(), Policy: short(g.broker.Policy().Version()), Mode: "enforce", Servers: map[string]string{}}
		if g.config.Observe {
			s.Mode = "observe"
		}
		for _, server := range g.broker.Health() {
			s.Servers[server.Name] = string(server.Condition)
		}
		return s
	}
	return g.telemetry.Scrapes(standing, func() (telemetry.Shared, error) { return g.shared(ctx) })
}

func (g *Gateway) shared(ctx context.Context) (s telemetry.Shared, err error) {
	if s.Entries, err = g.State.Size(ctx); err != nil {
		return s, err
	}
	waiting, err := g.State.Waiting(ctx)
	if err != nil {
		return s, err
	}
	since := func(t time.Time) time.Duration {
		if t.IsZero() {
			return 0
		}
		return max(0, g.options.Now().Sub(t))
	}
	s.Open, s.OldestReview, s.Overdue = waiting.Open, since(waiting.OldestReview), since(waiting.FirstDue)
	backlogs, err := g.State.Backlogs(ctx)
	for _, b := range backlogs {
		s.Receivers = append(s.Receivers, telemetry.Receiver{Name: b.Name, Waiting: b.Waiting, Dropped: b.Dropped, Oldest: since(b.Oldest)})
	}
	return s, err
}

// serveMetrics opens their own address, if they have one, until stop is called.
func (g *Gateway) serveMetrics(ctx context.Context, scrapes http.Handler) (stop func(), err error) {
	if g.config.metricsListen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.config.metricsListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with `listen` under `metrics` in the configuration", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", scrapes)
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(g.options.Log.Handler(), slog.LevelWarn),
	}
	g.options.Log.Info("serving metrics without a token", "url", "http://"+listener.Addr().String()+"/metrics")
	g.watchers.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			g.options.Log.Error("cannot serve metrics any more", "error", err)
		}
	})
	return func() { _ = server.Close() }, nil
}
