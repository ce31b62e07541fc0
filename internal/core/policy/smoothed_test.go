package policy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/smooth"
)

// pollster has a scorer that follows the bank's limits.
type pollster struct {
	seed           string
	seeds, batches int
	failAt         int // the first batch that fails, from 1
	replacedAt     int // the first that another module answers
	spent          bool
}

func (p *pollster) Seed(string, smooth.Budget) (string, error) {
	if p.seeds++; p.spent {
		return "unusable", errors.New("it is spent")
	}
	return "seed" + p.seed, nil
}

func (p *pollster) Votes(_ string, inputs []jsontext.Value) (votes []bool, module string, err error) {
	for _, text := range inputs {
		var in struct {
			Risk struct {
				Source string
				Score  float64
			}
		}
		if err := json.Unmarshal(text, &in); err != nil || in.Risk.Score < 0 || in.Risk.Score > 1 {
			panic(string(text))
		}
		votes = append(votes, in.Risk.Score <= map[string]float64{"credit_check": 0.6, "sanctions_screen": 0.52}[in.Risk.Source])
	}
	if p.batches++; p.batches == p.failAt {
		err = errors.New("it is down")
	}
	return votes, fmt.Sprint(p.replacedAt > 0 && p.batches >= p.replacedAt), err
}

const smoothly = "\n    smooth: {horizon: 1000}\n    monitor: {rate: 0.01}"

var limitsTable = withTable("", first+"risk.source | risk.score | ok; 'credit_check' | <= 0.6 | true; 'sanctions_screen' | <= 0.52 | true;  |  | false")

var scorerFiles = policy.Files{"m.json": limits, "t.json": limitsTable.files["t.json"], "l.rego": `package l
allow if input.risk.score <= {"credit_check": 0.6, "sanctions_screen": 0.52}[input.risk.source]`}

var scorers = []string{written, "{model: m.json}", "{scorer: s}", "{rego: l.rego, query: data.l.allow}", "{table: t.json, when: output.ok}"}

func smoothedBank(t *testing.T, scorer string, edits ...string) (*policy.Policy, error) {
	return policy.Parse("policy.yaml", []byte(edit(t, bank, append([]string{written, scorer + smoothly}, edits...)...)), scorerFiles.Read)
}

// polled gathers and decides, and checks that the grounds are enough to decide again.
func polled(t *testing.T, p *policy.Policy, by *pollster, args, facts string, tripped ...string) action.Decision {
	t.Helper()
	given, err := p.Given("bank/pay", object(t, facts), nil)
	if err != nil {
		t.Fatal(err)
	}
	c := call(t, "bank/pay", args)
	gathered := p.Gather(c, given, by, tripped...)
	d := p.Decide(c, gathered)
	var recorded []action.Poll
	if text, _ := json.Marshal(gathered.Polls()); json.Unmarshal(text, &recorded) != nil || !reflect.DeepEqual(d, p.Decide(c, given.WithPolls(recorded))) {
		t.Fatalf("%s does not give %+v again", text, d)
	}
	return d
}

func risk(score string) string { return `{"risk":{"source":"credit_check","score":` + score + `}}` }

func TestTheSmoothingGate(t *testing.T) {
	const small = "  - {name: small, tools: [bank/pay], needs: {risk: args.customer}, allow: args.amount < 5 && risk.score < 0.9}\n"
	const low = "  - {name: low, tools: [bank/pay], needs: {risk: args.customer}, deny: risk.score < 0.05}\n"
	const ours = "low-risk-payments"
	for _, scorer := range scorers {
		for _, c := range []struct {
			rules, amount, score string
			by                   pollster
			tripped              []string
			want, why            string
			seeds                int
		}{
			{amount: "40", score: "0", want: "allow robust smoothed", why: "with a confidence of 0.999999,", seeds: 1},
			{amount: "40", score: "0.38", want: "allow robust smoothed", seeds: 1},
			{amount: "40", score: "0.418", want: "review unproven smoothed", seeds: 1},
			{amount: "40", score: "0.46", want: "review joint smoothed", seeds: 1},
			{amount: "40", score: "0.55", want: "review fault smoothed", seeds: 1},
			{amount: "40", score: "0.7", want: "deny unsafe "},
			{amount: "-1", score: "0.1", want: "deny unsafe "},
			{rules: low, amount: "40", score: "0.01", want: "deny unsafe "},
			{rules: low, amount: "40", score: "0.1", want: "review drift smoothed", seeds: 1},
			{rules: small, amount: "4", score: "0.1", want: "allow robust policy"},
			{rules: small, amount: "4", score: "0.1", tripped: []string{ours}, want: "allow robust policy"},
			{rules: small, amount: "40", score: "0.1", want: "allow robust smoothed", seeds: 1},
			{amount: "40", score: "0.1", by: pollster{spent: true}, want: "review unproven model", why: "it is spent", seeds: 1},
			{amount: "40", score: "0.1", tripped: []string{ours}, want: "review unproven model", why: "has tripped"},
			{amount: "40", score: "0.7", tripped: []string{ours}, want: "deny unsafe "},
		} {
			p, err := smoothedBank(t, scorer, "rules:\n", "rules:\n"+c.rules)
			if err != nil {
				t.Fatal(err)
			}
			d := polled(t, p, &c.by, `{"customer":"c","amount":`+c.amount+`}`, risk(c.score), c.tripped...)
			if got := fmt.Sprint(d.Verdict, " ", d.Category, " ", d.Certified); got != c.want || !strings.Contains(d.Reason, c.why) || c.by.seeds != c.seeds || c.by.batches > 30 {
				t.Errorf("%s, %+v: got %s: %s", scorer, c, got, d.Reason)
			}
			if c.score == "0.38" && (*d.Radius <= 0.1 || *d.Radius > 0.14) {
				t.Errorf("%s: the radius is %v", scorer, *d.Radius)
			}
		}
		p, _ := smoothedBank(t, scorer)
		if d := decideGiven(t, p, forty, risk("0.1")); d.Verdict == action.Allow {
			t.Errorf("%s allows with nothing gathered", scorer)
		}
	}
}

func TestAScorerThatFailsNeverAllows(t *testing.T) {
	p, _ := smoothedBank(t, "{scorer: s}")
	sound := new(pollster)
	if d := polled(t, p, sound, forty, risk("0.38")); d.Verdict != action.Allow {
		t.Fatalf("%+v", d)
	}
	for at := 1; at <= sound.batches; at++ {
		by, want := &pollster{failAt: at}, action.Review
		if at == 1 { // nothing is known to pass
			want = action.Deny
		}
		if d := polled(t, p, by, forty, risk("0.38")); d.Verdict != want || d.Witness != nil || !strings.Contains(d.Reason, "it is down") || by.batches != at {
			t.Errorf("failing at %d of %d: %+v", at, by.batches, d)
		}
		if d := polled(t, p, &pollster{replacedAt: at}, forty, risk("0.38")); at > 1 && (d.Verdict != action.Review || !strings.Contains(d.Reason, "replaced")) {
			t.Errorf("replaced at %d: %+v", at, d)
		}
	}
}

func TestATrippedMonitorHoldsBackTheLipschitzGate(t *testing.T) {
	for _, doubt := range []string{"doubt: {faults: 1, drift: 0.10}", ""} {
		p, err := smoothedBank(t, "{model: m.json}", "    smooth: {horizon: 1000}\n", "", "doubt: {faults: 1, drift: 0.10}", doubt)
		if err != nil {
			t.Fatal(err)
		}
		before, after := polled(t, p, nil, forty, risk("0.1")), polled(t, p, nil, forty, risk("0.1"), "low-risk-payments")
		if before.Verdict != action.Allow || after.Verdict != action.Review {
			t.Errorf("%q: %+v, and then %+v", doubt, before, after)
		}
	}
}

// Smoothing blurs nothing of a half-space, so the exact gate is its oracle.
func TestSmoothingAllowsOnlyWhatIsRobust(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	robust, allowed := 0, 0
	for range 20 {
		src, rule := "version: 1\nfacts:\n", "2.0"
		for _, name := range []string{"a", "b"} {
			src += fmt.Sprintf("  %s:\n    fields: {l: {values: [0, 1], swaps: all}, x: {%s}, n: {type: integer, scale: %s}}\n    doubt: {faults: %s, drift: %s, shape: %s, relative: %s}\n",
				name, pick("", "scale: 2", "scale: 0", "type: decimal"), pick("1", "20"), pick("0", "1"), pick("0", "0.2", "0.5"), pick("ball", "box"), pick("true", "false"))
			rule += fmt.Sprintf(" + %.2f * %s.x + %.2f * %[2]s.n + 0.2 * %[2]s.l", random.NormFloat64(), name, random.NormFloat64()/10)
		}
		src += "rules:\n  - {name: r, tools: [bank/pay], needs: [a, b], allow: '" + rule + " > 0'%s}\n"
		exact, smoothed := parse(t, fmt.Sprintf(src, "")), parse(t, fmt.Sprintf(src, ", smooth: {horizon: 1, samples: 400}"))
		for i := range 4 {
			fact := func() map[string]any {
				return map[string]any{"l": random.IntN(2), "x": 2*random.Float64() - 1, "n": random.IntN(9) - 4}
			}
			facts, _ := json.Marshal(map[string]any{"a": fact(), "b": fact()})
			want, got := decideGiven(t, exact, "{}", string(facts)), polled(t, smoothed, &pollster{seed: fmt.Sprint(rule, i)}, "{}", string(facts))
			if want.Verdict == action.Allow {
				robust++
			}
			if got.Verdict != action.Allow {
				continue
			}
			if allowed++; want.Verdict != action.Allow || want.Radius != nil && (got.Radius == nil || *got.Radius > *want.Radius*(1+1e-9)) {
				t.Fatalf("%s%s: got %+v, want %+v", src, facts, got, want)
			}
		}
	}
	if t.Logf("%d of %d", allowed, robust); allowed < robust/2 || robust > 75 {
		t.Error("that shows too little")
	}
}

func TestSmoothingEachShapeOfDrift(t *testing.T) {
	for _, c := range []struct {
		field, doubt, rule, x string
		allows                bool
	}{
		{"", "", "r.x + r.y < 0.18", "0", true},
		{"", "", "r.x < 0.06 || r.y < 0.06", "0", false},
		{"", "", "r.x < 0.08 || r.y < 0.08", "0", true},
		{"", "shape: box", "r.x + r.y < 0.18", "0", false},
		{"", "shape: box", "r.x + r.y < 0.26", "0", true},
		{"", "relative: true", "r.x < 109", "100", false},
		{"", "relative: true", "r.x < 114", "100", true},
		{"range: [0, 1]", "", "math.sqrt(r.x) < 0.4", "0", true},
		{"type: integer, scale: 20", "", "r.x <= 5", "4", false},
		{"type: integer, scale: 20", "", "r.x in lists.range(8)", "4", true},
		{"type: integer, scale: 9", "", "r.x == 4", "4", true},
		{"type: integer, scale: 10", "", "r.x == 4", "4", false},
		{"type: integer, scale: 10", "", "r.x <= 9007199254740996", "9007199254740996", false},
		{"", "", "r.x <= 1e17", "1e17", false}, // where noise would be rounded away
	} {
		p := parse(t, fmt.Sprintf("version: 1\nfacts: {r: {fields: {x: {%s}, y: {}}, doubt: {drift: 0.1, %s}}}\nrules: [{name: r, tools: [bank/pay], needs: [r], allow: %q, smooth: {horizon: 1}}]",
			c.field, c.doubt, c.rule))
		if d := polled(t, p, new(pollster), "{}", `{"r":{"y":0,"x":`+c.x+`}}`); (d.Verdict == action.Allow) != c.allows || d.Verdict == action.Deny {
			t.Errorf("%+v: %+v", c, d)
		}
	}
}

func TestMistakesInSmoothing(t *testing.T) {
	for _, c := range [][3]string{
		{"horizon: 1000", "error: 0.1", "as in horizon"},
		{"horizon: 1000", "horizon: 1000000000000", "below the limit"},
		{"horizon: 1000", "horizon: 1000, agree: 0.4", "from 0.5 to 0.999"},
		{"horizon: 1000", "horizon: 1000, samples: 81", "it takes 82"},
		{"horizon: 1000", "horizon: 1000, samples: -1", "from 1 to the limit"},
		{"horizon: 1000", "horizon: 1000, sigma: 1", "unknown key"},
		{"rate: 0.01", "error: 0.01", "as in rate"},
		{"allow: {scorer", "deny: {scorer", "for an allow rule"},
		{"name: low-risk-payments\n    tools", "tools", "give it one"},
		{smoothly, "", "certified by smoothing"},
		{"{scorer: s}\n    smooth: {horizon: 1000}", "true", "for a rule with a model or with smooth"},
	} {
		if _, err := smoothedBank(t, "{scorer: s}", c[0], c[1]); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
	if p, _ := smoothedBank(t, "{scorer: s}"); p.CheckScorers([]string{"s"}) != nil || p.CheckScorers(nil) == nil {
		t.Error("a scorer must be declared")
	}
}

func TestWhatTheWrittenRulesSettleCostsNothing(t *testing.T) {
	const needs = "tools: [bank/pay], needs: {risk: args.customer}, "
	for rule, want := range map[string]action.Verdict{
		needs + "deny: risk.score < 0.2":                       action.Deny,
		needs + "deny: {rego: l.rego, query: data.l.allow}":    action.Deny,
		needs + "deny: args.absent > risk.score":               action.Deny,
		needs + "review: risk.score < 0.2":                     action.Review,
		"tools: [bank/pay], needs: [other], deny: other.x > 0": action.Deny,
	} {
		p, err := smoothedBank(t, "{scorer: s}", "rules:\n", "rules:\n  - {name: w, "+rule+"}\n", "facts:\n", "facts:\n  other: {fields: {x: {}}}\n")
		if err != nil {
			t.Fatal(err)
		}
		by := new(pollster)
		if d := polled(t, p, by, forty, risk("0.1")); d.Verdict != want || d.Rule != "w" || by.batches+by.seeds > 0 {
			t.Errorf("%s: %+v, after %+v", rule, d, by)
		}
	}
}

// Most of the noise about every record passes, so only the last question finds the band.
func TestSmoothingAsksAboutTheWorstPoint(t *testing.T) {
	for band, want := range map[string]action.Verdict{"0.099 < r.x && r.x < 0.11": action.Review, "0.101 < r.x && r.x < 0.112": action.Allow} {
		p := parse(t, fmt.Sprintf("version: 1\nfacts: {r: {fields: {x: {}}, doubt: {drift: 0.1}}}\nrules: [{name: r, tools: [bank/pay], needs: [r], allow: '!(%s)', smooth: {horizon: 1}}]", band))
		d := polled(t, p, new(pollster), "{}", `{"r":{"x":0}}`)
		if d.Verdict != want || strings.Contains(d.Reason, "passes for every record") {
			t.Errorf("%s: %+v", band, d)
		}
	}
}

func TestEveryObservationIsPutToTheScorerBeforeAnyNoise(t *testing.T) {
	p, _ := smoothedBank(t, "{scorer: s}")
	for _, c := range []struct {
		first, second string
		by            pollster
		want          action.Verdict
		seeds         int
	}{
		{"0.1", "0.2", pollster{}, action.Allow, 1},
		{"0.1", "0.2", pollster{spent: true}, action.Review, 1},
		{"0.1", "0.2", pollster{failAt: 3}, action.Review, 1},
		{"0.1", "0.9", pollster{}, action.Deny, 0},
		{"0.9", "0.1", pollster{}, action.Deny, 0},
	} {
		_, facts := pay(t, p, forty, lookUp(t, p, "credit_check", c.first, 1, 0), lookUp(t, p, "sanctions_screen", c.second, 2, 0))
		payment := call(t, "bank/pay", forty)
		if d := p.Decide(payment, p.Gather(payment, facts, &c.by)); d.Verdict != c.want || c.by.seeds != c.seeds {
			t.Errorf("%+v: %+v", c, d)
		}
	}
}
