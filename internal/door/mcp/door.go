// Package mcp is the door for MCP clients of either era, over streamable HTTP
// and over standard input and output. It speaks the protocol and leaves every
// decision to the broker.
package mcp

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// Broker is what the door uses of [broker.Broker].
type Broker interface {
	Admit(ctx context.Context, token mandate.Token) (*mandate.Mandate, error)
	Tools(ctx context.Context, m *mandate.Mandate) ([]*upstream.Tool, error)
	ToolsChanged() <-chan struct{}
	Describe(ctx context.Context, m *mandate.Mandate) (jsontext.Value, error)
	List(ctx context.Context, m *mandate.Mandate, list mcpwire.List) ([]jsontext.Value, error)
	Revision(ctx context.Context, m *mandate.Mandate, list mcpwire.List) string
	Call(ctx context.Context, c broker.Call) broker.Reply
}

// Options configure the door. Loopback hosts and origins are always allowed.
type Options struct {
	Version string         // the gateway's, as clients are told
	Hosts   []string       // further values of Host: a name, or name:port
	Origins []string       // further values of Origin, such as https://app.example
	Agents  *access.Agents // nil means that no JWT is taken
	Log     *slog.Logger   // nil means no log
	// Roots is [broker.Broker.OfferRoots], where a client on standard input is the only one.
	Roots func(*mandate.Mandate, *broker.Client)
	// Post leads to other nodes that a client's next request may reach; nil if there are none.
	Post Post
	// Telemetry may be nil.
	Telemetry *telemetry.Recorder
}

// door serves requests, whichever way they came.
type door struct {
	broker    Broker
	log       *slog.Logger
	telemetry *telemetry.Recorder
	self      jsontext.Value
	inFlight  inFlight
	sessions  sessions
	asked     asked
	jobs      jobs
	nodes     nodes
	followed  load // subscriptions
}

func newDoor(b Broker, o Options) *door {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return &door{broker: b, log: o.Log, telemetry: o.Telemetry, self: mcpwire.Implementation(o.Version)}
}

// request is a client's request, and the way back to that client.
type request struct {
	mcpwire.Message
	meta     mcpwire.Meta
	mandate  *mandate.Mandate
	scope    scope
	declared jsontext.Value // a legacy client's capabilities
	// notify sends a message ahead of the response, and may block. It is
	// nil if the client takes none.
	notify func(mcpwire.Message)
	// gone closes when there is no point in waiting, for a review or for changes.
	gone <-chan struct{}
	// lapsed, if set, closes with gone or when the request's token expires.
	lapsed <-chan struct{}
}

// waitsUntil ends a stream, or a wait for review. What belongs to an attempt under
// way waits only on gone: its client can go on with a new token.
func (r *request) waitsUntil() <-chan struct{} { return cmp.Or(r.lapsed, r.gone) }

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
	switch list, isList := lists[r.Method]; {
	case isList:
		response.Result, err = d.list(ctx, r, list)
	case r.Method == mcpwire.CallTool, r.Method == mcpwire.GetPrompt, r.Method == mcpwire.ReadResource, r.Method == mcpwire.Complete:
		response.Result, response.Error, err = d.call(ctx, r)
	case r.Method == mcpwire.GetTask, r.Method == mcpwire.CancelTask:
		response.Result, response.Error, err = d.task(ctx, r)
	case r.modern():
		response.Result, response.Error, err = d.serveModern(ctx, r)
	default:
		response.Result, response.Error, err = d.serveLegacy(ctx, r)
	}
	if r.modern() {
		response.Result = complete(response.Result)
	}
	return response, err
}

func (d *door) serveModern(ctx context.Context, r *request) (result, failure jsontext.Value, err *mcpwire.Error) {
	switch r.Method {
	case mcpwire.Discover:
		result, err = d.describe(ctx, r, "extensions", `{"`+mcpwire.TasksExtension+`":{}}`)
		return d.uncached(mcpwire.With(result, "supportedVersions", mcpwire.Versions())), nil, err
	case mcpwire.Listen:
		result, err = d.listen(ctx, r)
		return result, nil, err
	case mcpwire.UpdateTask:
		return d.task(ctx, r)
	}
	return nil, nil, notServed(r)
}

func (d *door) serveLegacy(ctx context.Context, r *request) (result, failure jsontext.Value, err *mcpwire.Error) {
	switch r.Method {
	case mcpwire.Initialize:
		version := mcpwire.GetText(r.Params, "protocolVersion")
		if !mcpwire.IsLegacy(version) {
			version = mcpwire.Legacy
		}
		result, err = d.describe(ctx, r, "tasks", `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`)
		return mcpwire.With(mcpwire.With(result, "protocolVersion", mcpwire.Quote(version)), "serverInfo", d.self), nil, err
	case mcpwire.Ping:
		return nothing, nil, nil
	case mcpwire.SetLevel:
		return nothing, nil, d.sessions.setLevel(r)
	case mcpwire.Subscribe:
		return d.subscribe(ctx, r)
	case mcpwire.Unsubscribe:
		d.sessions.find(r.scope).unsubscribe(mcpwire.GetText(r.Params, "uri"))
		return nothing, nil, nil
	case mcpwire.TaskResult:
		return d.task(ctx, r)
	case mcpwire.ListTasks:
		return d.listTasks(r), nil, nil
	}
	return nil, nil, notServed(r)
}

var nothing = jsontext.Value(`{}`)

func notServed(r *request) *mcpwire.Error {
	return mcpwire.Errorf(mcpwire.CodeMethodNotFound, "the gateway does not serve %.80q in this version of the protocol", r.Method)
}

// describe adds the door's own capability, that of tasks, to what the broker offers.
func (d *door) describe(ctx context.Context, r *request, name, value string) (jsontext.Value, *mcpwire.Error) {
	offer, err := d.broker.Describe(ctx, r.mandate)
	if err != nil {
		return nil, d.unavailable(ctx, r.mandate, err)
	}
	return mcpwire.With(offer, "capabilities", mcpwire.With(mcpwire.Get(offer, "capabilities"), name, jsontext.Value(value))), nil
}

func (d *door) unavailable(ctx context.Context, m *mandate.Mandate, err error) *mcpwire.Error {
	if ctx.Err() == nil {
		d.log.ErrorContext(ctx, "cannot tell what a mandate may use", "mandate", m.ID, "error", err)
	}
	return errUnavailable
}

// complete gives a result the type that a modern one must have.
func complete(result jsontext.Value) jsontext.Value {
	if result == nil || mcpwire.Get(result, "resultType").Kind() == '"' {
		return result
	}
	return mcpwire.With(result, "resultType", jsontext.Value(`"complete"`))
}

// uncached completes a modern result that caches might keep. What it says holds
// for one mandate, and only until that is revoked.
func (d *door) uncached(result jsontext.Value) jsontext.Value {
	result = mcpwire.With(result, "ttlMs", jsontext.Value(`0`))
	result = mcpwire.With(result, "cacheScope", jsontext.Value(`"private"`))
	return mcpwire.With(result, "_meta", mcpwire.With(mcpwire.Get(result, "_meta"), mcpwire.MetaServerInfo, d.self))
}

// noteRefusal records a request that is turned away before it is served.
func (d *door) noteRefusal(ctx context.Context, m mcpwire.Message, in *http.Request, refusal *mcpwire.Error) {
	_, span := d.telemetry.Serve(ctx, m, in)
	span.End(mcpwire.Message{}, refusal)
}

// close ends what has outlived its request.
func (d *door) close() {
	d.nodes.close()
	d.sessions.close()
	d.jobs.close()
}
