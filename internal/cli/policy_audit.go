package cli

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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
