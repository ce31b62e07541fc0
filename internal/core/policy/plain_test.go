package policy

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlyPlainBoundsGoWithoutTheEvaluator(t *testing.T) {
	for condition, asked := range map[string]bool{
		`r.x + 2 * r.x <= tables.limit[tool] && -args.n < 5`: false,
		`r.x != args.s`:           true,
		`r.x < 1 || args.n < 5`:   true,
		`!(r.x in [1, 2])`:        true,
		`1 / r.x < 5`:             true,
		`args.all(k, r.x < 1)`:    true,
		`r.x < math.sqrt(args.n)`: true,
	} {
		p, err := Parse("policy.yaml", fmt.Appendf(nil, `{version: 1, tables: {limit: {b: 1}}, facts: {r: {fields: {x: {}}, doubt: {drift: 0.1}}},
  rules: [{tools: [a/b], needs: [r], allow: %q}]}`, condition), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Needs(&Call{Tool: "a/b"}).Select(nil, time.Time{}).plan.subtle; got != asked {
			t.Errorf("%s: the evaluator is always asked: %v, want %v", condition, got, asked)
		}
	}
}
