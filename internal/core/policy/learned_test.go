package policy_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/policy"
)

// limits scores the lesser of limit[source] − score and (5000 − amount)/1000. Its
// labels are not in the policy's order.
const limits = `{"version": 1, "fields": [{"name": "risk.score", "scale": 1},
  {"name": "risk.source", "values": ["sanctions_screen", "credit_check"]}, {"name": "args.amount", "offset": 5000, "scale": 1000}],
 "layers": [{"activation": "maxmin", "bias": [0, 0], "weights": [[-1, 0.52, 0.6, 0], [0, 0, 0, -1]]}, {"bias": [0], "weights": [[0, 1]]}]}`

const written = "risk.score <= tables.limit[risk.source] && args.amount <= 5000"

func withModel(t *testing.T, src, file string) (*policy.Policy, error) {
	return policy.Parse("policy.yaml", []byte(edit(t, src, written, "{model: m.json}")), policy.Files{"m.json": file}.Read)
}

func decideGiven(t *testing.T, p *policy.Policy, args, facts string) action.Decision {
	t.Helper()
	given, err := p.Given("bank/pay", object(t, facts), nil)
	if err != nil {
		t.Fatal(err)
	}
	d := p.Decide(call(t, "bank/pay", args), given)
	if g := p.Grade(call(t, "bank/pay", args), given); g.Category != d.Category {
		t.Errorf("%s is graded %s, and decided %s", facts, g.Category, d.Category)
	}
	return d
}

func TestTheLipschitzGate(t *testing.T) {
	const small = "  - {name: small, tools: [bank/pay], needs: {risk: args.customer}, allow: args.amount < 5 && risk.score < 0.9}\n"
	const low = "  - {name: low, tools: [bank/pay], needs: {risk: args.customer}, deny: risk.score < 0.05}\n"
	gap := func(rest string) string { return edit(t, low, "< 0.05", "> "+rest) }
	scaled := edit(t, limits, "[[0, 1]]", "[[0, 1e6]]")
	// Two steep units that cancel leave the score as it is, and the global bound useless.
	loose := edit(t, limits, `"bias": [0, 0]`, `"bias": [0, 0, 0, 0]`, "-1]]", "-1], [9, 0, 0, 0], [9, 0, 0, 0]]", "[[0, 1]]", "[[0, 1, 1, -1]]")
	for _, file := range []string{limits, scaled, loose} {
		for _, c := range []struct{ rules, amount, source, score, want string }{
			{"", "40", "credit_check", "0.41", "allow robust low-risk-payments model"},
			{"", "40", "credit_check", "0.4201", "review joint low-risk-payments model"},
			{"", "40", "sanctions_screen", "0.46", "review drift low-risk-payments model"},
			{"", "40", "credit_check", "0.55", "review fault low-risk-payments model"},
			{"", "40", "credit_check", "0.7", "deny unsafe low-risk-payments "},
			{"", "5001", "credit_check", "0.1", "deny unsafe low-risk-payments "},
			{"", `"40"`, "credit_check", "0.1", "deny unsafe positive-amounts "},
			{"", "1e300", "credit_check", "0.1", "deny unsafe low-risk-payments "},
			{"", "-1", "credit_check", "0.1", "deny unsafe positive-amounts "},
			{low, "40", "credit_check", "0.1", "review drift low-risk-payments model"},
			{gap("0.2 && risk.score < 0.21"), "40", "credit_check", "0.26", "review drift low-risk-payments model"},
			{gap("0.21 && risk.score < 0.2"), "40", "credit_check", "0.26", "allow robust low-risk-payments model"},
			{small, "4", "credit_check", "0.1", "allow robust small policy"},
			{small, "4", "credit_check", "0.7", "allow robust small policy"},
			{small, "40", "credit_check", "0.1", "allow robust low-risk-payments model"},
		} {
			p, err := withModel(t, edit(t, bank, "rules:\n", "rules:\n"+c.rules), file)
			if err != nil {
				t.Fatal(err)
			}
			d := decideGiven(t, p, fmt.Sprintf(`{"customer":"c","amount":%s}`, c.amount), fmt.Sprintf(`{"risk":{"source":%q,"score":%s}}`, c.source, c.score))
			if got := fmt.Sprint(d.Verdict, " ", d.Category, " ", d.Rule, " ", d.Certified); got != c.want || (d.Witness != nil) != (d.Verdict == action.Review) {
				t.Errorf("%+v: got %s: %s", c, got, d.Reason)
			}
			if d.Verdict == action.Allow && c.score == "0.26" && !(0.1 <= *d.Radius && *d.Radius < 0.26) {
				t.Errorf("beside a disjunction the radius is %v", *d.Radius)
			}
			if c.score == "0.41" && (*d.Radius < 0.1 || *d.Radius > 0.11 || file != loose && *d.Radius < 0.1099) {
				t.Errorf("the radius is %v", *d.Radius)
			}
		}
	}
}

func TestAModelHoldsOnlyWithinItsRanges(t *testing.T) {
	p, err := withModel(t, bank, edit(t, limits, `"scale": 1}`, `"scale": 1, "range": [0.1, 2]}`, `"scale": 1000`, `"scale": 1000, "range": [10, 9000]`))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"40", "0.21", "robust: by a model"},
		{"40", "0.19", "drift: .* lower .* knows it only from 0.1 to 2"},
		{"40", "0.09", "unsafe: .* risk.score is 0.09, and the model knows"},
		{"9", "0.21", "unsafe: .* args.amount is 9, and the model knows"},
	} {
		d := decideGiven(t, p, `{"customer":"c","amount":`+c[0]+`}`, `{"risk":{"source":"credit_check","score":`+c[1]+`}}`)
		if got := fmt.Sprintf("%s: %s", d.Category, d.Reason); !regexp.MustCompile(c[2]).MatchString(got) {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestAModelMayHaveItsFactsRange(t *testing.T) {
	for ends, want := range map[string]action.Verdict{"[0, 1]": action.Allow, "[1e-300, 1]": action.Review} {
		p, err := withModel(t, bank, edit(t, limits, `"scale": 1}`, `"scale": 1, "range": `+ends+`}`))
		if err != nil {
			t.Fatal(err)
		}
		if d := decideGiven(t, p, forty, risk("0.05")); d.Verdict != want {
			t.Errorf("%s: %+v", ends, d)
		}
	}
}

func TestModelsThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`"risk.score"`, `"risk.scor"`, `reads "risk.scor", which is no argument and no field`},
		{`"args.amount"`, `"args.amount + risk.score"`, "no argument and no field"},
		{`"credit_check"`, `"credit"`, `knows risk.source as one of "sanctions_screen", "credit", and the policy declares "credit_check"`},
		{`"risk.score", "scale": 1`, `"risk.score", "values": [1]`, "takes risk.score for a label"},
		{`"version": 1`, `"version": 1, "lipschitz": 0.01`, "the model cannot be used: m.json: unknown key"},
	} {
		if _, err := withModel(t, bank, edit(t, limits, c[0], c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
	if _, err := withModel(t, edit(t, bank, "allow: risk", "deny: risk"), limits); err == nil || !strings.Contains(err.Error(), "cannot stand under deny") {
		t.Errorf("under deny: got %v", err)
	}
	p, err := withModel(t, bank, edit(t, limits, `"version": 1`, `"version": 1, "doubt": {"risk": {"faults": 0, "drift": 0}}`))
	if err != nil || !strings.Contains(strings.Join(p.Warnings(), ""), "another doubt") {
		t.Fatalf("another doubt: got %v", err)
	}
	if d := decideGiven(t, p, forty, `{"risk":{"source":"credit_check","score":0.46}}`); d.Category != action.Joint {
		t.Errorf("the file's doubt was used: %+v", d)
	}
}

// A model that is affine can be written out, and the exact gate is then its
// oracle, under every shape of doubt.
func TestAffineModelsDecideAsTheirRules(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	seen := map[action.Category]int{}
	for range 60 {
		src := "version: 1\nfacts:\n"
		for _, name := range []string{"a", "b"} {
			src += fmt.Sprintf("  %s:\n    fields: {l: {values: [0, 1, 2], swaps: %s}, x: {%s}, y: {%s}}\n    doubt: {faults: %s, drift: %s, shape: %s, relative: %s}\n",
				name, pick("all", "[[0, 1]]"), pick("", "range: [-1, 1]", "scale: 0"), pick("scale: 2", "type: decimal"),
				pick("0", "1"), pick("0", "0.1", "0.4"), pick("ball", "box"), pick("true", "false"))
		}
		src += "rules:\n  - {tools: [bank/pay], needs: [a, b], allow: %s}\n"
		f := model.File{Version: 1, Layers: []model.Layer{{Bias: []float32{1}, Weights: [][]float32{nil}}}}
		rule := "1.0"
		weight := func() float32 {
			w := float32(math.Round(random.NormFloat64()*64) / 64)
			f.Layers[0].Weights[0] = append(f.Layers[0].Weights[0], w)
			return w
		}
		for _, name := range []string{"b.y", "a.x", "b.x", "a.y"} {
			f.Fields = append(f.Fields, model.Field{Name: name, Offset: 0.25, Scale: 0.5})
			rule += fmt.Sprintf(" + %f * (%s - 0.25) * 2", weight(), name)
		}
		for _, name := range []string{"b.l", "a.l"} {
			f.Fields = append(f.Fields, model.Field{Name: name, Values: []any{2, 1, 0}})
			rule += fmt.Sprintf(" + [%f, %f, %f][2 - %s]", weight(), weight(), weight(), name)
		}
		file, _ := f.Marshal()
		exact := parse(t, fmt.Sprintf(src, "'"+rule+" > 0'"))
		learned, err := withModel(t, fmt.Sprintf(src, written), string(file))
		if err != nil {
			t.Fatal(err)
		}
		for range 15 {
			fact := func() map[string]any {
				return map[string]any{"l": random.IntN(3), "x": 2*random.Float64() - 1, "y": 2*random.Float64() - 1}
			}
			facts, _ := json.Marshal(map[string]any{"a": fact(), "b": fact()})
			want, got := decideGiven(t, exact, "{}", string(facts)), decideGiven(t, learned, "{}", string(facts))
			if seen[got.Category]++; got.Category != want.Category || want.Radius != nil && (got.Radius == nil || *got.Radius > *want.Radius) {
				t.Fatalf("%s%s\n%s: got %+v, want %+v", src, rule, facts, got, want)
			}
		}
	}
	if len(seen) != 5 {
		t.Errorf("the categories were %v", seen)
	}
}
