// Package certify proves that a formula holds for every record within a doubt,
// or points at records where it may not.
//
// It knows formulas and balls, and no policy language: each language lowers to
// a [Formula], one for every branch of the labels. Proofs are in real
// arithmetic. Floats settle what is clear, and rationals the close calls.
package certify

// Formula is a condition on the drifting numbers. It never changes once built.
//
// There is no negation. A language whose expressions can fail has to say what
// "is true" and "is false" each mean anyway, so it negates as it lowers.
type Formula struct {
	op          connective
	left, right *Formula
	term        *Term
	atoms       int
}

type connective uint8

const (
	unknown connective = iota
	never
	always
	atMost // term <= 0
	below  // term < 0
	and
	or
)

// The formulas without parts.
var (
	True  = &Formula{op: always}
	False = &Formula{op: never}
	// Unknown stands for a condition that could not be lowered.
	Unknown = &Formula{op: unknown, atoms: 1}
)

// AtMost returns the formula a <= b.
func AtMost(a, b *Term) *Formula { return atom(atMost, a.Minus(b)) }

// Below returns the formula a < b.
func Below(a, b *Term) *Formula { return atom(below, a.Minus(b)) }

func atom(op connective, t *Term) *Formula {
	if t.wild {
		return Unknown
	}
	return &Formula{op: op, term: t, atoms: 1}
}

// And returns the formula that holds where both do.
func And(a, b *Formula) *Formula { return join(and, a, b, True, False) }

// Or returns the formula that holds where either does.
func Or(a, b *Formula) *Formula { return join(or, a, b, False, True) }

func join(op connective, a, b, neutral, decisive *Formula) *Formula {
	switch {
	case a == neutral || b == decisive || a == b:
		return b
	case b == neutral || a == decisive:
		return a
	case a.atoms+b.atoms > MaxAtoms:
		return Unknown
	}
	return &Formula{op: op, left: a, right: b, atoms: a.atoms + b.atoms}
}

// MaxAtoms is the most comparisons in one formula. A larger one is [Unknown].
const MaxAtoms = 100_000

// Atoms returns the number of comparisons in the formula.
func (f *Formula) Atoms() int { return f.atoms }
