package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/proviso-gate/proviso/internal/core/certify"
)

// Condition is a claim about expressions, such as that one is true.
//
// An expression that fails is neither true nor false, so the two are lowered
// apart. That gives exactly CEL's && and ||, which absorb an error where the
// other side decides.
type Condition struct {
	part[*certify.Formula]             // run is nil for a junction
	every                  bool        // whether a junction needs all its parts, or one
	parts                  []Condition // of a junction
}

// All returns the claim that each condition holds.
func All(conditions ...Condition) Condition { return junction(true, conditions...) }

// Any returns the claim that one of the conditions holds.
func Any(conditions ...Condition) Condition { return junction(false, conditions...) }

func junction(every bool, conditions ...Condition) Condition {
	if len(conditions) == 1 {
		return conditions[0]
	}
	j := Condition{every: every}
	for _, c := range conditions {
		if j.reads = j.with(c.reads); c.run == nil && c.every == every {
			j.parts = append(j.parts, c.parts...)
		} else {
			j.parts = append(j.parts, c)
		}
	}
	return j
}

// Is returns the claim that x evaluates to want.
func (x *Expr) Is(l *Layout, want bool) Condition {
	return lowering{Layout: l, tree: x.tree}.is(x.tree.Expr(), want)
}

// Lower returns a function that gives the condition as a formula over the
// drifting numbers, on the branch that a scope's labels name.
func (l *Layout) Lower(c Condition) func(*Scope) *certify.Formula {
	return keep(l, l.collapse(c), reads{call: true})
}

func (l *Layout) collapse(c Condition) part[*certify.Formula] {
	if c.run != nil {
		return c.part
	}
	// The fixed parts go together, so that a branch finds them in one look-up.
	var fixed, parts []Condition
	for _, p := range c.parts {
		if p.fixed() && !c.fixed() {
			fixed = append(fixed, p)
		} else {
			parts = append(parts, p)
		}
	}
	if len(fixed) > 0 {
		parts = slices.Insert(parts, 0, junction(c.every, fixed...))
	}
	runs := make([]func(*Scope) *certify.Formula, len(parts))
	for i, p := range parts {
		parent := c.reads
		// Branches that differ only in other labels then share this part, and it is checked once.
		parent.call = parent.call || len(p.labels) < len(c.labels)
		runs[i] = keep(l, l.collapse(p), parent)
	}
	join, start, end := connective(c.every)
	return part[*certify.Formula]{c.reads, func(s *Scope) *certify.Formula {
		f := start
		for _, run := range runs {
			if f = join(f, run(s)); f == end {
				break
			}
		}
		return f
	}}
}

// connective returns how to join formulas, what to start from, and where to stop.
func connective(every bool) (join func(a, b *certify.Formula) *certify.Formula, start, end *certify.Formula) {
	if every {
		return certify.And, certify.True, certify.False
	}
	return certify.Or, certify.False, certify.True
}

func truth(b bool) *certify.Formula {
	if b {
		return certify.True
	}
	return certify.False
}

func leaf(r reads, run func(*Scope) *certify.Formula) Condition {
	return Condition{part: part[*certify.Formula]{r, run}}
}

// lowering is the work on one expression.
type lowering struct {
	*Layout
	tree   *ast.AST
	locals []string
}

// maxEffort bounds the nodes lowered for one tool. The test of a ?: is lowered
// twice, so nesting there doubles the count each time.
const maxEffort = 200_000

// whole reports whether a part is best left to cel-go in one piece: it does not
// drift, and no split would let more of it be kept.
func (r reads) whole() bool { return !r.drift && (!r.call || len(r.labels) == 0) }

func (l lowering) is(e ast.Expr, want bool) Condition {
	r := l.reads(e, l.locals)
	if l.effort++; !r.whole() && l.effort < maxEffort {
		switch name, args := e.AsCall().FunctionName(), e.AsCall().Args(); name {
		case operators.LogicalNot:
			return l.is(args[0], !want)
		case operators.LogicalAnd, operators.LogicalOr:
			return junction(want == (name == operators.LogicalAnd), l.is(args[0], want), l.is(args[1], want))
		case operators.Conditional:
			return Any(All(l.is(args[0], true), l.is(args[1], want)), All(l.is(args[0], false), l.is(args[2], want)))
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, operators.Equals, operators.NotEquals:
			return l.comparison(r, name, args, want)
		case operators.In:
			if list := args[1].AsList().Elements(); r.drift && len(list) > 0 && len(args[1].AsList().OptionalIndices()) == 0 {
				return l.among(r, args[0], list, want)
			}
		}
		if name := e.AsComprehension().LoopStep().AsCall().FunctionName(); r.drift && (name == operators.LogicalAnd || name == operators.LogicalOr) {
			return l.quantifier(r, e.AsComprehension(), want == (name == operators.LogicalAnd), want)
		}
	}
	if r.drift {
		return leaf(r, func(*Scope) *certify.Formula { return certify.Unknown })
	}
	eval := l.evaluator(e)
	return leaf(r, func(s *Scope) *certify.Formula { return truth(eval(s) == types.Bool(want)) })
}

// evaluator hands a part without drift to cel-go.
func (l lowering) evaluator(e ast.Expr) func(*Scope) Value {
	program, err := shared().plan(l.tree, e)
	if err != nil {
		return func(*Scope) Value { return types.WrapErr(err) }
	}
	return func(s *Scope) Value { return s.run(program) }
}

// quantifier lowers all and exists, the only loops whose step is && or ||.
func (l lowering) quantifier(r reads, loop ast.ComprehensionExpr, every, want bool) Condition {
	over := l.reads(loop.IterRange(), l.locals)
	if over.drift {
		return leaf(r, func(*Scope) *certify.Formula { return certify.Unknown })
	}
	items := keep(l.Layout, part[Value]{over, l.evaluator(loop.IterRange())}, r)
	l.locals = append(slices.Clip(l.locals), loop.IterVar())
	body := l.Lower(l.is(loop.LoopStep().AsCall().Args()[1], want))
	join, start, end := connective(every)
	return leaf(r, func(s *Scope) *certify.Formula {
		iterable, ok := items(s).(traits.Iterable)
		if !ok {
			return certify.False
		}
		outer := s.frame.Scope()
		defer s.frame.SetScope(outer)
		variable, f := &local{name: loop.IterVar(), outer: outer}, start
		s.frame.SetScope(variable)
		for it := iterable.Iterator(); f != end && it.HasNext() == types.True; {
			if !s.charge(stepsPerLowering) {
				return certify.Unknown
			}
			variable.value = it.Next()
			f = join(f, body(s))
		}
		return f
	})
}

const stepsPerLowering = 20

// local is the variable of a loop that is being unrolled.
type local struct {
	name  string
	value Value
	outer interpreter.Activation
}

func (v *local) Parent() interpreter.Activation { return v.outer }

func (v *local) ResolveName(name string) (any, bool) {
	if name == v.name {
		return v.value, true
	}
	return v.outer.ResolveName(name)
}
