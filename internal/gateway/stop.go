package gateway

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/engine/stop"
)

func stopper(config *Config, state *State, options Options) *stop.Stopper {
	return &stop.Stopper{
		Store: state.Store, Exclusions: config.Exclusions, Receivers: config.signalled(),
		SendSignals: func(ctx context.Context) func() { return config.sendSignals(ctx, state, options.Log) },
		Sources: func() []source.Source {
			sources := config.Sources()
			for i := range sources {
				sources[i].Log = options.Log
			}
			return sources
		},
		Follow: func(ctx context.Context) (func(), error) {
			g, err := Start(ctx, config, options)
			if err != nil {
				return nil, err
			}
			end := g.Follow(ctx)
			return func() {
				end()
				_ = g.Close() // what it learnt is durable already
			}, nil
		},
	}
}

// CutDespite revokes a mandate although [LoadConfig] finds a mistake in the
// file, so long as that still says where the state is.
func CutDespite(ctx context.Context, path string, id mandate.ID, by, note string) (cut int64, err error) {
	root, err := parseConfig(path)
	if err != nil {
		return 0, err
	}
	entries, err := root.Entries()
	if err != nil {
		return 0, err
	}
	c, r := &Config{Dir: filepath.Dir(path)}, &configReader{}
	c.State = filepath.Join(c.Dir, ".proviso")
	for _, entry := range entries {
		switch entry.Name {
		case "state":
			setting(r, &c.State, entry.Value, c.readPath)
		case "database":
			c.database = entry.Value
		case "secrets": // if it is wrong, the database may do without
			setting(&configReader{}, &c.Secrets, entry.Value, c.readPath)
		}
	}
	if r.err() != nil {
		return 0, errors.New("the configuration leads to no state")
	}
	state, err := OpenUsedState(ctx, c)
	if err != nil {
		return 0, err
	}
	defer func() { _ = state.Close() }() // the cut is durable already
	revocation, err := state.Revoke(ctx, id, by, note)
	return revocation.Cut, err
}
