package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	checkEvery = time.Second
	// checkPatience is how long a check may hang before the node is not ready.
	checkPatience = 3 * time.Second
	// defaultDrain is for nodes that share a database, which have a load balancer in front.
	defaultDrain = 5 * time.Second
)

var errNoAnswer = errors.New("the state does not answer")

// readiness says whether a node should be sent requests. Anyone may ask, so asking
// does no work, and the details go only to the log.
type readiness struct {
	problem  atomic.Pointer[error] // nil while the state can be used
	stopping <-chan struct{}
}

// watchReadiness returns a context that ends once ctx has and the node has
// drained: meanwhile it serves as ever, and says that it is not ready.
func (g *Gateway) watchReadiness(ctx context.Context) (_ *readiness, serving context.Context, stop func()) {
	r := &readiness{stopping: ctx.Done()}
	serving, stop = context.WithCancel(context.WithoutCancel(ctx))
	g.checkState(serving, r)
	g.watchers.Go(func() {
		for sleep.For(serving, checkEvery) {
			g.checkState(serving, r)
		}
	})
	g.watchers.Go(func() {
		defer stop()
		select {
		case <-serving.Done():
		case <-ctx.Done():
			if g.config.Drain > 0 {
				g.options.Log.Info("draining: not ready, but still serving", "for", g.config.Drain)
				sleep.For(serving, g.config.Drain)
			}
		}
	})
	return r, serving, stop
}

func (g *Gateway) checkState(ctx context.Context, r *readiness) {
	checked := make(chan error, 1)
	go func() { checked <- g.State.Ready(ctx) }()
	for patience := time.After(checkPatience); ; {
		select {
		case <-patience:
			g.noteState(r, errNoAnswer)
		case err := <-checked:
			g.noteState(r, err)
			return
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gateway) noteState(r *readiness, err error) {
	switch {
	case err != nil && isNews(r.problem.Swap(&err), err):
		g.options.Log.Error("not ready: nothing starts until this is mended", "error", err)
	case err == nil && r.problem.Swap(nil) != nil:
		g.options.Log.Info("ready again")
	}
}

// isNews lets a rollback be told after the outage that it most often follows.
func isNews(last *error, err error) bool {
	return last == nil || errors.Is(err, store.ErrRolledBack) && !errors.Is(*last, store.ErrRolledBack)
}

func (r *readiness) ok() bool {
	select {
	case <-r.stopping:
		return false
	default:
		return r.problem.Load() == nil
	}
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	select {
	case <-r.stopping:
		http.Error(w, "not ready: it is shutting down", http.StatusServiceUnavailable)
	default:
		switch problem := r.problem.Load(); {
		case problem == nil:
			health(w, in)
		case errors.Is(*problem, store.ErrRolledBack):
			http.Error(w, "not ready: the database was restored or rolled back, and awaits a recovery", http.StatusServiceUnavailable)
		default:
			http.Error(w, "not ready: the state is unavailable, and the log says why", http.StatusServiceUnavailable)
		}
	}
}

// health says only that the process serves. To restart it would not bring a
// database back, and would lose the answers that it has yet to record.
func health(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (c *Config) readDrain(r *configReader, n *yamlfile.Node) {
	if c.database != nil {
		c.Drain = defaultDrain
	}
	setting(r, &c.Drain, n, (*yamlfile.Node).Duration)
}
