package policy

import (
	"fmt"
	"math"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// StandIn is a policy in which a model has taken the place of one written rule,
// for offline work. The other rules stay.
type StandIn struct {
	Lipschitz, Smoothed *Policy
	test                *learned // in Lipschitz
}

// ParseStandIn is [Parse], with a model for the named rule.
func ParseStandIn(name string, src []byte, read Reader, ruleName string, m *model.Model) (*StandIn, error) {
	replace := func() (*parser, *rule, error) {
		p := &parser{reader: read}
		r, err := p.parseForRule(name, src, ruleName)
		if err != nil {
			return nil, nil, err
		}
		if r.verdict != action.Allow || r.learned() {
			return nil, nil, fmt.Errorf("%.80q is not a written allow rule; name the one that the model was trained from", ruleName)
		}
		test, err := p.bind(r, m)
		if err != nil {
			return nil, nil, fmt.Errorf("the model does not fit the rule %.80q: %w", ruleName, err)
		}
		r.test, p.plans = test, cache[tool.Name, *plan]{} // parsing may have planned with the written rule
		return p, r, nil
	}
	plain, r, err := replace()
	if err != nil {
		return nil, err
	}
	s := &StandIn{Lipschitz: plain.Policy, test: r.test.(*learned)}
	smoothed, r, err := replace()
	if err != nil {
		return nil, err
	}
	usual, _ := yamlfile.Parse(name, []byte("horizon: 100000"))
	s.Smoothed = smoothed.Policy
	return s, smoothed.smooth(r, usual)
}

// Score returns the model's score on facts that were given to Lipschitz, or NaN if it has none.
func (s *StandIn) Score(c *Call, f Facts) float64 {
	at, err := f.situation()
	if err != nil || f.Complete() != nil || !slices.ContainsFunc(f.plan.rules, func(r applied) bool { return r.test == s.test }) {
		return math.NaN()
	}
	t := trials.Get().(*trial)
	defer t.release()
	t.start(c, f, at)
	t.load()
	record := make([]float64, len(s.test.inputs))
	for i, in := range s.test.inputs {
		if record[i], err = in.encode(in.read.Eval(&t.scope)); err != nil {
			return math.NaN()
		}
	}
	var score [1]float32
	s.test.model.Score(score[:], record)
	return float64(score[0])
}
