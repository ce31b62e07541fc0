package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/report"
)

func (a *app) reportCommand() *cobra.Command {
	var entry int64
	var out string
	cmd := &cobra.Command{
		Use:               "report ID",
		Short:             "Show the report of an earlier stop again",
		Long:              "Show the report of an earlier stop again. It scans nothing and changes nothing.\nExit status 0 means that its status was stopped, and that it is not out of date.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			r, err := op.Report(cmd.Context(), args[0], entry)
			if err != nil {
				return err
			}
			unsaved := a.present(cmd, op, args[0], r, out)
			news, err := outdated(cmd.Context(), op, args[0], r)
			if news != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "proviso:", news)
			}
			if err := errors.Join(unsaved, err); err != nil {
				return err
			}
			if news != "" { // a script must not act on a "stopped" that the ledger has since put in doubt
				return errSaidNo
			}
			return unlessStopped(r)
		}),
	}
	cmd.Flags().Int64Var(&entry, "entry", 0, "the report with this ledger `INDEX`, instead of the latest")
	cmd.Flags().StringVarP(&out, "out", "o", "", outUsage)
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func unlessStopped(r client.StopReport) error {
	if r.Status != string(report.Stopped) {
		return errSaidNo
	}
	return nil
}

// present shows the report even where its evidence cannot be saved.
func (a *app) present(cmd *cobra.Command, op *client.Operator, id string, r client.StopReport, out string) (unsaved error) {
	if cmd.Flags().Changed("out") {
		if err := saveEvidence(cmd.Context(), op, id, r.Entry, out); err != nil {
			out, unsaved = "", fmt.Errorf("the evidence is not saved: %w\nIt is not lost: `proviso report %s --entry %d --out DIR` saves it", err, id, r.Entry)
		}
	}
	if a.json {
		return errors.Join(unsaved, writeJSON(cmd.OutOrStdout(), r))
	}
	return errors.Join(unsaved, writeReport(cmd.OutOrStdout(), r.JSON, out))
}

// outdated says what the ledger has learnt about a report's actions since it was made, if anything.
func outdated(ctx context.Context, op *client.Operator, id string, r client.StopReport) (string, error) {
	var scope struct {
		Tree []struct {
			ID mandate.ID `json:"id"`
		} `json:"tree"`
	}
	if err := json.Unmarshal(r.JSON, &scope); err != nil {
		return "", err
	}
	tree := map[mandate.ID]bool{}
	for _, m := range scope.Tree {
		tree[m.ID] = true
	}
	var news int
	var last int64
	var next string
	for entry, err := range op.Entries(ctx, client.EntryFilter{From: r.Entry + 1}) {
		var e ledger.Entry
		if err == nil {
			e, err = ledger.Decode(entry.Fields)
		}
		switch {
		case err != nil:
			return "", fmt.Errorf("cannot tell whether the report is out of date: %w", err)
		case e.Kind == ledger.Rollback || e.Kind == ledger.Recovery: // entries of any mandate may have been lost
			return fmt.Sprintf("this report is out of date: it speaks as of entry %d, and entry %d tells of a restore or rollback since; run `proviso stop %s` again",
				r.Entry, e.Index, id), nil
		case !tree[e.Mandate]:
		case e.Kind == ledger.Late || e.Kind == ledger.Resolution || e.Conflict:
			news, last, next = news+1, e.Index, "run `proviso stop "+id+"` again"
		case e.Kind == ledger.Report && string(e.Mandate) == id:
			next = "`proviso report " + id + "` gives a newer one"
		}
	}
	if news == 0 {
		return "", nil
	}
	return fmt.Sprintf("this report is out of date: it speaks as of entry %d, and %s came after it, the last at entry %d; %s",
		r.Entry, phrase.Count(news, "late answer, resolution or conflict", "late answers, resolutions or conflicts"), last, next), nil
}
