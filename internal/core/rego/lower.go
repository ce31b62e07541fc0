package rego

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
)

type truth = certify.Truth

var (
	always  = certify.Known(true)
	never   = certify.Known(false)
	unknown = truth{Yes: certify.Unknown, No: certify.Unknown}
)

// lowering follows a program on an input with drifting numbers. It works as OPA
// does, by passing each solution on, but with a test that says where in the
// region it is one. It never stops early, so it meets each error that OPA could.
type lowering struct {
	run
	vars  map[ast.Var]*ast.Term // of the rule that is being followed
	fails truth                 // where OPA may give an error, or was not followed
	rules map[*ast.Rule]outcome // by the first rule of each document
	// vague is set when a comprehension walks a set whose order or size is not known.
	vague bool
}

// choice is a value, and where it applies.
type choice struct {
	where truth
	value *ast.Term
}

// Lower is described by [expr.Function].
func (p *Program) Lower(input any, pay expr.Pay, then func(any) *certify.Formula) (f *certify.Formula) {
	defer func() {
		if recover() != nil { // as in Eval
			f = certify.Unknown
		}
	}()
	l := &lowering{run: run{Program: p, pay: pay, symbols: map[ast.Var]any{}}, fails: never, rules: map[*ast.Rule]outcome{}}
	var err error
	if l.input, err = l.convert(input); err != nil {
		return certify.False
	}
	holds := never
	l.document([]*ast.Rule{p.query()}, always, func(where truth, v *ast.Term) {
		if b, isBag := l.meaning(v).(*bag); isBag && b.set && p.sets {
			holds = holds.Or(where.And(anywhere(b.members)))
		} else if yes, err := p.holds(v); err != nil {
			l.fail(where)
		} else if yes {
			holds = holds.Or(where)
		}
	})
	return certify.And(l.fails.No, certify.Or(certify.And(holds.Yes, then(true)), certify.And(holds.No, then(false))))
}

func (l *lowering) fail(where truth) { l.fails = l.fails.Or(where) }

// giveUp leaves a part of the region without a proof.
func (l *lowering) giveUp(where truth) { l.fail(where.And(unknown)) }

// plain reports whether OPA can be left to evaluate something: no drifting
// number can reach it.
func (l *lowering) plain(node ast.Node) bool {
	u, known := l.uses[node]
	return known && !slices.ContainsFunc(u.vars, func(v ast.Var) bool { return l.vars[v] != nil && !l.vars[v].IsGround() }) &&
		!slices.ContainsFunc(u.paths, func(path ast.Ref) bool {
			part := l.input
			for i := 0; part != nil && i < len(path); i++ {
				part = part.Get(path[i])
			}
			return part != nil && !part.IsGround()
		})
}

// delegate passes on each solution that OPA finds for plain expressions.
func (l *lowering) delegate(exprs ast.Body, vars []ast.Var, where truth, next func(truth)) {
	var body ast.Body
	var free []ast.Var
	for _, v := range vars {
		if value := l.vars[v]; value != nil {
			body = append(body, ast.Equality.Expr(ast.NewTerm(v), value))
		} else {
			free = append(free, v)
		}
	}
	solutions, err := l.ask(append(body, exprs...))
	if err != nil {
		l.fail(where)
		return
	}
	for _, solution := range solutions {
		for _, v := range free {
			l.vars[v] = solution[v]
		}
		next(where)
	}
	for _, v := range free {
		delete(l.vars, v)
	}
}

func (l *lowering) body(body ast.Body, where truth, next func(truth)) {
	switch {
	case where.Never():
		return
	case !l.pay(stepsPerExpression):
		l.giveUp(where)
		return
	case len(body) == 0:
		next(where)
		return
	}
	var vars []ast.Var
	n := 0
	for ; n < len(body) && l.plain(body[n]); n++ {
		vars = append(vars, l.uses[body[n]].vars...)
	}
	rest := func(where truth) { l.body(body[max(n, 1):], where, next) }
	switch e := body[0]; {
	case n > 0:
		slices.Sort(vars)
		l.delegate(body[:n], slices.Compact(vars), where, rest)
	case e.Negated:
		rest(where.And(l.exists(where, func(found func(truth)) { l.expression(e, always, found) }).Not()))
	default:
		l.expression(e, where, rest)
	}
}

// apart runs a search from the start, and returns where it fails.
func (l *lowering) apart(search func()) truth {
	outer := l.fails
	l.fails = never
	search()
	outer, l.fails = l.fails, outer
	return outer
}

// exists returns where a search finds anything. Its errors count only where it is made.
func (l *lowering) exists(where truth, search func(found func(truth))) truth {
	some := never
	l.fail(where.And(l.apart(func() { search(func(at truth) { some = some.Or(at) }) })))
	return some
}

func (l *lowering) solvable(body ast.Body, where truth) truth {
	return l.exists(where, func(found func(truth)) { l.body(body, always, found) })
}

// expression follows one, without its negation.
func (l *lowering) expression(e *ast.Expr, where truth, next func(truth)) {
	unlessFalse := func(where truth, v *ast.Term) {
		if v.Value != ast.Boolean(false) {
			next(where)
		}
	}
	switch terms := e.Terms.(type) {
	case *ast.Term:
		l.value(terms, where, unlessFalse)
	case *ast.Not:
		next(where.And(l.solvable(terms.Body, where).Not()))
	case *ast.Every:
		l.value(terms.Domain, where, func(where truth, domain *ast.Term) { l.every(terms, domain, where, next) })
	case []*ast.Term:
		if e.IsEquality() {
			l.unify(terms[1], terms[2], where, next)
			return
		}
		args, give := terms[1:], unlessFalse
		if len(args) > l.arity(e) {
			output := args[len(args)-1]
			if args = args[:len(args)-1]; builtin(e) == "" && !l.fresh(output) {
				l.giveUp(where) // OPA would match it before it chose among else branches
				return
			}
			give = func(where truth, v *ast.Term) { l.match(output, v, where, next) }
		}
		l.values(args, nil, where, func(where truth, args []*ast.Term) { l.call(e, args, where, give) })
	default:
		l.giveUp(where)
	}
}

func (p *Program) arity(e *ast.Expr) int {
	if name := builtin(e); name != "" {
		return ast.BuiltinMap[name].Decl.Arity()
	}
	return p.compiler.GetArity(e.Operator())
}

func (l *lowering) every(e *ast.Every, domain *ast.Term, where truth, next func(truth)) {
	switch domain.Value.(type) {
	case *ast.Array, ast.Object, ast.Set:
	default:
		if _, isBag := l.meaning(domain).(*bag); !isBag {
			return
		}
	}
	broken := l.exists(where, func(found func(truth)) {
		l.members(domain, always, func(at truth, key, member *ast.Term) {
			l.matchAll([]*ast.Term{e.Key, e.Value}, []*ast.Term{key, member}, at, func(at truth) {
				found(at.And(l.solvable(e.Body, at).Not()))
			})
		})
	})
	next(where.And(broken.Not()))
}
