package policy_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
)

// Each rule holds throughout in real arithmetic. Where a case has a second
// record, that is within the doubt, and the evaluator refuses it.
func TestWhatOnlyAnEvaluatorBreaks(t *testing.T) {
	const head = `{version: 1, facts: {r: {fields: {x: {}, y: {}, p: {range: [0, 1]}, q: {range: [0, 1]},
		n: {type: integer, scale: 10}, cash: {type: decimal}}, doubt: {%s}}}, rules: [{tools: [a/b], needs: [r], allow: %q}]}`
	c := call(t, "a/b", `{"long":1.`+strings.Repeat("0", 390)+`1}`)
	decide := func(p *policy.Policy, fields string, whatIfs map[string]policy.WhatIf) action.Decision {
		record := object(t, `{"x":0.5,"y":0.7,"p":0.95,"q":0.95,"n":3,"cash":0}`)
		maps.Copy(record, object(t, "{"+fields+"}"))
		facts, err := p.Given("a/b", map[string]any{"r": record}, whatIfs)
		if err != nil || facts.Invalid() != nil {
			t.Fatal(err, facts.Invalid())
		}
		return p.Decide(c, facts)
	}
	for _, tie := range []struct {
		doubt, rule, observed, refused string
		want                           action.Category
	}{
		// The edge as written lies just past the edge in binary.
		{"drift: 0.1", "r.y * 3 <= 2.4", ``, `"y":0.8`, action.Drift},
		{"drift: 0.1", "r.y * -3 >= -2.4", ``, `"y":0.8`, action.Drift},
		{"drift: 0.1", "r.y * 3 >= -2.4", `"y":-0.7`, `"y":-0.8`, action.Drift},
		// The worst point in real arithmetic is not the evaluator's.
		{"drift: 0.125", "26 * r.x - 25 * r.x <= 0.625", ``, `"x":0.6249999999999997`, action.Unproven},
		// Large integers and doubles do not round alike.
		{"drift: 0.4", "r.n * 3 <= r.n * 3.0", `"n":4000000000000000`, `"n":4000000000000003`, action.Unproven},
		{"drift: 0.15", "r.x < 0.55 || double(r.n) <= 9007199254740995", `"n":9007199254740994`, `"n":9007199254740995,"x":0.56`, ""},
		// A decimal grows too long.
		{"drift: 0.1", "r.cash * args.long * args.long * args.long * args.long < 9", ``, `"cash":0.1`, action.Drift},

		// Ties that stand.
		{"drift: 0.625", "9 * r.x + 12 * r.y <= 3.375", `"x":-1,"y":0.25`, ``, action.Robust},
		{"drift: 0.1", "r.y * 2 <= 1.6", ``, ``, action.Robust},
		{"drift: 0.125, shape: box", "r.x * 3 - r.y * 5 <= 1.25", `"y":0.25`, ``, action.Robust},
		{"drift: 0.1", "r.p * 3 + r.q * 5 <= 8", ``, ``, action.Robust},
		{"drift: 0.1", "r.n / 8 <= 0.5", ``, ``, action.Robust},
		{"drift: 0.1", "26 * r.cash - 25 * r.cash <= 0.1", ``, ``, action.Robust},
	} {
		p := parse(t, strings.ReplaceAll(fmt.Sprintf(head, tie.doubt, tie.rule), "\n\t\t", " "))
		if d := decide(p, tie.observed, nil); tie.want != "" && d.Category != tie.want || (d.Verdict == action.Allow) != (tie.refused == "") {
			t.Errorf("%s: got %s, want %s: %s", tie.rule, d.Category, tie.want, d.Reason)
		}
		if exact := map[string]policy.WhatIf{"r": {Drift: new(float64)}}; tie.refused != "" && decide(p, tie.refused, exact).Verdict != action.Deny {
			t.Errorf("%s is not denied at %s", tie.rule, tie.refused)
		}
	}
}
