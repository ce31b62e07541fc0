package policy_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// TestMain asks for more cases than rapid would. Its flags still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func marshal(v any) []byte {
	text, _ := json.Marshal(v)
	return text
}

// decide asks the policy, with every drift multiplied by growth.
func (w *world) decide(t *rapid.T, p *policy.Policy, growth float64) action.Decision {
	given, _ := strictjson.ParseObject(marshal(w.observed.nested()))
	args, _ := strictjson.ParseObject(marshal(map[string]any{"n": w.arg}))
	whatIfs := map[string]policy.WhatIf{}
	for _, f := range w.facts {
		whatIfs[f.name] = policy.WhatIf{Drift: new(f.drift * growth)}
	}
	facts, err := p.Given("s/t", given, whatIfs)
	if err != nil {
		t.Fatal(err)
	}
	return p.Decide(&policy.Call{Tool: "s/t", Args: args}, facts)
}

func (w *world) parse(t *rapid.T, rules []worldRule) *policy.Policy {
	p, err := policy.Parse("generated.yaml", []byte(w.source(rules)), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// branches returns the observed numbers under every labelling within the faults.
func (w *world) branches() []point {
	points := []point{w.observed}
	for _, f := range w.facts {
		for _, l := range f.labels {
			var next []point
			for _, p := range points {
				for v := range l.size {
					q := maps.Clone(p)
					if q[l.name] = fmt.Sprint("v", v); w.within(q) {
						next = append(next, q)
					}
				}
			}
			points = next
		}
	}
	return points
}

// sample moves a point within the drift: most often to the edge, and up the
// slope of one of the comparisons.
func (w *world) sample(random *rand.Rand, from point) point {
	p, slope := maps.Clone(from), w.slopes[random.IntN(len(w.slopes))]
	noise, depth := []float64{0, 0.1, 10}[random.IntN(3)], min(1-1e-9, 3*random.Float64())
	for _, f := range w.facts {
		direction, norm := make([]float64, len(f.numbers)), 1e-300
		for i, n := range f.numbers {
			direction[i] = slope[n.name]*n.scale + noise*random.NormFloat64()
			norm = math.Hypot(norm, direction[i])
		}
		for i, n := range f.numbers {
			by := depth * f.drift * n.scale * direction[i] / norm
			if n.whole {
				by = math.Trunc(by * (1 + 2e-9))
			}
			p[n.name] = min(max(p[n.name].(float64)+by, n.min), n.max)
		}
	}
	return p
}

func TestCertificatesAgreeWithCEL(t *testing.T) {
	seen := map[action.Category]int{}
	testenv.Property(t, func(t *rapid.T) {
		w := drawWorld(t)
		p := w.parse(t, w.rules)
		d := w.decide(t, p, 1)
		seen[d.Category]++
		t.Logf("%s\nargs.n %v, observed %v\n%s", w.source(w.rules), w.arg, w.observed, marshal(d))

		if want := w.verdict(w.observed); (want != action.Allow) != (d.Category == action.Unsafe) || want != action.Allow && d.Verdict != want {
			t.Fatalf("as observed, cel-go gives %s", want)
		}
		shuffled := w.decide(t, w.parse(t, rapid.Permutation(w.rules).Draw(t, "order")), 1)
		if shuffled.Verdict != d.Verdict || w.convex && shuffled.Category != d.Category {
			t.Fatalf("with the rules in another order: %s", marshal(shuffled))
		}
		if d.Category == action.Unsafe {
			return
		}
		branches := w.branches()
		if broken := slices.ContainsFunc(branches, func(p point) bool { return w.verdict(p) != action.Allow }); broken != (d.Category == action.Fault) {
			t.Fatalf("a wrong label alone changes it: %v", broken)
		}
		w.checkSamples(t, d, branches)
		w.checkWitness(t, d)
		w.checkRadius(t, p, d)
	})
	t.Log(seen)
	if len(seen) < 5 && !t.Failed() {
		t.Errorf("some category never came up: %v", seen)
	}
}

func (w *world) checkSamples(t *rapid.T, d action.Decision, branches []point) {
	switch {
	case d.Category == action.Joint && w.offset != 0: // so drift alone is harmless
		branches = []point{w.observed}
	case d.Verdict != action.Allow:
		return
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		if p := w.sample(random, branches[random.IntN(len(branches))]); w.within(p) && w.verdict(p) != action.Allow {
			t.Fatalf("cel-go refuses %v", p)
		}
	}
}

func (w *world) checkWitness(t *rapid.T, d action.Decision) {
	if (d.Witness == nil) != (d.Category == action.Robust || d.Category == action.Unproven) {
		t.Fatal("a witness goes with fault, drift and joint")
	}
	if d.Witness == nil {
		return
	}
	var facts map[string]map[string]any
	if err := json.Unmarshal(d.Witness, &facts); err != nil {
		t.Fatal(err)
	}
	p, relabelled, moved := point{}, false, false
	for name, was := range w.observed {
		p[name] = facts[name[:1]][name[2:]]
		relabelled = relabelled || name[2] == 'l' && p[name] != was
		moved = moved || name[2] == 'x' && p[name] != was
	}
	if !w.within(p) || w.verdict(p) == action.Allow {
		t.Fatalf("the witness is within the doubt: %v, and gets %s", w.within(p), w.verdict(p))
	}
	if relabelled == (d.Category == action.Drift) || moved == (d.Category == action.Fault) {
		t.Fatal("the witness does not fit the category")
	}
}

func (w *world) checkRadius(t *rapid.T, p *policy.Policy, d action.Decision) {
	curved := slices.ContainsFunc(w.rules, func(r worldRule) bool { return strings.Contains(r.test, "+ 0.1 * ") })
	exact := !curved && w.offset != 0
	if exact && d.Category == action.Unproven {
		t.Fatal("a policy with no curve and no tie is unproven")
	}
	// The radius is in the units of the first fact that drifts.
	first := slices.IndexFunc(w.facts, func(f *worldFact) bool { return f.drift > 0 })
	if first < 0 || d.Category == action.Fault {
		return
	}
	growth := 1000.0
	if d.Radius != nil {
		growth = *d.Radius / w.facts[first].drift
	}
	if growth < 1e-6 {
		return
	}
	if below := w.decide(t, p, growth*(1-1e-6)); below.Verdict != action.Allow && exact {
		t.Fatalf("just below the radius: %s", marshal(below))
	}
	if above := w.decide(t, p, growth*(1+1e-6)); above.Verdict == action.Allow && d.Radius != nil && exact {
		t.Fatalf("just above the radius: %s", marshal(above))
	}
}
