package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
)

// Decide judges a call on the facts that were selected or given for it. Where a
// fact has several fresh observations, the verdict is the worst over all.
func (p *Policy) Decide(c *Call, f Facts) action.Decision {
	if f.plan == nil || f.plan.policy != p || f.plan.tool != c.Tool {
		f = p.Needs(c).Select(nil, c.Now)
	}
	s, err := f.situation()
	if err != nil {
		return refusal(err.Error())
	}
	t := trials.Get().(*trial)
	defer t.release()
	t.start(c, f, s)
	d := t.decide()
	if d.Verdict == action.Review {
		d.Reviewers = t.reviewers()
	}
	return d
}

func (t *trial) judgeAll() action.Decision {
	worst := t.judge()
	for t.next() {
		worst = worse(worst, t.judge())
	}
	return worst
}

func refusal(reason string) action.Decision {
	return action.Decision{Verdict: action.Deny, Category: action.Unsafe, Reason: reason}
}

// situation sums the facts up, or says why no rule can let the call through.
func (f Facts) situation() (s situation, err error) {
	if f.plan.err != nil {
		return s, f.plan.err
	}
	var doubted needSet
	branches := 1.0
	for i := range f.known {
		switch k := &f.known[i]; {
		case k.key.err != nil && f.plan.needs[i].spent:
			return s, fmt.Errorf("the call would spend %s, but its key cannot be computed: %w", f.plan.needs[i].name, k.key.err)
		case k.lack != nil:
			s.lacking |= 1 << i
		default:
			branches *= k.branches * float64(len(k.records))
			if k.doubt != nil {
				doubted |= 1 << i
			}
			if k.doubt.drifts() {
				s.drifting |= 1 << i
			}
		}
	}
	if branches > MaxBranches {
		return s, tooManyBranches(f.plan.tool, branches)
	}
	// Beside a fact that drifts, one that does not is a constant, and may be a
	// factor. Where none drifts, the radius still says how far they could.
	s.doubted, s.drifting = doubted != 0, cmp.Or(s.drifting, doubted)
	return s, nil
}

var categories = []action.Category{action.Unsafe, action.Fault, action.Drift, action.Joint, action.Unproven, action.Robust}

// worse returns the worse decision, with the lesser radius. Of two denials, one
// that no look-up could lift is the worse.
func worse(a, b action.Decision) action.Decision {
	radius := a.Radius
	if radius == nil || b.Radius != nil && *b.Radius < *radius {
		radius = b.Radius
	}
	if cmp.Or(
		cmp.Compare(b.Verdict, a.Verdict),
		cmp.Compare(slices.Index(categories, b.Category), slices.Index(categories, a.Category)),
		cmp.Compare(len(b.Advice), len(a.Advice)),
	) < 0 {
		a = b
	}
	a.Radius = radius
	return a
}

// trial is the working space of one decision.
type trial struct {
	Facts
	situation
	layout *layout
	chosen []int // which record of each need is being judged
	scope  expr.Scope
	region certify.Region
	learning
	smoothing
	sampler sampler
}

var trials = sync.Pool{New: func() any { return new(trial) }}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (t *trial) start(c *Call, f Facts, s situation) {
	t.Facts, t.situation, t.layout = f, s, f.plan.layout(s)
	t.scope.Reset(c)
	t.scope.Owner, t.learning = t, learning{gates: t.gates}
	t.scope.Values = resize(t.scope.Values, t.layout.values)
	t.scope.Labels = resize(t.scope.Labels, len(t.layout.labels))
	t.chosen = resize(t.chosen, len(f.known))
	t.region.Balls = resize(t.region.Balls, len(f.known))
	clear(t.chosen)
	clear(t.region.Balls)
	t.region.Labels = append(t.region.Labels[:0], t.layout.labels...)
	t.region.Axes = append(t.region.Axes[:0], t.layout.axes...)
}

// release lets go of the call, whose arguments may be large.
func (t *trial) release() {
	t.Facts, t.smoothing = Facts{}, smoothing{}
	t.scope.Reset(&Call{})
	trials.Put(t)
}

// next moves on to another combination of records, if there is one.
func (t *trial) next() bool {
	for i := range t.chosen {
		if t.chosen[i]++; t.chosen[i] < len(t.known[i].records) {
			return true
		}
		t.chosen[i] = 0
	}
	return false
}

func (t *trial) record(need int) record { return t.known[need].records[t.chosen[need]] }

// load puts the chosen records into the scope and the region.
func (t *trial) load() {
	t.scope.Use(t.layout.Layout)
	t.opened, t.refuted = 0, false
	for i, slots := range t.layout.slots {
		if len(slots) == 0 {
			continue
		}
		if k := &t.known[i]; k.doubt != nil {
			t.region.Balls[i] = k.doubt.at(k.ages[t.chosen[i]])
		}
		record := t.record(i)
		for j, slot := range slots {
			c := &record[j]
			if slot.Label >= 0 {
				t.scope.Labels[slot.Label], t.region.Labels[slot.Label].At = c.label, c.label
				continue
			}
			if t.scope.Values[slot.Value] = c.value; slot.Axis >= 0 {
				t.region.Axes[slot.Axis].At = c.number
			}
		}
	}
}

// judge decides on the chosen records.
func (t *trial) judge() action.Decision {
	t.load()
	if t.doubted {
		t.region.Reset()
		return t.certify()
	}
	o := t.outcome()
	if o.verdict != action.Allow {
		return t.unsafe(o)
	}
	return action.Decision{Verdict: action.Allow, Category: action.Robust, Rule: o.rule.name, Reason: "passes, and rests on nothing that is in doubt"}
}

// outcome is what the rules say of one record.
type outcome struct {
	verdict action.Verdict
	rule    *rule // that settled it, or failed; nil if none did
	err     error
	// open is the verdict that the rules with all their facts give. It is better
	// than verdict where a deny or review rule lacks one.
	open action.Verdict
}

// outcome evaluates the rules at the scope's record.
func (t *trial) outcome() outcome {
	o, blocked := t.evaluate()
	if t.scope.Exhausted() { // which rules were cut short depends on their order
		return outcome{err: expr.ErrWork}
	}
	if o.open = o.verdict; blocked {
		o.verdict = action.Deny
	}
	return o
}

func (t *trial) evaluate() (o outcome, blocked bool) {
	for _, r := range t.plan.rules {
		if r.verdict == action.Allow && o.verdict == action.Review {
			break
		}
		if r.needs&t.lacking != 0 {
			blocked = blocked || r.verdict != action.Allow
			continue
		}
		switch holds, err := r.test.Holds(&t.scope); {
		case err != nil && r.verdict != action.Allow:
			return outcome{rule: r.rule, err: err}, blocked
		case holds && r.verdict != action.Review:
			return outcome{verdict: r.verdict, rule: r.rule}, blocked
		case holds && o.rule == nil:
			o = outcome{verdict: action.Review, rule: r.rule}
		case err != nil && o.rule == nil:
			o = outcome{rule: r.rule, err: err}
		}
	}
	return o, blocked
}

// radius rounds to 12 digits, which hides the noise in 0.52 - 0.46.
func radius(r float64) *float64 {
	if math.IsInf(r, 1) {
		return nil
	}
	if r > 0 {
		_, exponent := math.Frexp(r)
		places := 11 - int(math.Floor(float64(exponent-1)*math.Ln2/math.Ln10)) // or one too many
		if r*math.Pow10(places) >= 1e12 {
			places--
		}
		if 0 <= places && places <= 22 { // where the power of ten is exact
			r = math.Round(r*math.Pow10(places)) / math.Pow10(places)
		}
	}
	return &r
}
