package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/door/mcp"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// grace is how long attempts under way may take to finish at shutdown. Those
// that are cut off are recorded as uncertain.
const grace = 10 * time.Second

// Serve answers HTTP on the listener, and works the queue, until ctx ends, then winds down.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	ready, ctx, stop := g.watchReadiness(ctx)
	defer stop()
	scrapes := g.scrapes(ctx, ready)
	stopMetrics, err := g.serveMetrics(ctx, scrapes)
	if err != nil {
		return err
	}
	defer stopMetrics()
	defer g.work(ctx, store.Share{All: true})()
	g.watchers.Go(func() { g.admitExecutors(ctx) })
	defer g.foldActivity(ctx)()
	routes := http.NewServeMux()
	door := mcp.NewHandler(g.broker, g.doorOptions())
	defer door.Close()
	routes.Handle("/mcp", door)
	api := g.apiHandler(ctx)
	others := http.NewServeMux() // the doors that are recorded as plain HTTP
	others.Handle("/v1/", api)
	routes.Handle("/", g.telemetry.Door(others))
	routes.Handle("/console/", g.consoleHandler(ctx, api))
	routes.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusSeeOther))
	for _, slip := range []string{"POST /{$}", "/mcp/{$}", "/sse"} {
		others.HandleFunc(slip, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "MCP is at /mcp, as Streamable HTTP: end the URL with that", http.StatusNotFound)
		})
	}
	g.discoveryRoutes(routes)
	g.post.signals.Register(others)
	g.enforcerRoutes(others)
	routes.HandleFunc("GET /healthz", health)
	routes.Handle("GET /readyz", ready)
	routes.Handle("GET /metrics", &access.Auditors{Operator: g.State.Operator, Now: g.options.Now, Next: scrapes})

	var requests sync.RWMutex // read-locked by each one; Close does not wait for them
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.RLock()
			defer requests.RUnlock()
			routes.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(g.options.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		_ = server.Close() // which cancels the calls that remain
	}
	requests.Lock()
	defer requests.Unlock()
	return err
}

// admitExecutors compiles each before its first run, and says which are refused.
func (g *Gateway) admitExecutors(ctx context.Context) {
	for _, name := range g.executors.Names() {
		if _, err := g.executors.Admit(ctx, name); err != nil && ctx.Err() == nil {
			g.options.Log.Error("an executor cannot run", "error", err)
		}
	}
}
