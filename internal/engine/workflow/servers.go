package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// Servers returns the gateway's own servers, if there is an executor. Without a
// store they can be listed, but not called.
func Servers(specs []Spec, s *store.Store, log *slog.Logger) []upstream.Config {
	if len(specs) == 0 {
		return nil
	}
	executors := upstream.Config{Name: tool.Executors}
	for _, spec := range specs {
		// They have no Do, since a run begins in the commit.
		executors.Own = append(executors.Own, upstream.OwnTool{
			Name: spec.Name, Description: cmp.Or(spec.Description, "Run the executor "+spec.Name+"."), Schema: spec.Schema,
		})
	}
	v := services{s, log}
	all, _ := tool.ParseGlobs("*")
	return []upstream.Config{executors, {Name: tool.Services, Unlisted: true, Idempotent: all, Own: []upstream.OwnTool{
		{Name: plan.Store.Bare(), Schema: schema("key", "value"), Do: v.remember},
		{Name: plan.Recall.Bare(), Schema: schema("key"), Do: v.recall},
		{Name: plan.Forget.Bare(), Schema: schema("key"), Do: v.forget},
		{Name: plan.Emit.Bare(), Schema: schema("type", "data"), Do: v.emit},
	}}}
}

// schema is that of a name, and perhaps of any value to go with it.
func schema(name string, value ...string) jsontext.Value {
	properties := fmt.Appendf(nil, `{%q:{"type":"string","minLength":1,"maxLength":1024}}`, name)
	for _, key := range value {
		properties = mcpwire.With(properties, key, jsontext.Value(`{}`))
	}
	return fmt.Appendf(nil, `{"properties":%s,"required":[%q],"additionalProperties":false}`, properties, name)
}

type services struct {
	store *store.Store
	log   *slog.Logger
}

func (v services) remember(_ context.Context, r upstream.Request) action.Answer {
	value := mcpwire.Get(r.Args, "value")
	if value == nil {
		value = jsontext.Value("null")
	}
	return answer(`{}`, v.store.Remember(r.Mandate, r.Action, mcpwire.GetText(r.Args, "key"), value))
}

func (v services) forget(_ context.Context, r upstream.Request) action.Answer {
	return answer(`{}`, v.store.Remember(r.Mandate, r.Action, mcpwire.GetText(r.Args, "key"), nil))
}

func (v services) recall(ctx context.Context, r upstream.Request) action.Answer {
	value, err := v.store.Recall(ctx, r.Mandate, mcpwire.GetText(r.Args, "key"))
	if value == nil {
		return answer(`{"found":false,"value":null}`, err)
	}
	return answer(`{"found":true,"value":`+string(value)+`}`, err)
}

// emit has little to do: the event is its action's record in the ledger.
func (v services) emit(_ context.Context, r upstream.Request) action.Answer {
	v.log.Info("an event", "type", mcpwire.GetText(r.Args, "type"), "action", r.Action, "mandate", r.Mandate.ID)
	return answer(`{}`, nil)
}

func answer(value string, err error) action.Answer {
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return action.Answer{Outcome: action.Uncertain, Problem: err.Error()}
	case err != nil:
		return plan.Error(err.Error())
	}
	return plan.Answer(jsontext.Value(value))
}
