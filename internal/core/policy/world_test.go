package policy_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// world is a generated policy with an observed record. It judges a record with
// stock cel-go, and measures distances by itself, so it shares no code with
// what it checks.
type world struct {
	facts    []*worldFact
	tables   map[string]any
	rules    []worldRule
	arg      float64
	observed point
	slopes   []map[string]float64 // of each comparison, by field
	// convex is set if the rules reduce to a conjunction on every branch.
	convex bool
	// offset moves every bound off the round numbers. Without it there are ties,
	// and one that fails only in the last place may have no witness.
	offset float64
}

type worldFact struct {
	name    string
	faults  int
	drift   float64
	labels  []worldLabel
	numbers []worldNumber
}

type worldLabel struct {
	name  string // dotted
	size  int
	pairs [][2]int
	all   bool
}

type worldNumber struct {
	name     string // dotted
	scale    float64
	min, max float64
	whole    bool
}

type worldRule struct {
	verdict, test string
	program       cel.Program
}

// point is a record, by dotted name. A label is "v0", "v1" and so on.
type point map[string]any

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }
func upTo(t *rapid.T, least, most int) int    { return rapid.IntRange(least, most).Draw(t, "count") }

// grid draws a round number, so that ties are common.
func grid(t *rapid.T, least, most int) float64 { return float64(upTo(t, least, most)) / 20 }

func double(f float64) string { return "(" + strconv.FormatFloat(f, 'e', -1, 64) + ")" }

func drawWorld(t *rapid.T) *world {
	w := &world{tables: map[string]any{}, slopes: []map[string]float64{nil}, observed: point{}, arg: grid(t, 0, 10), convex: oneOf(t, true, false)}
	w.offset = oneOf(t, 0, math.Pi/1000)
	for _, name := range []string{"a", "b"}[:upTo(t, 1, 2)] {
		w.facts = append(w.facts, w.drawFact(t, name))
	}
	w.rules = []worldRule{{verdict: "allow", test: w.drawTest(t, 2, true)}}
	for range upTo(t, 0, 2) {
		verdict := oneOf(t, "deny", "review", "allow")
		if verdict != "allow" || !w.convex {
			w.rules = append(w.rules, worldRule{verdict: verdict, test: w.drawTest(t, 1, verdict == "allow")})
		}
	}
	for i, r := range w.rules {
		parsed, issues := stock.Parse(r.test)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		w.rules[i].program, _ = stock.Program(parsed)
	}
	return w
}

var stock, _ = cel.NewEnv()

func (w *world) drawFact(t *rapid.T, name string) *worldFact {
	f := &worldFact{name: name, faults: oneOf(t, 1, 2, 0), drift: oneOf(t, 0.1, 0.25, 0.05, 0.5, 0)}
	for i := range upTo(t, 1, 2) {
		l := worldLabel{name: fmt.Sprintf("%s.l%d", name, i), size: upTo(t, 2, 4), all: oneOf(t, false, true)}
		for range upTo(t, 0, 3) {
			l.pairs = append(l.pairs, [2]int{upTo(t, 0, l.size-1), upTo(t, 0, l.size-1)})
		}
		w.observed[l.name], f.labels = fmt.Sprint("v", upTo(t, 0, l.size-1)), append(f.labels, l)
	}
	for i := range upTo(t, 1, 3) {
		n := worldNumber{name: fmt.Sprintf("%s.x%d", name, i), scale: oneOf(t, 1, 2, 0.5, 0), min: math.Inf(-1), max: math.Inf(1)}
		x := grid(t, 0, 20)
		switch {
		case !w.convex && upTo(t, 0, 4) == 4:
			n.whole, n.scale, x = true, 10, math.Round(5*x)
		case oneOf(t, true, false):
			n.min, n.max = 0, 1
		case upTo(t, 0, 1) == 0:
			x += rapid.Float64Range(0.001, 0.05).Draw(t, "offset")
		}
		w.observed[n.name], f.numbers = x, append(f.numbers, n)
	}
	return f
}

// drawTest draws a condition that tends to be want near the observed record.
// In a convex world, the place where it is want is convex.
func (w *world) drawTest(t *rapid.T, depth int, want bool) string {
	part := func(want bool) string { return w.drawTest(t, depth-1, want) }
	shape := 0
	if depth > 0 {
		shape = upTo(t, 0, map[bool]int{true: 5, false: 10}[w.convex])
	}
	both, either := map[bool]string{true: "&&", false: "||"}[want], map[bool]string{true: "||", false: "&&"}[want]
	label := oneOf(t, oneOf(t, w.facts...).labels...)
	switch shape {
	case 1, 2:
		return fmt.Sprintf("(%s %s %s)", part(want), both, part(want))
	case 3:
		return "!" + part(!want)
	case 4:
		return fmt.Sprintf(`(%s == "v1" ? %s : %s)`, label.name, part(want), part(want))
	case 5:
		return fmt.Sprintf("[0.0, 0.05].%s(k, %s)", map[bool]string{true: "all", false: "exists"}[want], w.drawComparison(t, want, " + k"))
	case 6, 7:
		return fmt.Sprintf("(%s %s %s)", part(want), either, part(oneOf(t, true, false)))
	case 8:
		return fmt.Sprintf("(%s ? %s : %s)", part(oneOf(t, true, false)), part(want), part(want))
	case 9:
		n := oneOf(t, oneOf(t, w.facts...).numbers...)
		return fmt.Sprintf("(%s %s %s)", n.name, map[bool]string{true: "!=", false: "=="}[want], double(w.observed[n.name].(float64)+grid(t, -5, 20)))
	case 10:
		n := oneOf(t, oneOf(t, w.facts...).numbers...)
		return w.drawComparison(t, want, oneOf(t, fmt.Sprintf(" + (%s ? 0.1 : args.n)", part(true)), fmt.Sprintf(" + 0.1 * %s * %[1]s", n.name)))
	}
	return w.drawComparison(t, want, oneOf(t, "", " + args.n"))
}

func (w *world) drawComparison(t *rapid.T, want bool, extra string) string {
	var terms []string
	value, slope := 0.0, map[string]float64{}
	for range upTo(t, 1, 3) {
		n, weight := oneOf(t, oneOf(t, w.facts...).numbers...), oneOf(t, 1, -1, 0.5, 2, -0.3, 0)
		term := double(weight) + " * " + n.name
		if weight != 0 && oneOf(t, false, true) {
			term = fmt.Sprintf("-%s / %s", n.name, double(-1/weight))
		}
		terms, value = append(terms, term), value+weight*w.observed[n.name].(float64)
		slope[n.name] += weight
	}
	w.slopes = append(w.slopes, slope)
	bound := func() float64 {
		return w.offset + (math.Round(20*value)+float64(oneOf(t, 30, 12, 8, 6, 5, 4, 3, 2, 1, 0)))/20
	}
	right := double(bound())
	if oneOf(t, true, false) {
		label, name, table := oneOf(t, oneOf(t, w.facts...).labels...), fmt.Sprint("t", len(w.tables)), map[string]any{}
		for i := range label.size {
			if i == 0 || upTo(t, 0, 30) != 17 { // now and then a look-up fails
				table[fmt.Sprint("v", i)] = bound()
			}
		}
		w.tables[name], right = table, fmt.Sprintf("tables.%s[%s]", name, label.name)
	}
	ops := map[bool][]string{true: {"<=", "<"}, false: {">", ">="}}[want]
	return fmt.Sprintf("(%s%s %s %s)", strings.Join(terms, " + "), extra, oneOf(t, ops...), right)
}

func (w *world) source(rules []worldRule) string {
	var out strings.Builder
	var names []string
	out.WriteString("version: 1\nfacts:\n")
	for _, f := range w.facts {
		names = append(names, f.name)
		fmt.Fprintf(&out, "  %s:\n    doubt: {faults: %d, drift: %v}\n    fields:\n", f.name, f.faults, f.drift)
		for _, l := range f.labels {
			var pairs []string
			for _, p := range l.pairs {
				pairs = append(pairs, fmt.Sprintf("[v%d, v%d]", p[0], p[1]))
			}
			swaps := map[bool]string{true: "all", false: "[" + strings.Join(pairs, ", ") + "]"}[l.all]
			fmt.Fprintf(&out, "      %s: {values: [%s], swaps: %s}\n", l.name[2:], "v0, v1, v2, v3"[:4*l.size-2], swaps)
		}
		for _, n := range f.numbers {
			fmt.Fprintf(&out, "      %s: {scale: %v%s%s}\n", n.name[2:], n.scale,
				map[bool]string{true: ", type: integer"}[n.whole], map[bool]string{true: ", range: [0, 1]"}[n.min == 0])
		}
	}
	fmt.Fprintf(&out, "tables: %s\nrules:\n", marshal(w.tables))
	for _, r := range rules {
		fmt.Fprintf(&out, "  - {tools: [s/t], needs: [%s], %s: '%s'}\n", strings.Join(names, ", "), r.verdict, r.test)
	}
	return out.String()
}

func (p point) nested() map[string]any {
	facts := map[string]any{}
	for name, v := range p {
		if facts[name[:1]] == nil {
			facts[name[:1]] = map[string]any{}
		}
		facts[name[:1]].(map[string]any)[name[2:]] = v
	}
	return facts
}

func (w *world) verdict(p point) action.Verdict {
	vars := p.nested()
	vars["tables"], vars["args"] = w.tables, map[string]any{"n": w.arg}
	fired := map[string]bool{}
	for _, r := range w.rules {
		v, _, err := r.program.Eval(vars)
		fired[r.verdict] = fired[r.verdict] || v == types.True
		fired["deny"] = fired["deny"] || err != nil && r.verdict != "allow"
	}
	switch {
	case fired["deny"]:
	case fired["review"]:
		return action.Review
	case fired["allow"]:
		return action.Allow
	}
	return action.Deny
}

// distance counts the swaps between two values, or gives 100.
func (l worldLabel) distance(from, to any) int {
	reached := []any{from}
	for steps := range l.size {
		if slices.Contains(reached, to) {
			return steps
		}
		if l.all {
			return 1
		}
		before := slices.Clone(reached)
		for _, p := range l.pairs {
			if a, b := fmt.Sprint("v", p[0]), fmt.Sprint("v", p[1]); slices.Contains(before, any(a)) || slices.Contains(before, any(b)) {
				reached = append(reached, a, b)
			}
		}
	}
	return 100
}

// within reports whether a point is within the doubt, give or take the last places.
func (w *world) within(p point) bool {
	for _, f := range w.facts {
		faults, drift := 0, 0.0
		for _, l := range f.labels {
			faults += l.distance(w.observed[l.name], p[l.name])
		}
		for _, n := range f.numbers {
			x := p[n.name].(float64)
			if x < n.min || x > n.max || n.whole && x != math.Trunc(x) {
				return false
			}
			if by := x - w.observed[n.name].(float64); by != 0 {
				drift = math.Hypot(drift, by/n.scale)
			}
		}
		if faults > f.faults || drift > f.drift*(1+1e-10) {
			return false
		}
	}
	return true
}
