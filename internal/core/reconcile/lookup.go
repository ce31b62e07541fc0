// Package reconcile settles an uncertain or accepted action from the answer to
// a read-only look-up. It says what to ask and what the answer means, and leaves
// the asking to its caller.
package reconcile

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Lookup is how to find out what became of one tool's actions. It is safe for
// concurrent use.
type Lookup struct {
	Tool      tool.Name
	Arguments *Expression // from [CompileArguments]; nil means none
	Applied   *Expression // from [CompileCondition]
	Rejected  *Expression // likewise; nil means that no answer proves a rejection
}

// Args returns the look-up's arguments for an action with these arguments (as
// strictjson returns them) and this idempotency key. accepted is the structured
// content of the result with which the server accepted the action, or nil.
func (l *Lookup) Args(args map[string]any, key string, accepted jsontext.Value) (jsontext.Value, error) {
	if l.Arguments == nil {
		return jsontext.Value(`{}`), nil
	}
	in := input{args: args, key: key}
	if accepted != nil {
		var err error
		if in.accepted, err = strictjson.Parse(accepted); err != nil {
			return nil, fmt.Errorf("the answer that accepted the action cannot be read: %w", err)
		}
	}
	scope := in.scope()
	text, err := expr.Marshal(l.Arguments.compiled.Eval(scope))
	switch {
	case scope.Exhausted():
		err = expr.ErrWork
	case err == nil && jsontext.Value(text).Kind() != '{':
		err = errors.New("they are not a map")
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments of the look-up %s: %w", l.Tool, err)
	}
	return text, nil
}

// Read returns what the look-up's result, an MCP CallToolResult, proves about
// the action: Applied, Rejected, or else Uncertain. It proves nothing if both
// conditions hold, or if either fails.
func (l *Lookup) Read(args map[string]any, key string, result jsontext.Value) action.Outcome {
	answer, err := strictjson.ParseObject(result)
	if err != nil {
		return action.Uncertain
	}
	scope := input{args: args, key: key, answer: answer}.scope()
	applied, errApplied := l.Applied.holds(scope)
	rejected, errRejected := l.Rejected.holds(scope)
	switch {
	case errApplied != nil, errRejected != nil, scope.Exhausted(), applied == rejected:
		return action.Uncertain
	case applied:
		return action.Applied
	}
	return action.Rejected
}
