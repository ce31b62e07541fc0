package rego

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// run is one evaluation or lowering of a program.
type run struct {
	*Program
	pay     expr.Pay
	input   *ast.Term
	symbols map[ast.Var]any // what stands in for a value that drifts
}

// result is a variable that no policy can spell.
var result = ast.VarTerm("@result")

// Eval has OPA evaluate the query. Undefined is false.
func (p *Program) Eval(input any, pay expr.Pay) (_ any, err error) {
	defer func() {
		if cause := recover(); cause != nil { // OPA panics on values that it did not expect
			err = fmt.Errorf("OPA failed: %.200v", cause)
		}
	}()
	r := &run{Program: p, pay: pay}
	if r.input, err = r.convert(input); err != nil {
		return nil, err
	}
	solutions, err := r.ask(ast.Body{ast.Equality.Expr(result, ast.NewTerm(p.query().Ref()))})
	if err != nil || len(solutions) == 0 {
		return false, err
	}
	return p.holds(solutions[0][result.Value.(ast.Var)])
}

func (p *Program) holds(t *ast.Term) (bool, error) {
	switch v := t.Value.(type) {
	case ast.Boolean:
		return bool(v), nil
	case ast.Set:
		if p.sets {
			return v.Len() > 0, nil
		}
	}
	return false, fmt.Errorf("the query gives a value of type %s, where true or false is needed", ast.ValueName(t.Value))
}

// ask has OPA find all the solutions of a compiled body.
//
// A built-in's error is an error, not undefined as OPA would have it: a deny
// rule must not lapse because an argument has the wrong type.
func (r *run) ask(body ast.Body) (topdown.QueryResultSet, error) {
	ctx := context.Background()
	txn, err := r.store.NewTransaction(ctx)
	if err != nil {
		return nil, err
	}
	defer r.store.Abort(ctx, txn)
	solutions, err := topdown.NewQuery(body).WithCompiler(r.compiler).WithStore(r.store).WithTransaction(txn).WithInput(r.input).
		WithBuiltins(metered()).WithStrictBuiltinErrors(true).WithCancel(budget(r.pay)).
		WithTime(time.Unix(0, 0)).WithMetrics(metrics.NoOp()).Run(ctx)
	if !r.pay(stepsPerExpression) {
		return nil, expr.ErrWork
	}
	if e, ok := errors.AsType[*topdown.Error](err); ok {
		err = errorAt(e.Location, "%s", e.Message)
	}
	return solutions, err
}

// convert gives OPA a document. A key that the policy spells in another case is
// an error, as it is in CEL, because many servers would take one for the other.
func (r *run) convert(v any) (*ast.Term, error) {
	if !r.pay(4) {
		return nil, expr.ErrWork
	}
	switch v := v.(type) {
	case *certify.Term:
		return r.symbol(v.Via("rego")), nil
	case bool:
		return ast.BooleanTerm(v), nil
	case json.Number:
		return ast.NumberTerm(v), nil
	case string:
		r.pay(len(v) / 16) // it gets hashed
		return ast.StringTerm(v), nil
	case []any:
		items := make([]*ast.Term, len(v))
		for i, item := range v {
			var err error
			if items[i], err = r.convert(item); err != nil {
				return nil, err
			}
		}
		return ast.ArrayTerm(items...), nil
	case map[string]any:
		object := ast.NewObject()
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if named := r.spellings[strictjson.Fold(key)]; named != nil && !slices.Contains(named, key) {
				return nil, fmt.Errorf("the key %.80q differs from %.80q only in case", key, named[0])
			}
			member, err := r.convert(v[key])
			if err != nil {
				return nil, err
			}
			object.Insert(ast.StringTerm(key), member)
		}
		return ast.NewTerm(object), nil
	}
	return ast.NullTerm(), nil
}
