package mcp

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

var lists = map[string]mcpwire.List{
	mcpwire.Tools.Method: mcpwire.Tools, mcpwire.Prompts.Method: mcpwire.Prompts,
	mcpwire.Resources.Method: mcpwire.Resources, mcpwire.Templates.Method: mcpwire.Templates,
}

// list answers with one page, since some clients never ask for a second.
func (d *door) list(ctx context.Context, r *request, list mcpwire.List) (jsontext.Value, *mcpwire.Error) {
	if cursor := mcpwire.Get(r.Params, "cursor"); cursor != nil && cursor.Kind() != 'n' && string(cursor) != `""` {
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "the list has only one page: leave out the cursor")
	}
	items, err := d.items(ctx, r.mandate, list)
	if err != nil {
		return nil, err
	}
	result := mcpwire.With(nil, list.Key, mcpwire.Array(items))
	if r.modern() {
		return d.uncached(result), nil
	}
	return result, nil
}

func (d *door) items(ctx context.Context, m *mandate.Mandate, list mcpwire.List) (items []jsontext.Value, _ *mcpwire.Error) {
	if list == mcpwire.Tools {
		tools, err := d.tools(ctx, m)
		for _, t := range tools {
			items = append(items, t.Definition)
		}
		return items, err
	}
	items, err := d.broker.List(ctx, m, list)
	if err != nil {
		return nil, d.unavailable(ctx, m, err)
	}
	return items, nil
}

func (d *door) tools(ctx context.Context, m *mandate.Mandate) ([]*upstream.Tool, *mcpwire.Error) {
	tools, err := d.broker.Tools(ctx, m)
	if err != nil {
		return nil, d.unavailable(ctx, m, err)
	}
	return tools, nil
}

// watch follows some lists of one mandate, whose client is not told of changes
// to tools that it cannot see, nor at servers that it cannot use.
type watch struct {
	door      *door
	mandate   *mandate.Mandate
	lists     []mcpwire.List
	changed   <-chan struct{}
	revisions map[mcpwire.List]string
}

// newWatch notes the lists as they are now.
func (d *door) newWatch(ctx context.Context, m *mandate.Mandate, lists ...mcpwire.List) *watch {
	w := &watch{door: d, mandate: m, lists: lists, revisions: map[mcpwire.List]string{}}
	w.update(ctx)
	return w
}

func (w *watch) update(ctx context.Context) (differing []mcpwire.List) {
	w.changed = w.door.broker.ToolsChanged() // before the lists, so that no change falls between them
	for _, list := range w.lists {
		if revision := w.revision(ctx, list); revision != w.revisions[list] {
			w.revisions[list], differing = revision, append(differing, list)
		}
	}
	return differing
}

func (w *watch) revision(ctx context.Context, list mcpwire.List) string {
	if list != mcpwire.Tools {
		return w.door.broker.Revision(ctx, w.mandate, list)
	}
	tools, _ := w.door.items(ctx, w.mandate, list) // after an error, the client finds out by listing
	digest := sha256.Sum256(mcpwire.Array(tools))
	return string(digest[:])
}

// run sends a notification at each change and each update, with label for its
// _meta, until ctx ends or gone closes.
func (w *watch) run(ctx context.Context, gone <-chan struct{}, updates <-chan jsontext.Value, notify func(mcpwire.Message), label jsontext.Value) {
	for {
		select {
		case <-w.changed:
			for _, list := range w.update(ctx) {
				if ctx.Err() == nil {
					notify(mcpwire.Message{Method: list.Changed, Params: mcpwire.With(nil, "_meta", label)})
				}
			}
		case params := <-updates:
			notify(mcpwire.Message{Method: mcpwire.ResourceUpdated, Params: mcpwire.With(mcpwire.Arguments(params), "_meta", label)})
		case <-ctx.Done():
			return
		case <-gone:
			return
		}
	}
}

// listen serves a modern client's subscription, and returns when that ends.
func (d *door) listen(ctx context.Context, r *request) (jsontext.Value, *mcpwire.Error) {
	const resources = "resourceSubscriptions"
	wanted := mcpwire.Get(r.Params, "notifications")
	uris := slices.Collect(mcpwire.Elements(mcpwire.Get(wanted, resources)))
	switch {
	case wanted.Kind() != '{':
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "a subscription needs an object in params.notifications")
	case r.notify == nil:
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "a subscription needs Accept: text/event-stream")
	case len(uris) > maxSubscriptions:
		return nil, errSubscriptions
	}
	granted := nothing
	var watched []mcpwire.List
	for _, list := range []mcpwire.List{mcpwire.Tools, mcpwire.Prompts, mcpwire.Resources} {
		if key := list.Capability + "ListChanged"; mcpwire.IsTrue(mcpwire.Get(wanted, key)) {
			granted, watched = mcpwire.With(granted, key, jsontext.Value(`true`)), append(watched, list)
		}
	}
	w, followed := d.newWatch(ctx, r.mandate, watched...), newSubscriptions()
	defer followed.stop()
	uris = slices.DeleteFunc(uris, func(uri jsontext.Value) bool {
		each := *r
		each.Method, each.Params = mcpwire.Subscribe, mcpwire.With(nil, "uri", uri)
		result, _, _ := d.follow(ctx, &each, followed) // the client sees which were left out
		return result == nil
	})
	if len(uris) > 0 {
		granted = mcpwire.With(granted, resources, mcpwire.Array(uris))
	}

	label := mcpwire.With(nil, mcpwire.MetaSubscriptionID, r.ID)
	labelled := mcpwire.With(nil, "_meta", label)
	r.notify(mcpwire.Message{Method: mcpwire.Listening, Params: mcpwire.With(labelled, "notifications", granted)})
	if len(watched)+len(uris) > 0 {
		w.run(ctx, r.waitsUntil(), followed.updates, r.notify, label)
	}
	return labelled, nil
}
