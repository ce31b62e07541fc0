package expr

import (
	"cmp"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/proviso-gate/proviso/internal/core/certify"
)

// piece is what an expression comes to in one part of the region: a value, a
// term, or with neither, something that cannot be lowered. Where none of its
// pieces applies, the expression fails.
type piece struct {
	where   *certify.Formula
	value   Value
	term    *certify.Term
	decimal bool // the term is computed in decimals
}

// maxPieces bounds the cases of one number.
const maxPieces = 64

var opaque = []piece{{where: certify.True}}

func (p piece) opaque() bool { return p.value == nil && p.term == nil }

func (p piece) exact() bool { return p.decimal || isDecimal(p.value) }

// number returns a piece's value as it counts when it meets another piece.
func (p piece) number(other piece) (certify.Number, bool) {
	n, ok := Number(p.value)
	if ok && other.decimal {
		n = certify.Exact(n.Written())
	}
	return n, ok
}

// asTerm returns nil for a value that is not a number.
func (p piece) asTerm(other piece) *certify.Term {
	if n, ok := p.number(other); ok {
		return certify.Constant(n)
	}
	return p.term
}

func (l lowering) pieces(e ast.Expr) part[[]piece] {
	r := l.reads(e, l.locals)
	constant := func(pieces []piece) part[[]piece] { return part[[]piece]{r, func(*Scope) []piece { return pieces }} }
	if slot := l.slots[e.AsIdent()]; r.drift && slot != nil {
		return constant([]piece{{where: certify.True, term: certify.Variable(slot.Axis), decimal: slot.Decimal}})
	}
	if l.effort++; !r.whole() && l.effort < maxEffort {
		switch name, args := e.AsCall().FunctionName(), e.AsCall().Args(); name {
		case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
			return l.arithmetic(r, name, l.pieces(args[0]), l.pieces(args[1]))
		case operators.Conditional:
			return l.choice(r, args)
		case operators.Negate, overloads.TypeConvertDouble, overloads.TypeConvertDyn, "decimal",
			"math.abs", "math.sqrt", "math.floor", "math.ceil", "math.round", "math.trunc":
			return l.unary(r, name, args[0])
		case "math.@min", "math.@max":
			if pieces, ok := l.extreme(r, name, args); ok {
				return pieces
			}
		}
	}
	if r.drift {
		return constant(opaque)
	}
	eval := l.evaluator(e)
	return part[[]piece]{r, func(s *Scope) []piece { return appendValue(nil, certify.True, eval(s)) }}
}

func appendValue(pieces []piece, where *certify.Formula, v Value) []piece {
	if Err(v) != nil {
		return pieces
	}
	return append(pieces, piece{where: where, value: v})
}

func (l lowering) operand(e ast.Expr, parent reads) func(*Scope) []piece {
	return keep(l.Layout, l.pieces(e), parent)
}

// unary lowers a function of one number.
func (l lowering) unary(r reads, name string, arg ast.Expr) part[[]piece] {
	operand, apply := l.operand(arg, r), replacements[name]
	if apply == nil {
		apply = func(args ...Value) Value { return callStock(shared().stock[name], args) }
	}
	return part[[]piece]{r, func(s *Scope) (pieces []piece) {
		for _, p := range operand(s) {
			switch {
			case p.value != nil:
				pieces = appendValue(pieces, p.where, apply(p.value))
				continue
			case p.term == nil || name == overloads.TypeConvertDyn:
			case name == operators.Negate:
				p.term = p.term.Negated()
			case name == "math.abs":
				p.term = p.term.Abs()
			case name == "decimal":
				p.term, p.decimal = p.term.Via(name), true
			case name == overloads.TypeConvertDouble:
				p.term, p.decimal = p.term.Via(certify.Doubles), false
			default:
				p.term, p.decimal = p.term.Through(risings[name]), p.decimal && name != "math.sqrt"
			}
			pieces = append(pieces, p)
		}
		return pieces
	}}
}

// choice lowers ?: between numbers.
func (l lowering) choice(r reads, args []ast.Expr) part[[]piece] {
	tests := [2]func(*Scope) *certify.Formula{
		keep(l.Layout, l.collapse(l.is(args[0], true)), r),
		keep(l.Layout, l.collapse(l.is(args[0], false)), r),
	}
	arms := [2]func(*Scope) []piece{l.operand(args[1], r), l.operand(args[2], r)}
	return part[[]piece]{r, func(s *Scope) (pieces []piece) {
		for i, test := range tests {
			if where := test(s); where != certify.False {
				for _, p := range arms[i](s) {
					p.where = certify.And(where, p.where)
					pieces = append(pieces, p)
				}
			}
		}
		if len(pieces) > maxPieces {
			return opaque
		}
		return pieces
	}}
}

// extreme lowers math.least and math.greatest, of numbers that are written out.
func (l lowering) extreme(r reads, name string, args []ast.Expr) (_ part[[]piece], ok bool) {
	if len(args) == 1 && len(args[0].AsList().OptionalIndices()) == 0 {
		args = args[0].AsList().Elements()
	}
	if len(args) < 2 {
		return part[[]piece]{}, false
	}
	best := l.pieces(args[0])
	for _, arg := range args[1:] {
		best = l.arithmetic(r, name, best, l.pieces(arg))
	}
	return best, true
}

func (l lowering) arithmetic(r reads, name string, first, second part[[]piece]) part[[]piece] {
	left, right, apply := keep(l.Layout, first, r), keep(l.Layout, second, r), binaries[name]
	if apply == nil {
		apply = func(a, b Value) Value { return replacements[name](List([]Value{a, b})) }
	}
	return part[[]piece]{r, func(s *Scope) (pieces []piece) {
		as, bs := left(s), right(s)
		if len(as)*len(bs) > maxPieces {
			return opaque
		}
		for _, a := range as {
			for _, b := range bs {
				where := certify.And(a.where, b.where)
				if a.value != nil && b.value != nil {
					pieces = appendValue(pieces, where, s.apply(name, apply, a.value, b.value))
				} else if term, ok := combine(name, a, b); ok {
					pieces = append(pieces, piece{where: where, term: term, decimal: a.exact() || b.exact()})
				}
			}
		}
		return pieces
	}}
}

// combine does arithmetic on two pieces of which at least one drifts. The term
// is nil where the result cannot be lowered, and ok is false where it is an error.
func combine(name string, a, b piece) (term *certify.Term, ok bool) {
	if a.opaque() || b.opaque() {
		return nil, true
	}
	x, y := a.asTerm(b), b.asTerm(a)
	if x == nil || y == nil {
		return nil, false
	}
	switch name {
	case operators.Add:
		return x.Plus(y), true
	case operators.Subtract:
		return x.Minus(y), true
	case operators.Multiply:
		return x.Product(y), true
	case operators.Divide:
		n, constant := b.number(a)
		return x.Quotient(y), !constant || n.Rat().Sign() != 0
	case "math.@min":
		term = x.Min(y)
	default:
		term = x.Max(y)
	}
	if a.exact() != b.exact() { // the arithmetic that follows depends on which wins
		term = term.Via("either")
	}
	return term, true
}

// opposites are the comparisons that hold of two numbers where another does not.
var opposites = map[string]string{
	operators.Less: operators.GreaterEquals, operators.GreaterEquals: operators.Less,
	operators.Greater: operators.LessEquals, operators.LessEquals: operators.Greater,
	operators.Equals: operators.NotEquals, operators.NotEquals: operators.Equals,
}

// equatable is the comparison that holds wherever == is no error.
const equatable = "equatable"

func (l lowering) isTest(e ast.Expr) bool { return l.tree.GetType(e.ID()).IsExactType(BoolType) }

func (l lowering) comparison(r reads, name string, args []ast.Expr, want bool) Condition {
	if !want {
		name = opposites[name]
	}
	if same := name == operators.Equals; r.drift && (same || name == operators.NotEquals) && l.isTest(args[0]) && l.isTest(args[1]) {
		return Any(All(l.is(args[0], true), l.is(args[1], same)), All(l.is(args[0], false), l.is(args[1], !same)))
	}
	left, right, apply := l.operand(args[0], r), l.operand(args[1], r), binaries[name]
	if name == equatable {
		apply = func(a, b Value) Value { return types.Bool(Err(equal(a, b)) == nil) }
	}
	return leaf(r, func(s *Scope) *certify.Formula {
		f, bs := certify.False, right(s)
		for _, a := range left(s) {
			for _, b := range bs {
				holds := certify.Unknown
				if a.value != nil && b.value != nil {
					holds = truth(s.apply(name, apply, a.value, b.value) == types.True)
				} else if !a.opaque() && !b.opaque() {
					holds = relate(name, apply, a, b)
				}
				if holds.Atoms() > 2 && !s.charge(stepsPerLowering*holds.Atoms()) {
					return certify.Unknown
				}
				f = certify.Or(f, certify.And(certify.And(a.where, b.where), holds))
			}
		}
		return f
	})
}

// among lowers in, over a list that is written out.
func (l lowering) among(r reads, item ast.Expr, list []ast.Expr, want bool) Condition {
	var tests, defined []Condition
	for _, e := range list {
		tests = append(tests, l.comparison(r, operators.Equals, []ast.Expr{item, e}, want))
		// A list fails as a whole, and a search of it at an item that cannot be compared.
		if l.isTest(item) && l.isTest(e) {
			defined = append(defined, l.comparison(r, operators.Equals, []ast.Expr{e, e}, true))
		} else {
			defined = append(defined, l.comparison(r, equatable, []ast.Expr{item, e}, true))
		}
	}
	return All(append(defined, junction(!want, tests...))...)
}

// relate compares two pieces of which at least one drifts.
func relate(name string, apply func(a, b Value) Value, p, q piece) *certify.Formula {
	a, b := p.asTerm(q), q.asTerm(p)
	if a == nil || b == nil { // beside what is not a number, all numbers fare alike
		return certify.And(truth(apply(cmp.Or(p.value, Int(0)), cmp.Or(q.value, Int(0))) == types.True), cmp.Or(a, b).Defined())
	}
	switch name {
	case equatable:
		return certify.And(a.Defined(), b.Defined())
	case operators.Less:
		return certify.Below(a, b)
	case operators.LessEquals:
		return certify.AtMost(a, b)
	case operators.Greater:
		return certify.Below(b, a)
	case operators.GreaterEquals:
		return certify.AtMost(b, a)
	case operators.Equals:
		return certify.And(certify.AtMost(a, b), certify.AtMost(b, a))
	}
	return certify.Or(certify.Below(a, b), certify.Below(b, a))
}
