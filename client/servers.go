package client

import (
	"context"
	"iter"
)

// Server is a configured server, as the gateway that answers sees it.
type Server struct {
	Name      string       `json:"name"`
	Health    string       `json:"health" doc:"up, down, starting, or unchecked for one such as an HTTP API, to which nothing connects until it is called."`
	Door      string       `json:"door,omitzero" doc:"Set if someone else performs its actions, and asks at this door. It is then unchecked, and lists no tools."`
	Problem   string       `json:"problem,omitzero" doc:"Why it is down."`
	Protocol  string       `json:"protocol,omitzero" doc:"MCP's revision, while it is up."`
	ToolCount int          `json:"tool_count"`
	Tools     []ServerTool `json:"tools,omitempty" doc:"As it last listed them. Lists leave them out."`
}

// ServerTool is one of a server's tools.
type ServerTool struct {
	Name        string `json:"name" doc:"As server/name."`
	Description string `json:"description,omitzero" doc:"In the server's words."`
	Idempotent  bool   `json:"idempotent" doc:"An uncertain attempt may be tried again."`
	Offered     bool   `json:"offered" doc:"An allow or review rule names it."`
}

// Servers lists the configured servers by name. It needs a running gateway, and asks none of them anything.
func (o *Operator) Servers(ctx context.Context) iter.Seq2[Server, error] {
	return list[Server](ctx, o.conn, "/servers", nil)
}

// Server returns one server with its tools.
func (o *Operator) Server(ctx context.Context, name string) (Server, error) {
	return get[Server](ctx, o.conn, "/servers"+segment(name), nil)
}
