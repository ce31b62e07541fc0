package certify

import (
	"math"
	"math/big"
)

// Term is a number that depends on the axes of a [Region]. It never changes
// once built.
//
// It keeps the tree that it was built from, for exact arithmetic, beside its
// affine form in floats.
type Term struct {
	op          operation
	left, right *Term
	number      Number // the constant, factor or divisor
	rising      Rising
	arithmetic  string // that it is converted to

	constant coefficient
	weights  []weight // in order of axis
	steps    int      // the roundings on the way to any coefficient
	wild     bool     // floats could overflow or underflow, so no bound holds
	curved   bool     // it is not affine, so of that form only the weights' axes count
	nodes    int      // in the tree
	bits     int      // of its long fractions
	cases    float64  // that its maxima unfold into
}

type operation uint8

const (
	constant operation = iota
	variable
	plus
	minus
	times
	over
	converted
	greatest
	multiplied
	divided
	mapped
)

// coefficient is a float with the size that it would have if nothing in it had
// cancelled. Rounding errors are in proportion to that size.
type coefficient struct{ value, size float64 }

type weight struct {
	axis int
	coefficient
}

// Within these sizes no product or square that a check forms leaves the range
// in which doubles round in proportion.
const (
	minWeight = 1e-60
	maxWeight = 1e60
	maxSize   = 1e100
	underflow = 1e-150 // bounds what is lost below that range
)

// maxNodes bounds a tree, which parts that are used twice can make huge.
const maxNodes = 100_000

// maxBits bounds the long fractions in a term. An evaluator keeps every digit of
// a result, and fails where that grows too long.
const maxBits = 2000

// Constant returns the term that is n everywhere.
func Constant(n Number) *Term {
	return &Term{number: n, constant: coefficient{n.float, math.Abs(n.float)}, steps: 1, nodes: 1, cases: 1, bits: n.bits(), wild: math.IsInf(n.float, 0)}
}

// Variable returns the term that is the position on an axis.
func Variable(axis int) *Term {
	return &Term{op: variable, weights: []weight{{axis, coefficient{1, 1}}}, steps: 1, nodes: 1, cases: 1}
}

// Plus returns t + u.
func (t *Term) Plus(u *Term) *Term { return t.add(plus, 1, u) }

// Minus returns t - u.
func (t *Term) Minus(u *Term) *Term { return t.add(minus, -1, u) }

// Times returns t * n.
func (t *Term) Times(n Number) *Term { return t.scale(times, n, n.float) }

// Over returns t / n, where n is not zero.
func (t *Term) Over(n Number) *Term { return t.scale(over, n, 1/n.float) }

// Doubles is the arithmetic that rounds an integer or a decimal to a double.
const Doubles = "double"

// Via returns t as it is once converted to the numbers of another arithmetic.
// Two terms round alike only if they went the same way.
func (t *Term) Via(arithmetic string) *Term {
	s := *t
	s.op, s.left, s.right, s.number, s.rising, s.arithmetic = converted, t, nil, Number{}, 0, arithmetic
	s.steps, s.nodes = t.steps+1, t.nodes+1
	return &s
}

func (t *Term) add(op operation, sign float64, u *Term) *Term {
	s := &Term{op: op, left: t, right: u, steps: max(t.steps, u.steps) + 1, weights: t.weights}
	s.constant = coefficient{t.constant.value + sign*u.constant.value, t.constant.size + u.constant.size}
	s.curved, s.nodes, s.cases = t.curved || u.curved, min(t.nodes+u.nodes+1, maxNodes), t.cases*u.cases
	s.bits = min(t.bits+u.bits, maxBits)
	s.wild = t.wild || u.wild || math.IsInf(s.constant.size, 0) || s.nodes == maxNodes || s.bits == maxBits
	if len(u.weights) == 0 {
		return s
	}
	s.weights = make([]weight, 0, len(t.weights)+len(u.weights))
	rest := t.weights
	for _, w := range u.weights {
		w.value *= sign
		for ; len(rest) > 0 && rest[0].axis < w.axis; rest = rest[1:] {
			s.weights = append(s.weights, rest[0])
		}
		if len(rest) > 0 && rest[0].axis == w.axis {
			w.value, w.size, rest = w.value+rest[0].value, w.size+rest[0].size, rest[1:]
		}
		s.weights = append(s.weights, w)
	}
	s.weights = append(s.weights, rest...)
	return s
}

func (t *Term) scale(op operation, n Number, factor float64) *Term {
	size := math.Abs(factor)
	s := &Term{op: op, left: t, number: n, steps: t.steps + 3, weights: make([]weight, len(t.weights))}
	s.constant = coefficient{t.constant.value * factor, t.constant.size * size}
	s.curved, s.nodes, s.cases, s.bits = t.curved, t.nodes+1, t.cases, min(t.bits+n.bits(), maxBits)
	s.wild = t.wild || s.bits == maxBits || max(t.constant.size, s.constant.size) > maxSize || n.size() != 0 && !tame(size)
	for i, w := range t.weights {
		s.weights[i] = weight{w.axis, coefficient{w.value * factor, w.size * size}}
		s.wild = s.wild || s.weights[i].size != 0 && !tame(s.weights[i].size)
	}
	return s
}

func tame(size float64) bool { return minWeight <= size && size <= maxWeight }

// expand adds factor times the term to an exact affine form.
func (t *Term) expand(read reading, factor, offset *big.Rat, weights map[int]*big.Rat) {
	switch t.op {
	case constant:
		offset.Add(offset, product(factor, read(t.number)))
	case variable:
		w := weights[t.weights[0].axis]
		w.Add(w, factor)
	case plus:
		t.left.expand(read, factor, offset, weights)
		t.right.expand(read, factor, offset, weights)
	case minus:
		t.left.expand(read, factor, offset, weights)
		t.right.expand(read, new(big.Rat).Neg(factor), offset, weights)
	case times:
		t.left.expand(read, product(factor, read(t.number)), offset, weights)
	case over:
		t.left.expand(read, quotient(factor, read(t.number)), offset, weights)
	default: // converted, as no curved term comes here
		t.left.expand(read, factor, offset, weights)
	}
}
