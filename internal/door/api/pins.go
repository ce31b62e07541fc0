package api

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (s *server) pinRoutes() {
	forOperators(s, mandate.Auditor, get("/pins", "list-pins", "List the pinned tools"), s.listPins)
	forOperators(s, mandate.Auditor, get("/pins/{tool}", "get-pin", "Show how a tool has changed"), s.getPin)
	forOperators(s, mandate.Admin, post("/pins/{tool}/accept", "accept-change", "Put a changed tool back in service"), s.acceptChange)
}

func (s *server) listPins(ctx context.Context, _ string, in *Paging) (client.Page[client.Pin], error) {
	pins, err := s.Store.Pins(ctx, tool.Name(in.After), in.Limit+1)
	all := make([]client.Pin, len(pins))
	for i, p := range pins {
		all[i] = viewPin(p)
	}
	return pageOf(all, *in, func(p client.Pin) string { return p.Tool }), err
}

// Tool is a path's tool. It is exported for the same reason as [Paging].
type Tool struct {
	Name string `path:"tool" doc:"As server/name, with the slash escaped."`
}

func (s *server) getPin(ctx context.Context, _ string, in *Tool) (client.Pin, error) {
	p, err := s.Store.Pin(ctx, tool.Name(in.Name))
	view := viewPin(p)
	if p.Changed != "" {
		view.Diff = string(diff.Diff("pinned", indented(p.Pinned), "changed", indented(p.Changed)))
	}
	return view, err
}

func (s *server) acceptChange(ctx context.Context, by string, in *struct {
	Tool
	Body client.Repin
}) (client.Pin, error) {
	if err := s.Store.AcceptChange(tool.Name(in.Name), in.Body.Change, by, in.Body.Note); err != nil {
		return client.Pin{}, err
	}
	return s.getPin(ctx, by, &in.Tool)
}

func viewPin(p store.Pin) client.Pin {
	return client.Pin{Tool: string(p.Tool), Since: p.Since, Change: p.Change()}
}

func indented(definition string) []byte {
	value := jsontext.Value(definition)
	_ = value.Indent(jsontext.WithIndent("  ")) // or else it stays on one line
	return append(value, '\n')
}
