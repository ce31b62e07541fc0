package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Expression is CEL, in the dialect of policies, over the names of a look-up.
type Expression struct{ compiled *expr.Expr }

// CompileArguments compiles a map over args, key and accepted. Its error is an
// [*expr.Error].
func CompileArguments(source string) (*Expression, error) {
	return compile(source, []string{"args", "key", "accepted"}, expr.TypeOf(expr.Map(nil)))
}

// CompileCondition compiles a condition over args, key, result, text and status.
// Its error is an [*expr.Error].
func CompileCondition(source string) (*Expression, error) {
	return compile(source, []string{"args", "key", "result", "text", "status"}, expr.BoolType)
}

// holds is false of a condition that was left out.
func (x *Expression) holds(scope *expr.Scope) (bool, error) {
	if x == nil {
		return false, nil
	}
	return x.compiled.Holds(scope)
}

// New names reach package expr only as the fields of a fact. So the names that
// policies lack are fields of this one, and a loop over one item around the
// expression gives each its bare name.
const carrier = "lookup"

var (
	carried = []expr.Field{
		{Name: "key", Type: expr.StringType},
		{Name: "accepted", Type: expr.TypeOf()},
		{Name: "status", Type: expr.NumberType},
	}
	env = sync.OnceValue(func() *expr.Env {
		return expr.NewEnv(nil).WithResult().WithFacts(map[string][]expr.Field{carrier: carried}, nil)
	})
	layout = sync.OnceValue(func() *expr.Layout {
		slots := make([]*expr.Slot, len(carried))
		for i, field := range carried {
			slots[i] = &expr.Slot{Field: field, Value: i, Label: -1, Axis: -1}
		}
		return expr.NewLayout(map[string][]*expr.Slot{carrier: slots})
	})
)

func compile(source string, names []string, want expr.Type) (*Expression, error) {
	// Alone first, so that no stray bracket can pair with one of the loops'.
	if _, err := env().Compile(source); err != nil && strings.HasPrefix(err.Error(), "syntax error") {
		return nil, err
	}
	var before, after string
	for _, field := range carried {
		if slices.Contains(names, field.Name) {
			before, after = before+fmt.Sprintf("[%s.%s].map(%[2]s, ", carrier, field.Name), after+"\n)[0]"
		}
	}
	compiled, err := env().Compile(before+source+after, want)
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		at := min(max(mistake.Offset-len(before), 0), len(source))
		if rest, unknown := strings.CutPrefix(mistake.Message, `unknown name "`); unknown {
			name, _, _ := strings.Cut(rest, `"`)
			return nil, unknownName(at, name, names)
		}
		return nil, &expr.Error{Offset: at, Message: mistake.Message}
	}
	for _, name := range []string{"server", "tool", "now", "mandate.id", "mandate.name", "mandate.labels", "mandate.depth", "result", "text"} {
		if root, _, _ := strings.Cut(name, "."); compiled.Reads(name) && !slices.Contains(names, name) {
			return nil, unknownName(0, root, names)
		}
	}
	return &Expression{compiled}, nil
}

func unknownName(offset int, name string, names []string) *expr.Error {
	return &expr.Error{Offset: offset, Message: fmt.Sprintf("unknown name %q; %s", name, yamlfile.Suggest(name, names))}
}
