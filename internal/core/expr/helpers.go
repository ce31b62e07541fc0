package expr

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/proviso-gate/proviso/internal/core/place"
	"github.com/proviso-gate/proviso/internal/core/shell"
)

// helper is a function that CEL lacks.
type helper struct {
	member bool
	args   []Type
	result Type
	apply  func(args ...Value) Value
}

var (
	oneString  = []Type{StringType}
	twoStrings = []Type{StringType, StringType}
	urlType    = types.NewOpaqueType("URL")
)

var helpers = map[string]helper{
	"cleanPath": {args: oneString, result: StringType, apply: ofString(place.CleanPath)},
	"inDir":     relation(place.InDir),
	"inDomain":  relation(place.InDomain),
	"isIP":      {args: oneString, result: BoolType, apply: ofString(place.IsIP)},
	"url": {args: oneString, result: urlType, apply: ofString(func(s string) (Value, error) {
		u, err := place.ParseURL(s)
		return parsedURL{u}, err
	})},
	"getScheme":   urlPart(func(u place.URL) (string, error) { return u.Scheme, nil }),
	"getHostname": urlPart(func(u place.URL) (string, error) { return u.Host, nil }),
	"getPort":     urlPart(func(u place.URL) (string, error) { return u.Port, nil }),
	"getPath":     urlPart(place.URL.Path),
	"commands":    {args: oneString, result: types.NewListType(objectType), apply: ofString(commands)},
	"quantity":    {args: []Type{types.DynType}, result: NumberType, apply: quantity},
}

func declareHelpers(e *cel.Env) (*cel.Env, error) {
	options := []cel.EnvOption{cel.Function(captureFunction, cel.MemberOverload(captureFunction, twoStrings, StringType))}
	for name, h := range helpers {
		declare := cel.Overload
		if h.member {
			declare = cel.MemberOverload
		}
		options = append(options, cel.Function(name, declare(name, h.args, h.result)))
	}
	var err error
	for i := 0; err == nil && i < len(options); i++ {
		e, err = options[i](e)
	}
	return e, err
}

// plan returns a call of the helper. A constant that can never work is refused now.
func (h helper) plan(id int64, args []interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch last, isConstant := args[len(args)-1].(interpreter.InterpretableConst); {
	case !isConstant:
	case len(args) == 1:
		v := h.apply(last.Value())
		if err := Err(v); err != nil {
			return nil, constantError{last.ID(), err}
		}
		return interpreter.NewConstValue(id, v), nil
	default: // which must at least be related to itself
		if err := Err(h.apply(last.Value(), last.Value())); err != nil {
			return nil, constantError{last.ID(), err}
		}
	}
	return &call{id, args, h.apply, helperCost}, nil
}

// helperCost is a step for each byte, as they pass over their text several times.
func helperCost(args []Value) int {
	steps := 32
	for _, arg := range args {
		if u, ok := arg.(parsedURL); ok {
			steps += u.Size()
		}
		steps += times(bulk(arg), bytesPerStep)
	}
	return steps
}

func wrap[T any](v T, err error) Value {
	if err != nil {
		return types.WrapErr(err)
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

func ofString[T any](f func(string) (T, error)) func(...Value) Value {
	return func(args ...Value) Value {
		if s, ok := args[0].(types.String); ok {
			return wrap(f(string(s)))
		}
		return mistyped("a string", args[0])
	}
}

func relation(holds func(a, b string) (bool, error)) helper {
	return helper{member: true, args: twoStrings, result: BoolType, apply: func(args ...Value) Value {
		b, ok := args[1].(types.String)
		if !ok {
			return mistyped("a string", args[1])
		}
		return ofString(func(a string) (bool, error) { return holds(a, string(b)) })(args[0])
	}}
}

func commands(line string) (Value, error) {
	var all []Value
	for _, c := range shell.Commands(line) {
		all = append(all, Map(map[Value]Value{
			types.String("name"): types.String(c.Name),
			types.String("args"): types.NewStringList(types.DefaultTypeAdapter, c.Args),
		}))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, all), nil
}

func urlPart(part func(place.URL) (string, error)) helper {
	return helper{member: true, args: []Type{urlType}, result: StringType, apply: func(args ...Value) Value {
		if u, ok := args[0].(parsedURL); ok {
			return wrap(part(u.URL))
		}
		return mistyped("what url() gives", args[0])
	}}
}

type parsedURL struct{ place.URL }

func (u parsedURL) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a URL is not a %v", t)
}

func (u parsedURL) ConvertToType(t ref.Type) Value {
	return types.NewErr("a URL is not a %s", t.TypeName())
}

func (u parsedURL) Equal(Value) Value {
	return types.NewErr("compare the parts of a URL, not the whole")
}
func (u parsedURL) Type() ref.Type { return urlType }
func (u parsedURL) Value() any     { return u.URL }
