package mcp

import (
	"errors"
	"net/http"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/door/access"
)

// NewHandler returns the handler of the MCP endpoint. When the http.Server
// begins to shut down, streams end and calls stop waiting for review.
func NewHandler(b Broker, o Options) *Handler {
	h := &Handler{door: newDoor(b, o), hosts: o.Hosts, origins: o.Origins, agents: o.Agents, stopping: make(chan struct{})}
	if o.Post != nil {
		h.collect(o.Post)
	}
	return h
}

// Handler is the door over HTTP.
type Handler struct {
	*door
	hosts, origins []string
	agents         *access.Agents
	lapses         lapses
	unmirrored     unmirrored
	load           load

	stopping   chan struct{}
	registered sync.Once
}

// Close ends the calls that wait for their clients' next request, and waits until
// their outcomes are recorded. Every request must have returned.
func (h *Handler) Close() { h.close() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	h.registered.Do(func() {
		if server, ok := in.Context().Value(http.ServerContextKey).(*http.Server); ok {
			server.RegisterOnShutdown(sync.OnceFunc(func() { close(h.stopping) }))
		}
	})
	out := &responder{w: w}
	defer out.close()
	m, expires := h.admit(out, in)
	if m == nil {
		return
	}
	lapsed := h.lapses.at(expires, h.stopping)
	id, _ := readSessionID(in)
	s := scope{m.Root, m.ID, id}
	open := h.load.add(m.Root, 1)
	defer h.load.add(m.Root, -1)
	switch {
	case open > 2*maxOpen: // up to here a body is read, since it may be a cancellation or an answer
		out.respond(http.StatusTooManyRequests, errCrowded.Response(nil))
	case in.Method == http.MethodPost:
		h.post(out, in, &request{mandate: m, scope: s, gone: h.stopping, lapsed: lapsed}, open > maxOpen)
	case in.Method == http.MethodGet && s.session != "" && acceptsEvents(in):
		ctx, remove := h.inFlight.add(in.Context(), s, nil)
		defer remove()
		changes := h.newWatch(ctx, m, mcpwire.Tools, mcpwire.Prompts, mcpwire.Resources)
		ctx, updates, detach := h.updatesOf(ctx, &request{mandate: m, scope: s})
		defer detach()
		out.openStream()
		changes.run(ctx, lapsed, updates, out.notify, nil)
	case in.Method == http.MethodDelete && s.session != "":
		h.endSession(s)
		h.acknowledge(out, in, &request{mandate: m, scope: s}, http.StatusNoContent)
	default:
		w.Header().Set("Allow", http.MethodPost)
		out.deny(http.StatusMethodNotAllowed, "POST each message here; GET and DELETE need the Mcp-Session-Id that initialize gives")
	}
}

func (h *Handler) post(out *responder, in *http.Request, r *request, crowded bool) {
	body, err := mcpwire.ReadBody(in.Body, in.ContentLength)
	if errors.Is(err, mcpwire.ErrTooLong) {
		out.deny(http.StatusRequestEntityTooLarge, err.Error())
		return
	} else if err != nil {
		out.deny(http.StatusBadRequest, "the request's body ended too early")
		return
	}

	s := r.scope
	_, r.declared = readSessionID(in)
	var refusal *mcpwire.Error
	r.Message, refusal = mcpwire.FromClient(body)
	if refusal == nil && !r.IsRequest() {
		h.notice(r)
		h.acknowledge(out, in, r, http.StatusAccepted)
		return
	}
	if crowded {
		h.noteRefusal(in.Context(), r.Message, in, errCrowded)
		out.respond(http.StatusTooManyRequests, errCrowded.Response(r.ID))
		return
	}
	if refusal == nil {
		refusal = h.check(in, r)
	}
	if refusal != nil {
		h.noteRefusal(in.Context(), r.Message, in, refusal)
		out.respond(statusOf(refusal), refusal.Response(r.ID))
		return
	}
	h.answer(out, in, r, s)
}

func (h *Handler) notice(r *request) {
	h.inFlight.notice(r.scope, r.Message)
	h.asked.answer(r.scope, r.Message)
}

func (h *Handler) endSession(s scope) {
	h.inFlight.cancelAll(s)
	h.sessions.end(s)
}

// acknowledge answers a message that has no response, once other nodes can know of it.
func (h *Handler) acknowledge(out *responder, in *http.Request, r *request, status int) {
	if err := h.nodes.spread(in.Context(), r); err != nil {
		out.respond(http.StatusServiceUnavailable, notPassed("message", err).Response(nil))
		return
	}
	out.w.WriteHeader(status)
}

func (h *Handler) answer(out *responder, in *http.Request, r *request, s scope) {
	ctx, span := h.telemetry.Serve(in.Context(), r.Message, in)
	if !r.modern() { // a modern client cancels by hanging up, and in no other way
		var remove func()
		ctx, remove = h.inFlight.add(ctx, s, r.ID)
		defer remove()
	}
	if acceptsEvents(in) {
		r.notify = out.notify
	}
	if r.Method == mcpwire.Initialize && !r.modern() {
		out.w.Header().Set(mcpwire.HeaderSession, SessionID(h.nodes.newName(), mcpwire.Get(r.Params, "capabilities")))
	}

	response, refusal := h.route(ctx, r)
	switch span.End(response, refusal); {
	case cancelled(ctx) && r.notify != nil:
		out.openStream() // the one way to end a POST without a response
	case refusal == nil && r.modern() && response.ErrorCode() == mcpwire.CodeMissingCapability:
		out.respond(http.StatusBadRequest, response)
	case refusal == nil:
		out.respond(http.StatusOK, response)
	case r.modern():
		out.respond(statusOf(refusal), refusal.Response(r.ID))
	default: // a legacy client takes any other status for a fault of the session
		out.respond(http.StatusOK, refusal.Response(r.ID))
	}
}

func statusOf(refusal *mcpwire.Error) int {
	switch refusal.Code {
	case mcpwire.CodeMethodNotFound:
		return http.StatusNotFound
	case mcpwire.CodeInternal:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}
