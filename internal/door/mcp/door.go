// Package mcp is the door for MCP clients of either era, over streamable HTTP
// and over standard input and output. It speaks the protocol and leaves every
// decision to the broker.
package mcp

import (
	"context"
	"log/slog"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// Broker is what the door uses of [broker.Broker].
type Broker interface {
	Admit(ctx context.Context, token mandate.Token) (*mandate.Mandate, error)
	Tools(ctx context.Context, m *mandate.Mandate) ([]*upstream.Tool, error)
	ToolsChanged() <-chan struct{}
	Call(ctx context.Context, c broker.Call) broker.Reply
}

// Options configure the door. Loopback hosts and origins are always allowed.
type Options struct {
	Version string       // the gateway's, as clients are told
	Hosts   []string     // further values of Host: a name, or name:port
	Origins []string     // further values of Origin, such as https://app.example
	Log     *slog.Logger // nil means no log
}

// door serves requests, whichever way they came.
type door struct {
	broker   Broker
	log      *slog.Logger
	self     jsontext.Value
	inFlight inFlight
}

func newDoor(b Broker, o Options) *door {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return &door{broker: b, log: o.Log, self: mcpwire.Implementation(o.Version)}
}

// request is a client's request, and the way back to that client.
type request struct {
	mcpwire.Message
	meta    mcpwire.Meta
	mandate *mandate.Mandate
	// notify sends a notification ahead of the response, and may block. It is
	// nil if the client takes none.
	notify func(mcpwire.Message)
	// gone closes when there is no point in waiting, for a review or for changes.
	gone <-chan struct{}
}

func (r *request) modern() bool { return r.meta.Version != "" && !mcpwire.IsLegacy(r.meta.Version) }

// checkEra refuses a request that claims the modern era and does not keep to it.
func (r *request) checkEra() *mcpwire.Error {
	switch {
	case !r.modern() && r.Method == mcpwire.Discover:
		return missingMeta(mcpwire.MetaVersion)
	case !r.modern():
		return nil
	case r.meta.Version != mcpwire.Modern:
		return mcpwire.UnsupportedVersion(r.meta.Version)
	case r.meta.Capabilities.Kind() != '{':
		return missingMeta(mcpwire.MetaCapabilities)
	}
	return nil
}

func missingMeta(key string) *mcpwire.Error {
	return mcpwire.Errorf(mcpwire.CodeInvalidParams, "a request of protocol version %s needs %q in params._meta", mcpwire.Modern, key)
}

var errUnavailable = mcpwire.Errorf(mcpwire.CodeInternal, "the gateway cannot read its state: try again later")

// serve returns the response to a request, or the door's own refusal of it.
func (d *door) serve(ctx context.Context, r *request) (response mcpwire.Message, err *mcpwire.Error) {
	response.ID = r.ID
	switch modern := r.modern(); {
	case r.Method == mcpwire.CallTool:
		response.Result, response.Error, err = d.callTool(ctx, r)
	case r.Method == mcpwire.ListTools:
		response.Result, err = d.listTools(ctx, r)
	case r.Method == mcpwire.Initialize && !modern:
		response.Result = d.initialize(r)
	case r.Method == mcpwire.Ping && !modern:
		response.Result = jsontext.Value(`{}`)
	case r.Method == mcpwire.Discover && modern:
		response.Result = d.discover()
	case r.Method == mcpwire.Listen && modern:
		response.Result, err = d.listen(ctx, r)
	default:
		err = mcpwire.Errorf(mcpwire.CodeMethodNotFound, "the gateway does not serve %.80q: it offers tools only", r.Method)
	}
	if r.modern() && response.Result != nil && mcpwire.Get(response.Result, "resultType").Kind() != '"' {
		response.Result = mcpwire.With(response.Result, "resultType", jsontext.Value(`"complete"`))
	}
	return response, err
}

const capabilities = `{"capabilities":{"tools":{"listChanged":true}}}`

func (d *door) initialize(r *request) jsontext.Value {
	version, _ := mcpwire.Text(mcpwire.Get(r.Params, "protocolVersion"))
	if !mcpwire.IsLegacy(version) {
		version = mcpwire.Legacy
	}
	result := mcpwire.With(jsontext.Value(capabilities), "protocolVersion", mcpwire.Quote(version))
	return mcpwire.With(result, "serverInfo", d.self)
}

func (d *door) discover() jsontext.Value {
	return d.uncached(mcpwire.With(jsontext.Value(capabilities), "supportedVersions", mcpwire.Versions()))
}

// uncached completes a modern result that caches might keep. What it says holds
// for one mandate, and only until that is revoked.
func (d *door) uncached(result jsontext.Value) jsontext.Value {
	result = mcpwire.With(result, "ttlMs", jsontext.Value(`0`))
	result = mcpwire.With(result, "cacheScope", jsontext.Value(`"private"`))
	return mcpwire.With(result, "_meta", mcpwire.With(nil, mcpwire.MetaServerInfo, d.self))
}
