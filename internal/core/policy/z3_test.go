package policy_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// spelling is one generated number or test, in CEL, SMT-LIB and Rego, and as a table's cell.
type spelling struct{ cel, smt, rego, cell string }

// fill puts parts into a spelling of formats.
func (s spelling) fill(parts ...spelling) spelling {
	var cel, smt, rego, cell []any
	for _, p := range parts {
		cel, smt, rego, cell = append(cel, p.cel), append(smt, p.smt), append(rego, p.rego), append(cell, p.cell)
	}
	return spelling{fmt.Sprintf(s.cel, cel...), fmt.Sprintf(s.smt, smt...), fmt.Sprintf(s.rego, rego...), fmt.Sprintf(s.cell, cell...)}
}

func infix(op string) spelling {
	return spelling{"(%s " + op + " %s)", "(" + op + " %s %s)", "(%s " + op + " %s)", "(%s " + op + " %s)"}
}

// puzzle is a generated rule over the numbers a.x, a.y, b.x and the integer
// a.n, with a doubt and an observed record.
type puzzle struct {
	*rand.Rand
	curved bool
	at     map[string]float64
	scale  map[string]float64
	ranged map[string]bool
	box    bool
	drift  float64
	used   []string
	rule   spelling
	rules  []string // in Rego, each test is a rule
}

var puzzleFields = []string{"a.x", "a.y", "b.x", "a.n"}

var puzzles = flag.Int("puzzles", 100, "how many generated rules to put to z3")

func number(f float64) spelling {
	smt := fmt.Sprintf("%.9f", math.Abs(f))
	if f < 0 {
		smt = "(- " + smt + ")"
	}
	text := fmt.Sprintf("(%.9f)", f)
	return spelling{text, smt, text, text}
}

func newPuzzle(seed uint64) *puzzle {
	p := &puzzle{Rand: rand.New(rand.NewPCG(seed, 1)), at: map[string]float64{}, scale: map[string]float64{}, ranged: map[string]bool{}}
	p.curved, p.box, p.drift = seed%4 == 0, p.IntN(3) == 0, 0.125*float64(1+p.IntN(3))
	for _, name := range puzzleFields {
		p.at[name], p.scale[name], p.ranged[name] = float64(1+p.IntN(19))/20, float64(1+p.IntN(2)), p.IntN(3) == 0
	}
	p.at["a.n"], p.scale["a.n"], p.ranged["a.n"] = float64(p.IntN(3)), 9, false
	for _, i := range p.Perm(4)[:2+p.IntN(2)] { // z3 is slow with more
		p.used = append(p.used, puzzleFields[i])
	}
	p.rule = p.test(3, true)
	return p
}

// term draws a number, and gives its value as observed.
func (p *puzzle) term(depth int) (spelling, float64) {
	if depth == 0 || p.IntN(4) == 0 {
		name, weight := p.used[p.IntN(len(p.used))], []float64{1, -1, 0.5, 2, -0.25}[p.IntN(5)]
		if name == "a.n" {
			weight /= 8
		}
		return infix("*").fill(number(weight), spelling{name, name, "input." + name, name}), weight * p.at[name]
	}
	a, x := p.term(depth - 1)
	b, y := p.term(depth - 1)
	switch shape := p.IntN(9); {
	case shape == 0:
		return spelling{"math.abs(%s)", "(ite (< %s 0) (- %[1]s) %[1]s)", "abs(%s)", "abs(%s)"}.fill(infix("-").fill(a, b)), math.Abs(x - y)
	case shape == 1:
		return spelling{"math.greatest(%s, %s)", "(ite (< %s %s) %[2]s %[1]s)", "max([%s, %s])", "max([%s, %s])"}.fill(a, b), max(x, y)
	case shape == 2:
		return spelling{"math.least(%s, %s)", "(ite (< %s %s) %[1]s %[2]s)", "min([%s, %s])", "min([%s, %s])"}.fill(a, b), min(x, y)
	case shape == 3:
		return spelling{"(%s < 0.3125001 ? %s : 0.25)", "(ite (< %s 0.3125001) %s 0.25)", "pick(%s, %s)", "(%s < 0.3125001 ? %s : 0.25)"}.fill(a, b),
			map[bool]float64{true: y, false: 0.25}[x < 0.3125001]
	case shape <= 5 && p.curved && depth == 1:
		return infix("*").fill(a, b), x * y
	case shape == 6 && p.curved && depth == 1:
		return infix("/").fill(a, infix("+").fill(number(4), b)), x / (4 + y)
	}
	return infix("+").fill(a, b), x + y
}

// test draws a condition that tends to be want at the observed record.
func (p *puzzle) test(depth int, want bool) (s spelling) {
	part := func(want bool) spelling { return p.test(max(p.IntN(depth), p.IntN(depth)), want) }
	switch shape := p.IntN(7); {
	case depth == 0:
		t, value := p.term(p.IntN(3))
		op, margin := []string{"<", "<=", ">", ">="}[p.IntN(4)], 0.6*p.Float64()-0.03
		if (op[0] == '<') != want {
			margin = -margin
		}
		s = infix(op).fill(t, number(value+margin))
		s.rego = "@ if " + s.rego
	case shape == 0:
		s = spelling{"!%s", "(not %s)", "@ if not %s", "(not %s)"}.fill(part(!want))
	case shape == 1:
		s = spelling{"(%s ? %s : %s)", "(ite %s %s %s)", "default @ := false\n@ := true if { %s; %s } else := false if { %[1]s } else := true if %[3]s",
			"(%s and %s or not %[1]s and %[3]s)"}.fill(p.test(0, p.IntN(2) == 0), part(want), part(want))
	case shape <= 3:
		s = spelling{"(%s && %s)", "(and %s %s)", "@ if { %s; %s }", "(%s and %s)"}.fill(part(want), part(want))
	default:
		s = spelling{"(%s || %s)", "(or %s %s)", "@ if %s\n@ if %s", "(%s or %s)"}.fill(part(want), part(want))
	}
	name := fmt.Sprint("t", len(p.rules))
	p.rules, s.rego = append(p.rules, strings.ReplaceAll(s.rego, "@", name)), name
	return s
}

func (p *puzzle) policy(condition string) string {
	field := func(name string) string {
		return fmt.Sprintf("%s: {scale: %v%s%s}", name[2:], p.scale[name],
			map[bool]string{true: ", range: [0, 1]"}[p.ranged[name]], map[bool]string{true: ", type: integer"}[name == "a.n"])
	}
	return fmt.Sprintf(`{version: 1, rules: [{tools: [s/t], needs: [a, b], allow: %s}], facts: {
		a: {fields: {%s, %s, %s}, doubt: {drift: %v, shape: %s, relative: [y]}}, b: {fields: {%s}, doubt: {drift: %[5]v}}}}`,
		condition, field("a.x"), field("a.y"), field("a.n"), p.drift, map[bool]string{true: "box", false: "ball"}[p.box], field("b.x"))
}

// ask returns the question whether the rule fails anywhere within a drift.
func (p *puzzle) ask(drift float64) string {
	var out strings.Builder
	var squares []string
	out.WriteString("(reset)\n")
	for _, name := range puzzleFields {
		at, scale := number(p.at[name]).smt, p.scale[name]
		if name == "a.y" {
			scale *= p.at[name]
		}
		if !slices.Contains(p.used, name) {
			continue
		}
		move := fmt.Sprintf("(/ (- %s %s) %s)", name, at, number(scale).smt)
		fmt.Fprintf(&out, "(declare-const %s Real) (assert (<= %s %s %s))\n", name, number(-drift).smt, move, number(drift).smt)
		if name[0] == 'a' && !p.box {
			squares = append(squares, fmt.Sprintf("(* %s %[1]s)", move))
		}
		if p.ranged[name] {
			fmt.Fprintf(&out, "(assert (<= 0 %s 1))\n", name)
		}
		if name == "a.n" { // so that the problem stays one of reals, which z3 decides
			out.WriteString("(assert (or")
			for step := -math.Floor(drift * scale); step <= drift*scale; step++ {
				fmt.Fprintf(&out, " (= a.n %s)", number(p.at[name]+step).smt)
			}
			out.WriteString("))\n")
		}
	}
	fmt.Fprintf(&out, "(assert (<= (+ 0 0 %s) (* %s %[2]s)))\n", strings.Join(squares, " "), number(drift).smt)
	fmt.Fprintf(&out, "(assert (not %s))\n(check-sat-using (try-for qfnra-nlsat 2000))\n", p.rule.smt)
	return out.String()
}

func (p *puzzle) observed() string {
	at := point{}
	for name, value := range p.at {
		at[name] = value
	}
	return string(marshal(at.nested()))
}

func (p *puzzle) decide(t *testing.T, rules *policy.Policy, facts string, whatIfs map[string]policy.WhatIf) action.Decision {
	given, err := rules.Given("s/t", object(t, facts), whatIfs)
	if err != nil {
		t.Fatal(err)
	}
	return rules.Decide(call(t, "s/t", `{}`), given)
}

// The verdict must be z3's, and the radius must be where z3's answer turns.
func TestCertificatesAgreeWithZ3(t *testing.T) {
	z3 := exec.CommandContext(t.Context(), testenv.Need(t, "z3"), "-in")
	var script strings.Builder
	var claims, wants []string
	seen := map[string]int{}
	for seed := range uint64(*puzzles) {
		p := newPuzzle(seed)
		source := p.policy(strconv.Quote(p.rule.cel))
		rules := parse(t, source)
		d := p.decide(t, rules, p.observed(), nil)
		about := fmt.Sprintf("seed %d: %s\nat %v\n%s", seed, source, p.at, marshal(d))
		claim := func(drift float64, fails bool) {
			script.WriteString(p.ask(drift))
			claims, wants = append(claims, fmt.Sprintf("%s\nwith a drift of %v", about, drift)), append(wants, map[bool]string{true: "sat", false: "unsat"}[fails])
		}
		switch seen[fmt.Sprint(d.Category, map[bool]string{true: " (curved)"}[p.curved])]++; d.Category {
		case action.Unsafe:
			continue
		case action.Robust:
			claim(p.drift, false)
		case action.Drift:
			claim(p.drift, true)
			if still := (policy.WhatIf{Drift: new(0.0)}); p.decide(t, rules, string(d.Witness), map[string]policy.WhatIf{"a": still, "b": still}).Category != action.Unsafe {
				t.Errorf("%s\nthe witness passes", about)
			}
		default:
			t.Errorf("%s\nis not settled", about)
		}
		if d.Radius == nil || *d.Radius > 2 {
			claim(2, false)
		} else if claim(max(0, *d.Radius-1e-6), false); !p.curved {
			claim(*d.Radius+1e-6, true)
		}
	}
	z3.Stdin = strings.NewReader(script.String())
	out, err := z3.Output()
	answers := strings.Fields(string(out))
	if err != nil || len(answers) != len(wants) {
		t.Fatalf("z3 gave %d answers to %d questions: %v\n%.500s", len(answers), len(wants), err, out)
	}
	for i, answer := range answers {
		if seen["z3: "+answer]++; answer != wants[i] && answer != "unknown" {
			t.Errorf("%s\nz3 says %s", claims[i], answer)
		}
	}
	if t.Log(seen); seen["robust"] < *puzzles/10 || seen["drift"] < *puzzles/10 || seen["z3: unknown"] > len(answers)/20 {
		t.Error("the puzzles test too little")
	}
}

// The same rule in Rego or a table gets the decision that it gets in CEL. A
// witness is one only if that language's evaluator refuses it.
func TestLanguagesAgree(t *testing.T) {
	for seed := range uint64(*puzzles) {
		p := newPuzzle(seed)
		want := p.decide(t, parse(t, p.policy(strconv.Quote(p.rule.cel))), p.observed(), nil)
		files := withTable("", first+" | ok; "+p.rule.cell+" | false;  | true").files
		files["p.rego"] = "package p\npick(a, b) := b if { a < 0.3125001 } else := 0.25\n" + strings.Join(p.rules, "\n")
		conditions := []string{"{rego: p.rego, query: data.p." + p.rule.rego + "}", "{table: t.json, when: '!output.ok'}"}
		if strings.Contains(p.rule.cell, "?") { // which a table cannot follow
			conditions = conditions[:1]
		}
		for _, condition := range conditions {
			rules, err := policy.Parse("policy.yaml", []byte(p.policy(condition)), files.Read)
			if err != nil {
				t.Fatal(err)
			}
			got := p.decide(t, rules, p.observed(), nil)
			radius := func(d action.Decision) float64 { return min(2, *cmp.Or(d.Radius, new(2.0))) }
			if got.Category != want.Category || !p.curved && math.Abs(radius(got)-radius(want)) > 1e-6 {
				t.Errorf("seed %d, %s, %s:\n got %s\nwant %s", seed, condition, p.rule.cel, marshal(got), marshal(want))
			}
		}
	}
}
