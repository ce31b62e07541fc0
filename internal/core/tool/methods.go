package tool

import (
	"slices"
	"strings"
)

// Methods returns the other MCP requests, as a server's tools.
func Methods(server string) []Name {
	names := make([]Name, len(methods))
	for i, method := range methods {
		names[i] = Join(server, method)
	}
	return names
}

// methods are the MCP requests that are governed as if they were tools. A
// plain * leaves them out, so that granting a server's tools does not also
// grant its files or the client's model.
var methods = []string{
	"completion/complete",
	"elicitation/create",
	"logging/setLevel",
	"prompts/get",
	"prompts/list",
	"resources/list",
	"resources/read",
	"resources/subscribe",
	"resources/templates/list",
	"resources/unsubscribe",
	"roots/list",
	"sampling/createMessage",
}

// IsMethod reports whether the name is that of an MCP request other than a call.
func (n Name) IsMethod() bool { return isMethod(n.Bare()) }

func isMethod(bare string) bool {
	return strings.Contains(bare, "/") && slices.Contains(methods, bare)
}
