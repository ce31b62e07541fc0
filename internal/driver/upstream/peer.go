package upstream

import (
	"cmp"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
)

// traceKey carries a trace's context, in _meta and in headers alike.
const traceKey = "traceparent"

// Peer says how the tool is reached.
func (t *Tool) Peer() telemetry.Peer {
	switch {
	case t.deliver != nil: // the gateway's own, or a request to a client
		return telemetry.Peer{MCPMethod: t.method}
	case t.IsOperation():
		return telemetry.Peer{HTTPMethod: t.operation.Method, URL: t.server.URL}
	}
	peer := telemetry.Peer{MCPMethod: cmp.Or(t.method, mcpwire.CallTool), URL: t.server.URL, Child: t.server.URL == ""}
	if s := t.server.attempt.Load().session; s != nil {
		peer.Protocol = s.version()
	}
	return peer
}
