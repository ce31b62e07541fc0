package table

import (
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/certify"
)

// apply does arithmetic, or calls a function.
func (e *evaluation) apply(op string, args []any) (any, error) {
	text, isText := args[0].(string)
	other, _ := args[len(args)-1].(string)
	items, isList := args[0].([]any)
	switch _, both := args[len(args)-1].(string); {
	case op == "len" && isList:
		return big.NewRat(int64(len(items)), 1), nil
	case op == "contains" && isList:
		return test(e.contains(items, args[1]))
	case onText[op] != nil && isText && both:
		return onText[op](text, other), nil
	case (op == "min" || op == "max") && len(items) > 0:
		best, err := e.calculate(op, plain(items[0]), plain(items[0]))
		for i := 1; i < len(items) && err == nil; i++ {
			best, err = e.calculate(op, best, plain(items[i]))
		}
		return best, err
	case onNumbers[op].exact != nil && op != "min" && op != "max":
		return e.calculate(op, args[0], args[len(args)-1])
	}
	return nil, mistyped("of the type that "+op+" takes", args...)
}

var onText = map[string]func(a, b string) any{
	"+":          func(a, b string) any { return a + b },
	"len":        func(a, _ string) any { return big.NewRat(int64(len(a)), 1) },
	"lower":      func(a, _ string) any { return strings.ToLower(a) },
	"upper":      func(a, _ string) any { return strings.ToUpper(a) },
	"contains":   func(a, b string) any { return strings.Contains(a, b) },
	"startsWith": func(a, b string) any { return strings.HasPrefix(a, b) },
	"endsWith":   func(a, b string) any { return strings.HasSuffix(a, b) },
}

type operator struct {
	exact    func(z, a, b *big.Rat) *big.Rat
	drifting func(a, b *certify.Term) *certify.Term
}

// One with a single operand gets it twice.
var onNumbers = map[string]operator{
	"+":     {(*big.Rat).Add, (*certify.Term).Plus},
	"-":     {(*big.Rat).Sub, (*certify.Term).Minus},
	"*":     {(*big.Rat).Mul, (*certify.Term).Product},
	"/":     {(*big.Rat).Quo, (*certify.Term).Quotient},
	"min":   {func(_, a, b *big.Rat) *big.Rat { return slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) }, (*certify.Term).Min},
	"max":   {func(_, a, b *big.Rat) *big.Rat { return slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) }, (*certify.Term).Max},
	"abs":   {func(z, a, _ *big.Rat) *big.Rat { return z.Abs(a) }, func(a, _ *certify.Term) *certify.Term { return a.Abs() }},
	"floor": rising(certify.Floor),
	"ceil":  rising(certify.Ceil),
}

func rising(f certify.Rising) operator {
	return operator{func(_, a, _ *big.Rat) *big.Rat { return f.Of(a) }, func(a, _ *certify.Term) *certify.Term { return a.Through(f) }}
}

func (e *evaluation) calculate(op string, a, b any) (any, error) {
	s, okA := term(a)
	t, okB := term(b)
	if !okA || !okB {
		return nil, mistyped("a number", a, b)
	}
	if op == "/" {
		nonzero, _ := compare("!=", b, new(big.Rat))
		if nonzero.Never() {
			return nil, errors.New("division by zero")
		}
		e.defined = certify.And(e.defined, nonzero.Yes)
	}
	x, exactA := a.(*big.Rat)
	y, exactB := b.(*big.Rat)
	if !exactA || !exactB {
		return onNumbers[op].drifting(s, t), nil
	}
	z := onNumbers[op].exact(new(big.Rat), x, y)
	if bits := z.Num().BitLen() + z.Denom().BitLen(); bits > maxBits || !e.pay(20+bits/8) {
		return nil, errors.New("a number has grown too long")
	}
	return z, nil
}
