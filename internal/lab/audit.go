package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/binomial"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Share is a count out of a total, with a two-sided 95% interval for its rate.
type Share struct {
	Count int     `json:"count"`
	Of    int     `json:"of"`
	Rate  float64 `json:"rate"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func share(count, of int) Share {
	return Share{count, of, float64(count) / float64(max(of, 1)), binomial.Lower(count, of, 0.025), binomial.Upper(count, of, 0.025)}
}

func (s Share) String() string {
	if s.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%s (%s to %s)", Percent(s.Rate), Percent(s.Low), Percent(s.High))
}

// Percent writes a rate, and never as 0% unless it is.
func Percent(rate float64) string {
	if rate < 0.001 {
		return fmt.Sprintf("%s%%", numeral(significant(100*rate, 2)))
	}
	return fmt.Sprintf("%.1f%%", 100*rate)
}

// Gate is a way to let calls run unattended, which an audit holds against the certificate.
type Gate struct {
	Name   string
	Allows func(*Record, policy.Grade) bool
}

// Gates returns those that follow from the policy alone.
func Gates() []Gate {
	return []Gate{
		{"point", func(_ *Record, g policy.Grade) bool { return g.Category != action.Unsafe }},
		{"marginal", func(_ *Record, g policy.Grade) bool { return passesEachAlone(g) }},
		{"certified", func(_ *Record, g policy.Grade) bool { return g.Category == action.Robust }},
	}
}

func passesEachAlone(g policy.Grade) bool {
	return g.Category == action.Robust || g.Category == action.Joint || g.Category == action.Unproven && g.Alone >= 1
}

// Categories are in the order in which they apply.
var Categories = []action.Category{action.Unsafe, action.Fault, action.Drift, action.Joint, action.Unproven, action.Robust}

// Audit is how a policy fares on records.
type Audit struct {
	Records    int                       `json:"records"`
	Categories map[action.Category]Share `json:"categories"`
	Autonomy   Share                     `json:"autonomy"`
	Gates      []GateAudit               `json:"gates"`
	Sweep      []SweepStep               `json:"sweep"`
	Notes      []string                  `json:"notes"`
}

// GateAudit is what one gate would have done.
type GateAudit struct {
	Name        string `json:"name"`
	Allowed     Share  `json:"allowed"`
	FalseAllows Share  `json:"false_allows"`          // of those allowed, the ones that are not robust
	Bad         *Share `json:"bad_outcomes,omitzero"` // of those allowed whose outcome is known

	Attacks *Attacked `json:"attacks,omitzero"`
}

// SweepStep is the audit at a multiple of the declared drift.
type SweepStep struct {
	Times    float64 `json:"times"`
	Autonomy Share   `json:"autonomy"`
	Joint    Share   `json:"joint"`
	Point    Share   `json:"point_false_allows"`
	Marginal Share   `json:"marginal_false_allows"`
}

const sweepSteps = 9 // from 0 to policy.MaxGrowth

func sweepTimes(step int) float64 { return policy.MaxGrowth * float64(step) / (sweepSteps - 1) }

// auditor holds counts alone, so an audit's memory does not grow with its records.
type auditor struct {
	policy     *policy.Policy
	gates      []Gate
	given      policy.Facts
	needsFacts map[tool.Name]bool

	records, factless int
	categories        [6]int
	byGate            []struct{ allowed, wrongly, known, bad int }
	sweep             [sweepSteps]struct{ marginal, robust int }
	invalid, failing  trouble
}

// trouble counts records of one kind, and describes the first.
type trouble struct {
	count int
	first string
}

func (t *trouble) add(r *Record, problem any) {
	if t.count++; t.count == 1 {
		t.first = fmt.Sprintf("%s: %v", r.place(), problem)
	}
}

// RunAudit grades records. If they have an extra value, it says whether the outcome was bad.
func RunAudit(p *policy.Policy, records Records, gates []Gate) (*Audit, error) {
	a := auditor{policy: p, gates: gates, needsFacts: map[tool.Name]bool{}}
	a.byGate = slices.Grow(a.byGate, len(gates))[:len(gates)]
	if err := records(a.add); err != nil {
		return nil, err
	}
	if a.records == 0 && a.invalid.count > 0 {
		return nil, fmt.Errorf("every record has an invalid fact, first at %s", a.invalid.first)
	}
	if a.records == 0 {
		return nil, errors.New("there is no record of a tool whose rules need a fact; check the input and --tool")
	}
	return a.report(), nil
}

func (a *auditor) add(r *Record) error {
	needs, met := a.needsFacts[r.Call.Tool]
	if !met {
		if needs = len(a.policy.Inputs(r.Call.Tool)) > 0; len(a.needsFacts) < 4096 {
			a.needsFacts[r.Call.Tool] = needs
		}
	}
	if !needs {
		a.factless++
		return nil
	}
	facts, err := r.given(a.policy, &a.given)
	if invalid := facts.Invalid(); invalid != nil { // more likely a row of totals or units than a call
		a.invalid.add(r, invalid)
		return nil
	}
	var bad, known bool
	if err == nil && len(r.Extra) > 0 && r.Extra[0] != nil {
		if bad, known = truths[strings.ToLower(fmt.Sprint(r.Extra[0]))]; !known {
			err = fmt.Errorf("the outcome is %.80q; write true or 1 for a bad one, and false or 0 for a good one", fmt.Sprint(r.Extra[0]))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.place(), err)
	}
	g := a.policy.Grade(&r.Call, repeatably(a.policy, &r.Call, facts))
	a.records++
	a.categories[slices.Index(Categories, g.Category)]++
	for i, gate := range a.gates {
		if count := &a.byGate[i]; gate.Allows(r, g) {
			count.allowed++
			count.wrongly += one(g.Category != action.Robust)
			count.known += one(known)
			count.bad += one(bad)
		}
	}
	if g.Category == action.Unsafe {
		a.explain(r, facts)
	} else if g.Category != action.Fault {
		a.addToSweep(g)
	}
	return nil
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// explain looks for records that are unsafe only because the input lacks something.
func (a *auditor) explain(r *Record, facts policy.Facts) {
	const examined = 200 // wording a reason is slow
	if a.categories[0] <= examined && a.failing.count == 0 && r.Recalled == nil {
		if reason := a.policy.Decide(&r.Call, facts).Reason; strings.Contains(reason, "cannot be evaluated") || strings.Contains(reason, "which is missing") {
			a.failing.add(r, reason)
		}
	}
}

func (a *auditor) addToSweep(g policy.Grade) {
	for i := range a.sweep {
		times := sweepTimes(i)
		marginal, robust := g.Alone >= times, g.Together >= times
		if times == 1 { // where the category has settled a tie, as a radius cannot
			marginal, robust = passesEachAlone(g), g.Category == action.Robust
		}
		a.sweep[i].marginal += one(marginal)
		a.sweep[i].robust += one(robust)
	}
}

func (a *auditor) report() *Audit {
	report := &Audit{Records: a.records, Categories: map[action.Category]Share{}}
	for i, category := range Categories {
		report.Categories[category] = share(a.categories[i], a.records)
	}
	report.Autonomy = report.Categories[action.Robust]
	for i, count := range a.byGate {
		g := GateAudit{Name: a.gates[i].Name, Allowed: share(count.allowed, a.records), FalseAllows: share(count.wrongly, count.allowed)}
		if count.known > 0 {
			g.Bad = new(share(count.bad, count.known))
		}
		report.Gates = append(report.Gates, g)
	}
	if slices.ContainsFunc(a.policy.Summary().Facts, func(f policy.FactSummary) bool { return f.Drift > 0 }) {
		safe := a.records - a.categories[0]
		for i, s := range a.sweep {
			joint := s.marginal - s.robust
			report.Sweep = append(report.Sweep, SweepStep{sweepTimes(i), share(s.robust, a.records), share(joint, a.records), share(safe-s.robust, safe), share(joint, s.marginal)})
		}
	}
	if a.factless > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("calls whose rules need no fact are left out: %d", a.factless))
	}
	if a.invalid.count > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("records with an invalid fact, which a gateway would deny, are left out: %d, first at %s", a.invalid.count, a.invalid.first))
	}
	if a.failing.count > 0 {
		report.Notes = append(report.Notes, "records on which a rule fails count as unsafe, and the input may lack something that the rules read, as at "+a.failing.first+
			"; mend that record, or name the column with --column")
	}
	return report
}
