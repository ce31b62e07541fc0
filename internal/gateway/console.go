package gateway

import (
	"context"
	"net/http"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/door/console"
)

// consoleHandler hands the console the API that the network gets, and nothing
// else. Its long polls end with ctx.
func (g *Gateway) consoleHandler(ctx context.Context, public http.Handler) http.Handler {
	return console.NewHandler(console.Config{
		API: client.Config{URL: api.LocalURL, Transport: api.InProcess(public)},
		URL: g.config.URL(), OIDC: g.people, Hosts: g.config.Hosts, Observe: g.config.Observe,
		Log: g.options.Log, Now: g.options.Now, Closing: ctx.Done(),
	})
}
