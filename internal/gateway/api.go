package gateway

import (
	"context"
	"net/http"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/door/api"
)

// Local returns the way to the API of a state on which no gateway need run. It
// reads neither the policy nor the servers' secrets. On operators' routes the
// caller is an admin of that name.
func Local(config *Config, state *State, options Options, name string) client.Config {
	options.Log, _ = config.hiding(options.Log)
	c := apiConfig(config, state, options)
	c.Executors = config.newExecutors(state, options)
	return client.Config{URL: api.LocalURL, Transport: api.Local(c, name)}
}

// Local is [Local] for a gateway in this process.
func (g *Gateway) Local(name string) client.Config {
	return client.Config{URL: api.LocalURL, Transport: api.Local(g.apiConfig(), name)}
}

// apiHandler's long polls end with ctx.
func (g *Gateway) apiHandler(ctx context.Context) http.Handler {
	c := g.apiConfig()
	c.Closing, c.Guard = ctx.Done(), g.guard()
	return api.NewHandler(c)
}

func (g *Gateway) apiConfig() api.Config {
	c := apiConfig(g.config, g.State, g.options)
	c.Broker, c.Queue, c.Executors = g.broker, g.queue, g.executors
	return c
}

// apiConfig is what the API needs whether or not a gateway runs.
func apiConfig(config *Config, state *State, options Options) api.Config {
	if options.Now == nil {
		options.Now = state.now
	}
	return api.Config{
		Store: state.Store, Stopper: stopper(config, state, options),
		Servers: config.AllServers(), Operations: config.operations, Models: config.models, Observe: config.Observe,
		Door: config.Door, Issuers: config.subjectIssuers(), URL: config.URL(), Version: options.Version, Log: options.Log, Now: options.Now,
	}
}
