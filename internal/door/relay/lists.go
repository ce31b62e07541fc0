package relay

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// get makes a request that is no action.
func (r *remote) get(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := r.exchange(ctx, mcpwire.Message{ID: r.newID(), Method: method, Params: params}, r.session, nil)
	if err == nil && answer.Error != nil {
		err = fmt.Errorf("the gateway answered %.500s", answer.Error)
	}
	return answer.Result, err
}

func (r *remote) Describe(ctx context.Context, _ *mandate.Mandate) (jsontext.Value, error) {
	result, err := r.get(ctx, mcpwire.Initialize, nil)
	capabilities := mcpwire.Without(mcpwire.Get(result, "capabilities"), func(name []byte) bool { return string(name) == "tasks" }) // our own door has those
	return mcpwire.With(mcpwire.With(nil, "capabilities", capabilities), "instructions", mcpwire.Get(result, "instructions")), err
}

func (r *remote) List(ctx context.Context, _ *mandate.Mandate, list mcpwire.List) ([]jsontext.Value, error) {
	result, err := r.get(ctx, list.Method, nil)
	return slices.Collect(mcpwire.Elements(mcpwire.Get(result, list.Key))), err
}

func (r *remote) Tools(ctx context.Context, m *mandate.Mandate) (tools []*upstream.Tool, _ error) {
	definitions, err := r.List(ctx, m, mcpwire.Tools)
	for _, definition := range definitions {
		tools = append(tools, &upstream.Tool{Definition: definition})
	}
	return tools, err
}

func (r *remote) Revision(_ context.Context, _ *mandate.Mandate, list mcpwire.List) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strconv.Itoa(r.revisions[list.Changed])
}

func (r *remote) ToolsChanged() <-chan struct{} {
	r.watch()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *remote) revise(notices ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, notice := range notices {
		r.revisions[notice]++
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// listen holds the session's stream open. It calls tried after each try at that.
func (r *remote) listen(ctx context.Context, tried func()) {
	for again := false; ctx.Err() == nil; again = true {
		response, err := r.send(ctx, http.MethodGet, nil, r.session, true)
		if tried(); err == nil {
			if again && isStream(response) { // the gateway may have restarted, and changes gone unheard
				r.revise(mcpwire.PromptsChanged, mcpwire.ResourcesChanged)
				r.renew(ctx)
			}
			for events := mcpwire.NewEventReader(response.Body); err == nil && isStream(response); {
				var data []byte
				data, err = events.Next()
				switch m, _ := mcpwire.FromServer(data); m.Method {
				case mcpwire.ResourceUpdated:
					r.update(m.Params)
				case mcpwire.ToolsChanged, mcpwire.PromptsChanged, mcpwire.ResourcesChanged:
					r.revise(m.Method)
				}
			}
			response.Body.Close()
		}
		sleep.For(ctx, time.Second)
	}
}

// follow passes a resource's updates to a subscriber for as long as it wants them.
func (r *remote) follow(uri string, s *upstream.Subscriber) {
	r.subscribers.Store(s, uri)
	go func() {
		<-s.Until
		r.subscribers.Delete(s)
		for _, other := range r.subscribers.Range {
			if other == uri {
				return
			}
		}
		_, _ = r.get(context.Background(), mcpwire.Unsubscribe, mcpwire.With(nil, "uri", mcpwire.Quote(uri))) // or else it ends with the session
	}()
}

func (r *remote) update(params jsontext.Value) {
	for s, uri := range r.subscribers.Range {
		if mcpwire.Concerns(params, uri.(string)) {
			s.(*upstream.Subscriber).Updated(params)
		}
	}
}

func (r *remote) renew(ctx context.Context) {
	for _, uri := range r.subscribers.Range {
		if _, err := r.get(ctx, mcpwire.Subscribe, mcpwire.With(nil, "uri", mcpwire.Quote(uri.(string)))); err != nil {
			r.log.Warn("cannot renew a subscription", "error", err)
		}
	}
}
