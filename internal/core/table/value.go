package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

var (
	// errAbsent means that a cell needs a value which is null. Its row does not
	// match. The engine treats any error so, but here the others fail the rule:
	// an amount sent as text must not slip past the rows that would stop it.
	errAbsent = errors.New("a value is absent")
	errDrifts = errors.New("it cannot be followed through a drifting number")
)

// maxDigits is what the engine's decimals hold. Ours are exact, and may grow to maxBits.
const (
	maxDigits = 29
	maxBits   = 8192
)

// evaluation is the work on one row. A value is as strictjson gives it, or a
// [*big.Rat], a [*certify.Term], or the [certify.Truth] of a test on one.
type evaluation struct {
	document, subject any
	pay               expr.Pay
	defined           *certify.Formula // where no divisor so far is zero
}

func (e *evaluation) value(n *node) (any, error) {
	if !e.pay(10) {
		return nil, expr.ErrWork
	}
	switch n.op {
	case literal:
		return n.value, nil
	case subject:
		return e.subject, nil
	case field:
		return e.field(n.path)
	case "and", "or", "?":
		return e.lazy(n)
	case "in", "not in":
		return e.among(n)
	}
	args := make([]any, len(n.args))
	for i, arg := range n.args {
		var err error
		if args[i], err = e.value(arg); err != nil {
			return nil, err
		}
		if text, _ := args[i].(string); !e.pay(len(text) / 16) {
			return nil, expr.ErrWork
		}
	}
	switch {
	case n.op == list:
		return args, nil
	case slices.Contains(comparisons, n.op):
		return test(compare(n.op, args[0], args[1]))
	case n.op == "not":
		holds, err := asTest(args[0])
		return test(holds.Not(), err)
	}
	return e.apply(n.op, args)
}

func (e *evaluation) field(path []string) (any, error) {
	v := e.document
	for _, key := range path {
		object, _ := v.(map[string]any)
		member, ok := object[key]
		if v = member; ok {
			continue
		}
		for other := range object { // as in CEL, since many servers would take one for the other
			if !e.pay(1 + len(other)/16) {
				return nil, expr.ErrWork
			}
			if strictjson.Fold(other) == strictjson.Fold(key) {
				return nil, fmt.Errorf("a key differs from %.80q only in case", key)
			}
		}
	}
	if t, ok := v.(*certify.Term); ok {
		return t.Via("table"), nil
	}
	return plain(v), nil
}

func plain(v any) any {
	if text, ok := v.(json.Number); ok {
		r, _ := new(big.Rat).SetString(string(text))
		return r
	}
	return v
}

// export returns a value in the form of a document.
func (e *evaluation) export(v any) (_ any, err error) {
	if !e.pay(4) { // a list may hold another many times over
		return nil, expr.ErrWork
	}
	switch v := v.(type) {
	case *big.Rat:
		return expr.ToJSON(expr.FromNumber(certify.Exact(v)))
	case certify.Truth:
		return nil, errDrifts
	case []any:
		items := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			items[i], err = e.export(v[i])
		}
		return items, err
	}
	return v, nil
}

// test returns a test as a value, which is a bool if it does not drift.
func test(t certify.Truth, err error) (any, error) {
	if t.Yes == certify.True || t.Never() {
		return !t.Never(), err
	}
	return t, err
}

func asTest(v any) (certify.Truth, error) {
	switch v := v.(type) {
	case bool:
		return certify.Known(v), nil
	case certify.Truth:
		return v, nil
	}
	return certify.Known(false), mistyped("true or false", v)
}

func mistyped(want string, got ...any) error {
	if slices.ContainsFunc(got, func(v any) bool { return v == nil }) {
		return errAbsent
	}
	return fmt.Errorf("a value is not %s", want)
}

// lazy evaluates the operators that may leave an operand alone.
func (e *evaluation) lazy(n *node) (any, error) {
	first, err := e.value(n.args[0])
	if err != nil {
		return nil, err
	}
	left, err := asTest(first)
	switch known, isKnown := first.(bool); {
	case err != nil:
		return nil, err
	case n.op == "?" && !isKnown:
		return nil, errDrifts
	case n.op == "?" && !known:
		return e.value(n.args[2])
	case isKnown && n.op != "?" && known == (n.op == "or"):
		return known, nil
	case isKnown:
		return e.value(n.args[1])
	}
	second, err := e.value(n.args[1])
	right, mistake := asTest(second)
	switch {
	case err != nil || mistake != nil: // it comes to that in only a part of the region
		return nil, errDrifts
	case n.op == "and":
		return test(left.And(right), nil)
	}
	return test(left.Or(right), nil)
}

func term(v any) (*certify.Term, bool) {
	if r, ok := v.(*big.Rat); ok {
		return certify.Constant(certify.Exact(r)), true
	}
	t, ok := v.(*certify.Term)
	return t, ok
}
