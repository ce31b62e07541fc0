package cli

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// warnIfOutdated tells of what the ledger has learnt about a report's actions since it was made.
func warnIfOutdated(cmd *cobra.Command, op *client.Operator, id string, r client.StopReport) error {
	var scope struct {
		Tree []struct {
			ID mandate.ID `json:"id"`
		} `json:"tree"`
	}
	if err := json.Unmarshal(r.JSON, &scope); err != nil {
		return err
	}
	tree := map[mandate.ID]bool{}
	for _, m := range scope.Tree {
		tree[m.ID] = true
	}
	var news int
	var last int64
	var next string
	for entry, err := range op.Entries(cmd.Context(), client.EntryFilter{From: r.Entry + 1}) {
		var e ledger.Entry
		if err == nil {
			e, err = ledger.Decode(entry.Fields)
		}
		switch {
		case err != nil:
			return fmt.Errorf("cannot tell whether the report is out of date: %w", err)
		case !tree[e.Mandate]:
		case e.Kind == ledger.Late || e.Kind == ledger.Resolution || e.Conflict:
			news, last, next = news+1, e.Index, "run `proviso stop "+id+"` again"
		case e.Kind == ledger.Report && string(e.Mandate) == id:
			next = "`proviso report " + id + "` gives a newer one"
		}
	}
	if news > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "proviso: this report is out of date: it speaks as of entry %d, and %s came after it, the last at entry %d; %s\n",
			r.Entry, count(news, "late answer, resolution or conflict", "late answers, resolutions or conflicts"), last, next)
	}
	return nil
}
