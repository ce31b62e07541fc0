// Package api is the door for programs: the HTTP API under /v1. Its bodies are
// the types of the public package client, and its OpenAPI document is made from
// the routes as they are registered.
package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/engine/queue"
	"github.com/proviso-gate/proviso/internal/engine/stop"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// Config is what the API works with.
type Config struct {
	Store      *store.Store
	Stopper    *stop.Stopper // nil means one with no sources
	Executors  *workflow.Executors
	Servers    []string    // the names in the configuration
	Operations []tool.Name // of the HTTP APIs among them
	Models     []tool.Name // the chats among those
	Issuers    []string    // of mandates' subjects
	Observe    bool        // the configuration's mode
	Version    string      // the gateway's
	URL        string      // the gateway's, for links
	Log        *slog.Logger
	Now        func() time.Time // nil means the system's clock

	// Door returns where a server is asked about, or nothing if the gateway calls it.
	Door func(server string) action.Door

	// These are for a running gateway. [Local] needs none of them.
	Broker  *broker.Broker
	Queue   *queue.Queue
	Guard   access.Guard
	Closing <-chan struct{} // ends the long polls
}

// NewHandler returns the handler of everything under /v1/.
func NewHandler(config Config) http.Handler { return newServer(config, nil) }

type server struct {
	Config
	api huma.API
	mux *http.ServeMux
	// owner is who every request to an operator's route comes from. It is fixed
	// when the server is made, so nothing in a request can claim it.
	owner *mandate.Operator
	past  pastPolicies
}

func newServer(config Config, owner *mandate.Operator) *server {
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &server{Config: config, mux: http.NewServeMux(), owner: owner}
	s.api = humago.New(s.mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info:       &huma.Info{Title: "Proviso", Version: config.Version},
			Components: &huma.Components{SecuritySchemes: securitySchemes},
		},
		Formats:                      map[string]huma.Format{"application/json": strictJSON, "json": strictJSON},
		RejectUnknownQueryParameters: true,
	})
	s.api.UseMiddleware(s.admit)

	s.actionRoutes()
	s.outsideRoutes()
	s.mandateRoutes()
	s.treeRoutes()
	s.freezeRoutes()
	s.transferRoutes()
	s.reviewRoutes()
	s.ledgerRoutes()
	s.pinRoutes()
	s.monitorRoutes()
	s.operatorRoutes()
	s.sessionRoutes()
	s.stopRoutes()
	s.receiverRoutes()
	s.enforcementRoutes()
	s.oauthRoutes()
	s.executorRoutes()
	s.activityRoutes()
	s.policyRoutes()
	s.serverRoutes()

	// Answers gain keys, which a client that is made from the document must take.
	for _, schema := range s.api.OpenAPI().Components.Schemas.Map() {
		schema.AdditionalProperties = nil
	}
	document := sync.OnceValues(s.api.OpenAPI().MarshalJSON)
	s.mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		data, err := document()
		if err != nil {
			failed(err).write(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data)
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, in *http.Request) {
		detail := fmt.Sprintf("there is no route %.20s %.200q: /v1/openapi.json lists them", in.Method, in.URL.Path)
		newProblem(http.StatusNotFound, client.CodeNoRoute, detail).write(w)
	})
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.Guard.Check(in); err != nil {
		newProblem(http.StatusForbidden, client.CodeForeignRequest, err.Error()).write(w)
		return
	}
	s.mux.ServeHTTP(w, in)
}
