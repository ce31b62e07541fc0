package gateway

import (
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/door/signals"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/notify"
	"github.com/proviso-gate/proviso/internal/engine/outbox"
	"github.com/proviso-gate/proviso/internal/engine/stop"
)

func (s *State) signalKey(ctx context.Context) (crypto.Signer, error) {
	return s.SigningKey(ctx, keys.Signals)
}

// signalled returns the receivers of signals.
func (c *Config) signalled() []notice.Receiver {
	return slices.DeleteFunc(slices.Clone(c.receivers), func(r notice.Receiver) bool { return r.Kind != notice.Signals })
}

// reach returns those of some receivers that this process has the secrets and the
// key for, and what the others lack.
func (c *Config) reach(ctx context.Context, state *State, some []notice.Receiver) (ready []*notify.Receiver, lacking error) {
	for _, declared := range some {
		r, err := c.receiver(declared.Name)
		if err == nil && r.Kind == notice.Signals {
			r.Key = state.signalKey
			_, err = r.Key(ctx)
		}
		if lacking = errors.Join(lacking, err); err == nil {
			ready = append(ready, r)
		}
	}
	return ready, lacking
}

// post is a gateway's dealings with receivers and transmitters.
type post struct {
	reached []*notify.Receiver
	signals signals.Door
}

// openPost has events queued for the configuration's receivers from now on. A
// gateway for one agent leaves to other processes those that it cannot reach.
func (c *Config) openPost(ctx context.Context, state *State, options Options) (p post, err error) {
	p.reached, err = c.reach(ctx, state, c.receivers)
	switch {
	case err == nil && options.Only == "":
		p.signals, err = c.signalDoor(state, options)
	case err != nil && options.Only != "":
		options.Log.Warn("some receivers' messages wait for another process", "error", err)
		err = nil
	}
	if err != nil {
		return p, err
	}
	return p, state.Declare(ctx, c.receivers)
}

func (c *Config) outbox(state *State, log *slog.Logger) *outbox.Outbox {
	return &outbox.Outbox{Store: state.Store, URL: c.URL(), Report: (&stop.Stopper{Store: state.Store}).Report, Log: log}
}

// deliver works the outbox until ctx ends.
func (g *Gateway) deliver(ctx context.Context) {
	o := g.config.outbox(g.State, g.options.Log)
	g.watchers.Go(func() { o.Deliver(ctx, g.post.reached) })
	g.watchers.Go(func() { o.Keep(ctx, g.config.receivers) })
}

// sendSignals lets a stop send them itself, in case no gateway runs.
func (c *Config) sendSignals(ctx context.Context, state *State, log *slog.Logger) (stop func()) {
	ready, err := c.reach(ctx, state, c.signalled())
	if err != nil {
		log.Warn("some signals wait for a running gateway", "error", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.outbox(state, log).Deliver(ctx, ready) })
	return func() {
		cancel()
		running.Wait()
	}
}

// TestReceiver sends one a message, past the outbox. A [*notify.FailureError]
// means that it was not taken.
func (c *Config) TestReceiver(ctx context.Context, state *State, name string) error {
	r, err := c.receiver(name)
	if err != nil {
		return err
	}
	r.Key = state.signalKey
	now := time.Now().UTC()
	return r.Send(ctx, notice.Notice{ID: "msg_" + rand.Text(), Event: notice.Test, Time: now, Data: notice.Data{URL: c.URL() + "/console/"}}, now)
}
