package mcp

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// listTools answers with one page, since some clients never ask for a second.
func (d *door) listTools(ctx context.Context, r *request) (jsontext.Value, *mcpwire.Error) {
	if cursor := mcpwire.Get(r.Params, "cursor"); cursor != nil && cursor.Kind() != 'n' && string(cursor) != `""` {
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "the list has only one page: leave out the cursor")
	}
	tools, err := d.tools(ctx, r.mandate)
	if err != nil {
		return nil, err
	}
	result := []byte(`{"tools":[`)
	for i, t := range tools {
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, t.Definition...)
	}
	if result = append(result, "]}"...); r.modern() {
		return d.uncached(result), nil
	}
	return result, nil
}

func (d *door) tools(ctx context.Context, m *mandate.Mandate) ([]*upstream.Tool, *mcpwire.Error) {
	tools, err := d.broker.Tools(ctx, m)
	if err != nil {
		if ctx.Err() == nil {
			d.log.Error("cannot list a mandate's tools", "mandate", m.ID, "error", err)
		}
		return nil, errUnavailable
	}
	return tools, nil
}

// watch follows the tools of one mandate, whose client is not told of changes
// to tools that it cannot see.
type watch struct {
	door    *door
	mandate *mandate.Mandate
	changed <-chan struct{}
	tools   []*upstream.Tool
}

// newWatch notes the tools as they are now.
func (d *door) newWatch(ctx context.Context, m *mandate.Mandate) *watch {
	w := &watch{door: d, mandate: m}
	w.update(ctx)
	return w
}

func (w *watch) update(ctx context.Context) (differs bool) {
	w.changed = w.door.broker.ToolsChanged() // before the list, so that no change falls between them
	before := w.tools
	w.tools, _ = w.door.tools(ctx, w.mandate) // after an error, the client finds out by listing
	return !slices.EqualFunc(before, w.tools, func(a, b *upstream.Tool) bool { return bytes.Equal(a.Definition, b.Definition) })
}

// run sends a notification with those params at each change, until ctx ends or gone closes.
func (w *watch) run(ctx context.Context, gone <-chan struct{}, notify func(mcpwire.Message), params jsontext.Value) {
	for {
		select {
		case <-w.changed:
			if w.update(ctx) && ctx.Err() == nil {
				notify(mcpwire.Message{Method: mcpwire.ToolsChanged, Params: params})
			}
		case <-ctx.Done():
			return
		case <-gone:
			return
		}
	}
}

// listen serves a modern client's subscription, and returns when that ends.
func (d *door) listen(ctx context.Context, r *request) (jsontext.Value, *mcpwire.Error) {
	wanted := mcpwire.Get(r.Params, "notifications")
	switch {
	case wanted.Kind() != '{':
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "a subscription needs an object in params.notifications")
	case r.notify == nil:
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "a subscription needs Accept: text/event-stream")
	}
	label := mcpwire.With(nil, "_meta", mcpwire.With(nil, mcpwire.MetaSubscriptionID, r.ID))
	acknowledge := func(granted string) {
		r.notify(mcpwire.Message{Method: mcpwire.Listening, Params: mcpwire.With(label, "notifications", jsontext.Value(granted))})
	}
	if !mcpwire.IsTrue(mcpwire.Get(wanted, "toolsListChanged")) {
		acknowledge(`{}`)
		return label, nil
	}
	w := d.newWatch(ctx, r.mandate)
	acknowledge(`{"toolsListChanged":true}`)
	w.run(ctx, r.gone, r.notify, label)
	return label, nil
}
