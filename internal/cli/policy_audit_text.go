package cli

import (
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/lab"
)

func describeGaps(p *page, found *lab.Gaps) {
	if len(found.Gaps) == 0 {
		p.line("No gap was found where only a wrong label and drift together break a rule.")
	} else {
		p.line("%s where only a wrong label and drift together break a rule:", phrase.Count(len(found.Gaps), "gap", "gaps"))
	}
	for _, g := range found.Gaps[:min(len(found.Gaps), maxRows)] {
		p.line("")
		p.line("%s, rule %s: %s", g.Tool, g.Rule, g.Span())
		p.row("  where", g.Where())
		if len(g.Held) > 0 {
			p.row("  holding", g.Holding())
		}
		p.row("  witness", g.Story())
	}
	if more := len(found.Gaps) - maxRows; more > 0 {
		p.line("and %d more, which --json lists", more)
	}
	describeNotes(p, found.Notes)
}

func describeNotes(p *page, notes []string) {
	for i, note := range notes {
		if i == 0 {
			p.line("")
		}
		p.line("note: %s", note)
	}
}

func describeAudit(p *page, a *lab.Audit) {
	p.line("%s, of which %s would run unattended. Intervals are 95%%.", phrase.Count(a.Records, "record", "records"), a.Autonomy)
	p.line("")
	p.row("CATEGORY", "RECORDS", "SHARE")
	for _, category := range lab.Categories {
		p.row(category, a.Categories[category].Count, a.Categories[category])
	}
	p.line("")
	heading := ""
	if a.Outcomes() {
		heading = "BAD OUTCOMES"
	}
	p.row("GATE", "ALLOWS", "FALSE ALLOWS", "SHARE OF ITS ALLOWS", heading)
	for _, g := range a.Gates {
		bad := ""
		if g.Bad != nil {
			bad = g.Bad.String()
		}
		p.row(g.Name, lab.Percent(g.Allowed.Rate), g.FalseAllows.Count, g.FalseAllows, bad)
	}
	describeAttacks(p, a)
	for i, s := range a.Sweep {
		if i == 0 {
			p.line("")
			p.row("DRIFT", "AUTONOMY", "JOINT", "FALSE ALLOWS: POINT", "MARGINAL")
		}
		p.row(fmt.Sprintf("%g×", s.Times), lab.Percent(s.Autonomy.Rate), lab.Percent(s.Joint.Rate), lab.Percent(s.Point.Rate), lab.Percent(s.Marginal.Rate))
	}
	describeNotes(p, a.Notes)
}
