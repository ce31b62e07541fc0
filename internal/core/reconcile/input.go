package reconcile

import (
	"encoding/json"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// input is what a look-up's expressions read, as strictjson returns it.
type input struct {
	args     map[string]any
	key      string
	accepted any
	answer   map[string]any // the look-up's CallToolResult
}

func (in input) scope() *expr.Scope {
	s := &expr.Scope{Result: sync.OnceValues(in.result), Text: sync.OnceValues(expr.Answer(in.answer).Text)}
	s.Reset(&expr.Call{Args: exact(in.args).(map[string]any)})
	s.Use(layout())
	s.Values = []expr.Value{expr.FromJSON(in.key), s.NativeToValue(exact(in.accepted)), in.status()} // in the order of carried
	return s
}

func (in input) result() (any, error) {
	result, err := expr.Answer(in.answer).Result()
	return exact(result), err
}

func (in input) status() expr.Value {
	if status, ok := member(in.answer, "_meta", mcpwire.MetaHTTP, "status").(json.Number); ok {
		return expr.FromJSON(status)
	}
	return expr.Int(0)
}

// member returns the value at a path of names, or nil.
func member(v any, path ...string) any {
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

// exact returns a copy of v with a decimal for each number that expressions
// would otherwise round, as they read 0.10000000000000001 as the double 0.1.
func exact(v any) any {
	switch v := v.(type) {
	case map[string]any:
		members := make(map[string]any, len(v))
		for name, value := range v {
			members[name] = exact(value)
		}
		return members
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = exact(item)
		}
		return items
	case json.Number:
		read, err := expr.ToJSON(expr.FromJSON(v))
		if err == nil && string(strictjson.AppendCanonical(nil, read)) != string(strictjson.AppendCanonical(nil, v)) {
			return expr.Decimal(expr.FromJSON(string(v)))
		}
	}
	return v
}
