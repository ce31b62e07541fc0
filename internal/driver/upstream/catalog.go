package upstream

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// The limits of one server's list. All its pages together are also held to the
// size of one message.
const (
	maxItems = 10_000
	maxPages = 10_000
)

// Tool is one tool of one server. It never changes.
type Tool struct {
	Name       tool.Name
	Alias      string           // what clients see: the bare name, or server__tool after a clash
	Definition jsontext.Value   // as the server gave it, with Alias for its name
	Idempotent bool             // by the configuration; a server's own hint is not trusted
	Mirrors    []mcpwire.Mirror // the arguments that a modern HTTP request repeats in headers

	server    *server
	schema    func() *schema
	operation *Operation                                   // nil for the tool of an MCP server
	method    string                                       // the request that it stands for, if that is no call
	deliver   func(context.Context, Request) action.Answer // for an own tool, or a server's request to a client
}

// tools returns the server's last list, under their bare names.
func (srv *server) tools() []*Tool {
	if tools := srv.listed.Load(); tools != nil {
		return *tools
	}
	return nil
}

// refresh lists the server's tools, and publishes them if they have changed.
func (srv *server) refresh(ctx context.Context, s *session) error {
	definitions, err := readList(ctx, s, mcpwire.Tools)
	if err != nil {
		return err
	}
	same := func(a, b jsontext.Value) bool { return bytes.Equal(a, b) }
	if srv.listed.Load() != nil && slices.EqualFunc(definitions, srv.definitions, same) {
		return nil
	}
	var tools []*Tool
	seen := map[tool.Name]bool{}
	for _, definition := range definitions {
		bare := mcpwire.GetText(definition, "name")
		name, err := tool.ParseName(string(tool.Join(srv.Name, bare)))
		if err != nil || seen[name] || name.IsMethod() {
			srv.log.Warn("a tool is left out: its name is missing, too long, used twice or that of an MCP request", "tool", clip(bare, 80))
			continue
		}
		seen[name] = true
		tools = append(tools, srv.newTool(name, definition))
	}
	srv.definitions = definitions
	srv.listed.Store(&tools)
	srv.publish()
	return nil
}

// listOperations makes an API's tools, which never change.
func (srv *server) listOperations() {
	tools := make([]*Tool, len(srv.Operations))
	for i, op := range srv.Operations {
		tools[i] = srv.newTool(tool.Join(srv.Name, op.Name), op.definition())
		tools[i].operation = &op
	}
	srv.listed.Store(&tools)
}

func (srv *server) newTool(name tool.Name, definition jsontext.Value) *Tool {
	input := mcpwire.Get(definition, "inputSchema")
	return &Tool{
		Name:       name,
		Alias:      name.Bare(),
		Definition: definition,
		Idempotent: srv.Idempotent.Match(name),
		Mirrors:    mcpwire.Mirrors(input),
		server:     srv,
		schema:     sync.OnceValue(func() *schema { return compileSchema(input, srv.log.With("tool", name.Bare())) }),
	}
}

// readList reads every page of a list.
func readList(ctx context.Context, s *session, list mcpwire.List) ([]jsontext.Value, error) {
	var definitions []jsontext.Value
	var params jsontext.Value
	size := 0
	for page := range maxPages {
		answer, err := s.request(ctx, request{method: list.Method, params: params})
		if page == 0 && answer.ErrorCode() == mcpwire.CodeMethodNotFound {
			return nil, nil // a server need not have it
		}
		result, err := s.resultOf(list.Method, answer, err)
		if err != nil {
			return nil, err
		}
		for definition := range mcpwire.Elements(mcpwire.Get(result, list.Key)) {
			if definitions = append(definitions, definition); len(definitions) > maxItems {
				return nil, fmt.Errorf("it lists more than the limit of %d %s", maxItems, list.Key)
			}
		}
		if size += len(result); size > mcpwire.MaxMessage {
			return nil, fmt.Errorf("its list of %s is longer than the limit of %d MiB", list.Key, mcpwire.MaxMessage>>20)
		}
		cursor := mcpwire.Get(result, "nextCursor")
		if cursor.Kind() != '"' || string(cursor) == `""` {
			return definitions, nil
		}
		params = mcpwire.With(nil, "cursor", cursor)
	}
	return nil, fmt.Errorf("its list of %s has more than the limit of %d pages", list.Key, maxPages)
}
