package cli

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (a *app) policyAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [RECORDS...]",
		Short: "Find where a policy is fragile, and how often that matters",
		Long: `Without records, find the gaps: where a call passes a check of its labels and a
check of its numbers, but fails if both are wrong at once.

With records, give the share of each category, and compare the certified gate with
a point gate and with separate (marginal) checks, over a range of drift. Records
are CSV with columns such as risk.score and args.amount, JSON Lines as for
"policy decide", or the ledger. "-" is standard input.`,
		Example: "  proviso policy audit -p policy.yaml\n  proviso policy audit payments.csv --html audit.html\n  proviso policy audit --ledger",
		Args:    notEmpty("html", "bad", "tool", "model", "rule"),
	}
	format := formatFlags(cmd)
	fromLedger := cmd.Flags().Bool("ledger", false, "take the records from the ledger")
	outcome := cmd.Flags().String("bad", "", "the `COLUMN` that is true or 1 where the outcome was bad")
	html := cmd.Flags().String("html", "", "also write a page with plots to `FILE`")
	compare := comparisonFlags(cmd)
	for _, flag := range []string{"model", "attack", "bad", "column", "set", "decimal"} {
		cmd.MarkFlagsMutuallyExclusive("ledger", flag)
	}
	return a.withPolicy(cmd, func(src policySource, files []string) error {
		f, err := format()
		switch {
		case err != nil:
			return err
		case *fromLedger && len(files) > 0:
			return usageError(cmd, errors.New("give --ledger or files, and not both"))
		case len(files) == 0 && (*outcome != "" || len(f.Columns) > 0):
			return usageError(cmd, errors.New("--bad and --column need a file of records"))
		case len(files) == 0 && *compare != comparison{}:
			return usageError(cmd, errors.New("--model and --attack need a file of records"))
		case *html != "" && !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(*html))):
			return fmt.Errorf("--html names the file to write, and would overwrite %s; give one such as audit.html", *html)
		case *outcome != "":
			f.Extra = []string{*outcome}
		}
		p, err := gateway.ParsePolicy(src.path, src.text)
		if err != nil {
			return err
		}
		report := lab.Report{Policy: src.path, Version: p.Version()}
		switch {
		case *fromLedger:
			report.Audit, err = a.auditLedger(cmd, p, f)
		case len(files) > 0:
			report.Audit, err = compare.run(src, p, fileRecords(cmd, p, f, files...))
		}
		if err == nil && (report.Audit == nil || *html != "") {
			if report.Audit != nil {
				f.Set = nil // which filled in for columns, and would hide gaps
			}
			text, _ := yamlfile.DecodeText(src.path, src.text) // it has been parsed
			report.Search, err = lab.FindGaps(p, text, f, ticker(cmd, "calls tried"))
		}
		if err == nil && *html != "" {
			err = savePage(*html, report)
		}
		if err != nil {
			return err
		}
		return a.show(cmd, report, func(page *page) {
			if report.Audit != nil {
				describeAudit(page, report.Audit)
			} else {
				describeGaps(page, report.Search)
			}
		})
	})
}

func (a *app) auditLedger(cmd *cobra.Command, p *policy.Policy, f lab.Format) (*lab.Audit, error) {
	lost, first := 0, ""
	audit, err := lab.RunAudit(p, lab.ReadLedger(p, a.ledgerLines(cmd), f.Tool, func(index int64, why error) {
		if lost++; lost == 1 {
			first = fmt.Sprintf("entry %d: %v", index, why)
		}
	}), lab.Gates())
	switch note := fmt.Sprintf("calls that cannot be judged are left out: %d, first at %s", lost, first); {
	case lost > 0 && err != nil:
		return nil, fmt.Errorf("%w\n%s", err, note)
	case lost > 0:
		audit.Notes = append(audit.Notes, note)
	}
	return audit, err
}

func savePage(name string, report lab.Report) error {
	text, err := report.HTML()
	if err == nil {
		err = saveWhole(name, bytes.NewReader(text))
	}
	if err != nil {
		return fmt.Errorf("cannot write the page (%w); give --html a file that can be written", err)
	}
	return nil
}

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
