package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/monitor"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// plan is the part of a policy that concerns one tool.
type plan struct {
	policy   *Policy
	tool     tool.Name
	rules    []applied // deny, then review, then allow
	needs    []needed  // in the order first needed
	allows   int       // how many rules are allow rules
	subtle   bool      // some written rule is more than plain bounds in CEL
	models   int       // how many of those are learned
	branches float64   // at most, under the declared doubt
	err      error     // why every call is denied

	smoothed, outside bool // some rule is; some scorer is
	monitors          map[string]monitor.Terms

	layouts cache[situation, *layout]
}

// needSet has a bit for each of a plan's needs.
type needSet uint64

func (s needSet) has(i int) bool { return s&(1<<i) != 0 }

type applied struct {
	*rule
	needs needSet
}

type needed struct {
	*need
	spent    bool
	read     []bool  // by field; one that no rule reads cannot change a verdict
	branches float64 // at most, under the declared doubt
}

// What is kept for tools, and for each tool.
const (
	maxPlans   = 4096
	maxLayouts = 16
)

func (p *Policy) plan(t tool.Name) *plan {
	return p.plans.get(t, maxPlans, func() *plan { return p.newPlan(t) })
}

func matches(globs []toolGlob, t tool.Name) bool {
	return slices.ContainsFunc(globs, func(g toolGlob) bool { return g.Match(t) })
}

func (p *Policy) newPlan(t tool.Name) *plan {
	rules := slices.DeleteFunc(slices.Concat(p.named[t], p.wild), func(r *rule) bool { return !matches(r.tools, t) })
	slices.SortFunc(rules, func(a, b *rule) int { return a.order - b.order })
	pl := &plan{policy: p, tool: t, branches: 1}
	for _, r := range slices.Compact(rules) {
		pl.add(r)
	}
	slices.SortStableFunc(pl.rules, func(a, b applied) int { return cmp.Compare(a.rank(), b.rank()) })

	for i := range pl.needs {
		n := &pl.needs[i]
		n.spent, n.branches = matches(n.fact.spentBy, t), 1
		if n.fact.doubt != nil {
			n.branches = n.mostBranches(n.fact.doubt.Faults)
		}
		pl.branches *= n.branches
	}
	for _, d := range p.facts {
		if matches(d.spentBy, t) && !slices.ContainsFunc(pl.needs, func(n needed) bool { return n.fact == d }) {
			pl.err = fmt.Errorf("%s spends %s, but nothing says which key; add %[2]s to the needs of a rule for %[1]s", t, d.name)
		}
	}
	if pl.branches > MaxBranches {
		pl.err = tooManyBranches(t, pl.branches)
	}
	if len(pl.needs) > MaxNeeds {
		pl.needs, pl.err = nil, fmt.Errorf("the rules for %s need more than the limit of %d facts", t, MaxNeeds)
	}
	return pl
}

// rank puts a model before the written allow rules, so that a decision that
// needed it names it.
func (r *rule) rank() int {
	if r.learned() {
		return 2*int(r.verdict) - 1
	}
	return 2 * int(r.verdict)
}

func tooManyBranches(t tool.Name, branches float64) error {
	return fmt.Errorf("a call of %s has up to %.6g branches, past the limit of %d; declare fewer faults or swaps", t, branches, MaxBranches)
}

func (pl *plan) add(r *rule) {
	a := applied{rule: r}
	if x, isCEL := r.test.(*expr.Expr); r.learned() {
		pl.models++
	} else if !isCEL || !x.Plain() {
		pl.subtle = true
	}
	pl.addSmoothing(r)
	for _, n := range r.needs {
		i := slices.IndexFunc(pl.needs, func(other needed) bool { return other.name == n.name })
		if i < 0 {
			i, pl.needs = len(pl.needs), append(pl.needs, needed{need: n, read: make([]bool, len(n.fact.fields))})
		}
		a.needs |= 1 << i
		for j, f := range n.fact.fields {
			pl.needs[i].read[j] = pl.needs[i].read[j] || r.test.Reads(n.name+"."+f.Name)
		}
	}
	if pl.rules = append(pl.rules, a); r.verdict == action.Allow {
		pl.allows++
	}
}

func (n *needed) mostBranches(faults int) float64 {
	var labels []*certify.Swaps
	for i, f := range n.fact.fields {
		if n.read[i] && f.swaps != nil {
			labels = append(labels, f.swaps)
		}
	}
	return certify.MostBranches(labels, faults)
}

// situation is what decides the shape of a tool's formula.
type situation struct {
	lacking  needSet
	doubted  bool    // some fact has a doubt
	drifting needSet // the facts whose numbers are variables
}

// layout is a plan made ready for one situation.
type layout struct {
	*expr.Layout
	slots  [][]*expr.Slot // by need and field; nil for a need that is lacking
	values int
	labels []certify.Label
	axes   []certify.Axis
	onAxis []place
	// allowed lowers the combined outcome: some allow rule holds, and every
	// other rule is false. It is nil where nothing is in doubt.
	allowed func(*expr.Scope) *certify.Formula
	idle    map[int]func(*expr.Scope) *certify.Formula // see [plan.lowerIdle]
}

type place struct {
	slot  *expr.Slot
	field *field
}

func (pl *plan) layout(s situation) *layout {
	return pl.layouts.get(s, maxLayouts, func() *layout {
		l, facts := &layout{slots: make([][]*expr.Slot, len(pl.needs))}, map[string][]*expr.Slot{}
		for i, n := range pl.needs {
			if s.lacking.has(i) {
				continue
			}
			l.slots[i] = make([]*expr.Slot, len(n.fact.fields))
			for j, f := range n.fact.fields {
				l.slots[i][j] = l.place(i, f, n.read[j], s.drifting.has(i))
			}
			facts[n.name] = l.slots[i]
		}
		if l.Layout = expr.NewLayout(facts); s.doubted {
			l.allowed, l.idle = pl.lower(l.Layout, s.lacking), pl.lowerIdle(l.Layout, s.lacking)
		}
		return l
	})
}

func (l *layout) place(ball int, f *field, read, drifting bool) *expr.Slot {
	slot := &expr.Slot{Field: f.Field, Label: -1, Value: -1, Axis: -1, Decimal: f.kind == "decimal"}
	if read && f.Values != nil {
		slot.Label, l.labels = len(l.labels), append(l.labels, certify.Label{Ball: ball, Swaps: f.swaps})
		return slot
	}
	slot.Value = l.values
	l.values++
	if read && drifting && f.drifts() {
		slot.Axis, l.axes, l.onAxis = len(l.axes), append(l.axes, f.axis), append(l.onAxis, place{slot, f})
		l.axes[slot.Axis].Ball = ball
	}
	return slot
}

func (pl *plan) lower(l *expr.Layout, lacking needSet) func(*expr.Scope) *certify.Formula {
	var allows, others []expr.Condition
	for _, r := range pl.rules {
		switch {
		case r.needs&lacking != 0 && r.verdict == action.Allow:
		case r.needs&lacking != 0:
			others = append(others, expr.Any()) // never
		case r.verdict == action.Allow:
			allows = append(allows, r.test.Is(l, true))
		default:
			others = append(others, r.test.Is(l, false))
		}
	}
	return l.Lower(expr.All(append(others, expr.Any(allows...))...))
}
