package cli

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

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
