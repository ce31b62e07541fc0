package policy_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/testenv"
)

const limitRule = "risk.score <= tables.limit[risk.source]"

// sketch writes each branch's spans, with | at a limit and * before a witness.
func sketch(p policy.Picture) string {
	var words []string
	mark := map[bool]string{true: "|"}
	for _, g := range p.Gauges {
		words = append(words, fmt.Sprintf("%v<%v<%v", g.Low, g.Observed, g.High))
		for _, b := range g.Branches {
			for _, s := range b.Passes {
				words = append(words, fmt.Sprintf("%s%v..%v%s", mark[s.FromLimit], s.From, s.To, mark[s.ToLimit]))
			}
			if b.Witness != nil {
				words = append(words, "*")
			}
			words = append(words, ";")
		}
	}
	return strings.Join(words, " ")
}

func TestThePicture(t *testing.T) {
	const mixedUp = "the source was sanctions_screen"
	for _, c := range []struct {
		name, score     string
		edits           []string
		summary, sketch string
	}{
		{"joint", "0.46", nil, mixedUp + " and the score is over 0.06 higher", "0.36<0.46<0.56 0..0.6| ; 0..0.52| * ;"},
		{"strict", "0.46", []string{"score <=", "score <"}, mixedUp + " and the score is 0.06 higher", "0.36<0.46<0.56 0..0.6| ; 0..0.52| * ;"},
		{"fault", "0.55", nil, mixedUp, "0.45<0.55<0.65 0..0.6| ; 0..0.52| * ;"},
		{"a tie", "0.52", []string{"faults: 1", "faults: 0", "0.60", "0.52"}, "the score is any higher", "0.42<0.52<0.62 0..0.52| * ;"},
		{"two-sided", "0.25", []string{limitRule, "risk.score >= 0.2 && risk.score <= 0.8"}, "the score is over 0.05 lower", "0.15<0.25<0.35 |0.2..0.8| * ;"},
		{"a gap, past which it passes again", "0.25", []string{limitRule, "(risk.score <= 0.3 || risk.score >= 0.7)"}, "the score is 0.1 higher (0.35)", "0.15<0.25<0.35 0..0.3| |0.7..1 * ;"},
		{"integers", "46", []string{"range: [0, 1]", "type: integer, scale: 100", limitRule, "risk.score < 50"}, "the score is over 3 higher", "36<46<56 6..49| * ;"},
		{"two rules in a row", "0.25", []string{"deny: args.amount <= 0", "needs: {risk: args.customer}\n    deny: risk.score > 0.34", limitRule, "risk.score <= 0.3"}, "the score is over 0.05 higher", "0.15<0.25<0.35 0..0.3| * ;"},
		{"a review rule", "0.46", []string{"deny: args.amount <= 0", "review: true"}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := parse(t, edit(t, bank, c.edits...))
			d, facts := pay(t, p, forty, lookUp(t, p, "credit_check", c.score, 1, 0))
			got, want := p.Picture(t.Context(), call(t, "bank/pay", forty), facts, d), "passes as reported, but not if "+c.summary
			if c.summary == "" {
				want = d.Reason
			}
			if got.Summary != want || sketch(got) != c.sketch {
				t.Errorf("got  %s\n     %s\nwant %s\n     %s", got.Summary, sketch(got), want, c.sketch)
			}
		})
	}
}

func TestThePictureIsOfTheObservationThatFailed(t *testing.T) {
	p := parse(t, bank)
	d, facts := pay(t, p, forty, lookUp(t, p, "credit_check", "0.1", 1, 0), lookUp(t, p, "sanctions_screen", "0.5", 2, 0))
	c := call(t, "bank/pay", forty)
	if g := p.Picture(t.Context(), c, facts, d).Gauges[0]; g.Observed != 0.5 || g.Tool != "bank/sanctions_screen" || g.Branches[0].Name != "source sanctions_screen" {
		t.Errorf("%+v", g)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := p.Picture(ended, c, facts, d); got.Gauges != nil || got.Summary != d.Reason {
		t.Errorf("without time: %+v", got)
	}
}

// Stock cel-go judges the picture of each generated review.
func TestPicturesAreTrue(t *testing.T) {
	limits := 0
	testenv.Property(t, func(rt *rapid.T) {
		w := drawWorld(rt)
		p := w.parse(rt, w.rules)
		given, _ := strictjson.ParseObject(marshal(w.observed.nested()))
		facts, _ := p.Given("s/t", given, nil)
		c := call(t, "s/t", string(marshal(map[string]any{"n": w.arg})))
		for _, g := range p.Picture(t.Context(), c, facts, p.Decide(c, facts)).Gauges {
			whole := slices.ContainsFunc(w.facts, func(f *worldFact) bool {
				return slices.ContainsFunc(f.numbers, func(n worldNumber) bool { return n.name == g.Name && n.whole })
			})
			for _, b := range g.Branches {
				at := w.named(b.Name)
				passes := func(x float64) bool { at[g.Name] = x; return w.verdict(at) == action.Allow }
				if b.Witness != nil && passes(*b.Witness) {
					rt.Fatalf("the witness passes: %+v", g)
				}
				step := map[bool]float64{true: 1, false: 1e-6 * (g.To - g.From)}[whole]
				for _, s := range b.Passes {
					for i := 1.0; i < 50; i++ {
						x := s.From + (s.To-s.From)*i/50
						if whole {
							x = math.Round(x)
						}
						if !passes(x) {
							rt.Fatalf("%v fails within %+v of %q: %+v", x, s, b.Name, g)
						}
					}
					if s.FromLimit && passes(s.From) && passes(s.From-step) || s.ToLimit && passes(s.To) && passes(s.To+step) {
						rt.Fatalf("nothing changes at a limit of %+v: %+v", s, g)
					}
					if s.FromLimit || s.ToLimit {
						limits++
					}
				}
			}
		}
	})
	if limits < 100 {
		t.Errorf("only %d limits were checked", limits)
	}
}

// named returns the observed record with the labels that a branch's name gives.
func (w *world) named(branch string) point {
	at := maps.Clone(w.observed)
	for part := range strings.SplitSeq(strings.ReplaceAll(branch, " and ", ", "), ", ") {
		if name, value, _ := strings.Cut(part, " "); name != "as" {
			at[map[bool]string{true: "a."}[len(w.facts) == 1]+name] = value
		}
	}
	return at
}

func TestHowManyReviewers(t *testing.T) {
	rule := func(text string) string {
		return "  - {tools: [bank/pay], needs: {risk: args.customer}, " + text + "}\n"
	}
	always := "  - {tools: [bank/pay], review: true}\n"
	for _, c := range []struct {
		name, score string
		rules       []string
		want        int
	}{
		{"the most counts", "0.1", []string{always, rule("review: true, reviewers: 3"), rule("review: true, reviewers: 2")}, 3},
		{"a rule that does not hold", "0.1", []string{always, rule("review: args.amount > 100, reviewers: 2")}, 0},
		{"one that holds nowhere within the doubt", "0.1", []string{always, rule("review: risk.score > 0.2, reviewers: 2")}, 0},
		{"one that drift reaches", "0.11", []string{always, rule("review: risk.score > 0.2, reviewers: 2")}, 2},
		{"one that a wrong label reaches", "0.1", []string{always, rule(`review: risk.source != "credit_check", reviewers: 2`)}, 2},
		{"an allow rule that nearly passes", "0.46", []string{rule("allow: risk.score < 0.5, reviewers: 2")}, 2},
		{"a worse call needs no fewer", "0.9", []string{always, rule("allow: risk.score < 0.5, reviewers: 2")}, 2},
		{"nor does one without its look-up", "", []string{always, rule("allow: risk.score < 0.5, reviewers: 2")}, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			for range c.rules {
				c.rules = append(c.rules[1:], c.rules[0])
				p := parse(t, bank+strings.Join(c.rules, ""))
				var observed []fact.Observation
				if c.score != "" {
					observed = append(observed, lookUp(t, p, "credit_check", c.score, 1, 0))
				}
				if d, _ := pay(t, p, forty, observed...); d.Verdict != action.Review || d.Reviewers != c.want {
					t.Errorf("want %d reviewers: %+v", c.want, d)
				}
			}
		})
	}
	for text, want := range map[string]string{"deny: true, reviewers: 2": "nobody reviews", "review: true, reviewers: 0": "from 1 to", "review: true, reviewers: two": "number"} {
		if _, err := policy.Parse("policy.yaml", []byte(bank+rule(text)), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAModelsLimitsAreNotDrawn(t *testing.T) {
	p, err := withModel(t, bank, limits)
	if err != nil {
		t.Fatal(err)
	}
	d, facts := pay(t, p, forty, lookUp(t, p, "credit_check", "0.46", 1, 0))
	if got := p.Picture(t.Context(), call(t, "bank/pay", forty), facts, d); got.Summary != d.Reason || sketch(got) != "0.36<0.46<0.56" || got.Gauges[0].Caveat == "" {
		t.Errorf("%+v", got)
	}
}
