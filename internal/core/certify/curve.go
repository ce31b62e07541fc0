package certify

import (
	"math"
	"math/big"
	"slices"
)

// Product returns t * u.
func (t *Term) Product(u *Term) *Term {
	switch {
	case u.op == constant:
		return t.Times(u.number)
	case t.op == constant:
		return u.Times(t.number)
	}
	return bend(multiplied, t, u)
}

// Quotient returns t / u. No comparison with it holds where u is zero.
func (t *Term) Quotient(u *Term) *Term {
	if u.op == constant && u.number.size() != 0 {
		return t.Over(u.number)
	}
	return bend(divided, t, u)
}

// Max returns the greater of t and u.
func (t *Term) Max(u *Term) *Term {
	s := bend(greatest, t, u)
	s.cases = t.cases + u.cases
	return s
}

// Min returns the lesser of t and u.
func (t *Term) Min(u *Term) *Term { return t.Negated().Max(u.Negated()).Negated() }

// Abs returns the size of t.
func (t *Term) Abs() *Term { return t.Max(t.Negated()) }

// Negated returns -t.
func (t *Term) Negated() *Term {
	if t.op == times && t.number == Float(-1) {
		return t.left
	}
	return t.Times(Float(-1))
}

// Rising is a function that never falls.
type Rising uint8

// The rising functions. All but Sqrt give whole numbers.
const (
	Sqrt Rising = iota
	Floor
	Ceil
	Round // halves away from zero
	Trunc
)

var risings = [...]func(float64) float64{math.Sqrt, math.Floor, math.Ceil, math.Round, math.Trunc}

// Through returns f(t). No comparison with it holds where f has no value.
func (t *Term) Through(f Rising) *Term {
	s := bend(mapped, t, Constant(Float(0)))
	s.rising = f
	return s
}

// bend returns a term that is not affine. Its weights only list its axes.
func bend(op operation, t, u *Term) *Term {
	s := t.add(op, 1, u)
	s.curved, s.cases = true, 1
	return s
}

// maxCaseNodes bounds the terms that one comparison is taken apart into.
const maxCaseNodes = 100_000

// unfold takes a term with several cases apart at one maximum, and says whether
// the term rises with it. Rounding keeps order, so an evaluator too gets one of
// the two results: the greater if the term rises, and else the lesser.
func (t *Term) unfold() (a, b, at *Term, rises bool) {
	switch {
	case t.op == greatest:
		return t.left, t.right, t, true
	case t.left.cases == 1:
		a, b, at, rises = t.right.unfold()
		return t.with(t.left, a), t.with(t.left, b), at, rises == (t.op == plus)
	}
	a, b, at, rises = t.left.unfold()
	if t.op == times || t.op == over {
		rises = rises == (t.number.float >= 0)
	}
	return t.with(a, t.right), t.with(b, t.right), at, rises
}

// with returns an affine operation on other operands.
func (t *Term) with(left, right *Term) *Term {
	switch t.op {
	case plus:
		return left.Plus(right)
	case minus:
		return left.Minus(right)
	case times:
		return left.Times(t.number)
	case over:
		return left.Over(t.number)
	default:
		return left.Via(t.arithmetic)
	}
}

// Defined returns a formula that holds only where an evaluator can compute t.
func (t *Term) Defined() *Formula {
	for t.op == converted || t.op == times && t.number == Float(-1) {
		t = t.left
	}
	if t.op == constant || t.op == variable {
		return True
	}
	if t.op == greatest {
		return And(t.left.Defined(), t.right.Defined())
	}
	return Below(t.Times(Float(0)), Constant(Float(1)))
}

// poles returns a formula that fails where an affine divisor in t is zero. An
// enclosure fails there too, but does not say just where.
func (t *Term) poles() *Formula {
	if t == nil || !t.curved {
		return True
	}
	f := And(t.left.poles(), t.right.poles())
	if zero := Constant(Float(0)); t.op == divided && !t.right.curved {
		f = And(f, Or(Below(t.right, zero), Below(zero, t.right)))
	}
	return f
}

// same reports whether an evaluator takes the same steps for both terms, and so
// rounds them alike.
func (t *Term) same(u *Term) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	return t.op == u.op && t.nodes == u.nodes && t.rising == u.rising && t.arithmetic == u.arithmetic && t.number.same(u.number) &&
		(t.op != variable || t.weights[0].axis == u.weights[0].axis) && t.left.same(u.left) && t.right.same(u.right)
}

func (n Number) same(m Number) bool {
	if n.exact == nil || m.exact == nil || n.float != m.float {
		return n == m
	}
	return n.exact.Cmp(m.exact) == 0
}

// whole reports whether a term is always an integer, even when rounded.
func (r *Region) whole(t *Term) bool {
	switch t.op {
	case constant:
		return t.number.whole()
	case variable:
		return r.Axes[t.weights[0].axis].Kind == Whole
	case times:
		return t.number.whole() && r.whole(t.left)
	case converted:
		return r.whole(t.left)
	case mapped:
		return t.rising != Sqrt
	case plus, minus, multiplied, greatest:
		return r.whole(t.left) && r.whole(t.right)
	default:
		return false
	}
}

// bare reports whether a term is a constant or a variable, but for its sign and
// for conversions that cannot round it.
func (r *Region) bare(t *Term) bool {
	switch {
	case t.op == converted && t.arithmetic == Doubles:
		return r.bare(t.left) && !slices.ContainsFunc(t.weights, func(w weight) bool { return r.Axes[w.axis].Kind != Binary })
	case t.op == converted || t.op == times && t.number == Float(-1):
		return r.bare(t.left)
	}
	return t.op == constant || t.op == variable
}

// decimal reports whether a term only adds and multiplies decimals, which never rounds.
func (r *Region) decimal(t *Term) bool {
	switch t.op {
	case constant:
		return true
	case variable:
		return r.Axes[t.weights[0].axis].Kind == Decimal
	case times:
		return len(t.weights) > 0 && r.decimal(t.left)
	case plus, minus:
		return len(t.weights) > 0 && r.decimal(t.left) && r.decimal(t.right)
	default:
		return false
	}
}

func (n Number) whole() bool {
	if n.exact != nil {
		return n.exact.IsInt()
	}
	return n.float == math.Trunc(n.float)
}

// signless reports whether a term is never below zero, even when rounded.
func (r *Region) signless(t *Term) bool {
	switch t.op {
	case constant:
		return t.number.Rat().Sign() >= 0
	case variable:
		least := r.Axes[t.weights[0].axis].Min
		return least.float > 0 || least.size() == 0
	case times, over:
		return t.number.float > 0 && r.signless(t.left)
	case converted, mapped:
		return t.op == mapped && t.rising == Sqrt || r.signless(t.left)
	case greatest:
		return t.left.Negated().same(t.right) || r.signless(t.left) || r.signless(t.right)
	case plus, multiplied, divided:
		return t.op != plus && t.left.same(t.right) || r.signless(t.left) && r.signless(t.right)
	default:
		return false
	}
}

// Of returns f(x) exactly, for a function that gives whole numbers.
func (f Rising) Of(x *big.Rat) *big.Rat {
	switch {
	case f == Ceil || f != Floor && x.Sign() < 0:
		if f == Ceil {
			f = Floor
		}
		mirrored := f.Of(new(big.Rat).Neg(x))
		return mirrored.Neg(mirrored)
	case f == Round:
		x = sum(x, big.NewRat(1, 2))
	}
	return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom()))
}
