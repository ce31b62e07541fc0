package certify

import (
	"math"
	"math/big"
	"strconv"
)

// Number is a real number: a double, or a rational with its nearest double.
type Number struct {
	float float64
	exact *big.Rat // nil where float is the number itself
}

// Float returns the number that f is, in binary.
func Float(f float64) Number { return Number{float: f} }

// Exact returns the number r, which must not change afterwards.
func Exact(r *big.Rat) Number {
	f, _ := r.Float64()
	return Number{f, r}
}

// Float returns the nearest double, and whether the number was given as one.
func (n Number) Float() (f float64, binary bool) { return n.float, n.exact == nil }

// Rat returns the number itself. The caller must not change it.
func (n Number) Rat() *big.Rat {
	if n.exact != nil {
		return n.exact
	}
	return new(big.Rat).SetFloat64(n.float)
}

// Written returns the number as people read it: a double stands for the
// shortest decimal that names it. The caller must not change it.
func (n Number) Written() *big.Rat {
	if n.exact != nil {
		return n.exact
	}
	return rounded(n.float, 0)
}

// size returns the number without its sign, and no less than [MinDrift] unless it is zero.
func (n Number) size() float64 {
	if n.float == 0 && (n.exact == nil || n.exact.Sign() == 0) {
		return 0
	}
	return max(math.Abs(n.float), MinDrift)
}

// bits returns the length of a fraction, or 0 for one of an everyday length.
func (n Number) bits() int {
	if n.exact == nil {
		return 0
	}
	if bits := n.exact.Num().BitLen() + n.exact.Denom().BitLen(); bits > 128 {
		return bits
	}
	return 0
}

// rounded returns f to so many significant digits, or to as few as name it.
func rounded(f float64, digits int) *big.Rat {
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', digits-1, 64))
	return r
}

func sum(a, b *big.Rat) *big.Rat        { return new(big.Rat).Add(a, b) }
func difference(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
func product(a, b *big.Rat) *big.Rat    { return new(big.Rat).Mul(a, b) }
func quotient(a, b *big.Rat) *big.Rat   { return new(big.Rat).Quo(a, b) }
func square(a *big.Rat) *big.Rat        { return product(a, a) }
