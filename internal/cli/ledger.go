package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func (a *app) ledgerCommand() *cobra.Command {
	return group("ledger", "Read and verify the record of all that happened",
		a.ledgerTail(), a.ledgerShow(), a.ledgerExport(), a.ledgerVerify(), a.ledgerCheckpoint(), a.ledgerKey(), a.ledgerRotate(), a.ledgerErase())
}

func (a *app) ledgerTail() *cobra.Command {
	var last uint32
	var follow bool
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print the last entries, one to a line",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			whole, err := op.Ledger(cmd.Context())
			if err != nil {
				return err
			}
			next := max(0, whole.Entries-int64(last))
			for e, err := range op.Entries(cmd.Context(), client.EntryFilter{From: next, Follow: follow}) {
				view, err := viewEntry(e, err)
				if err != nil || !follow && e.Index >= whole.Entries {
					return err
				}
				if err := a.show(cmd, view, func(p *page) { p.line("%s", summarize(view.Entry)) }); err != nil {
					return err
				}
				next = e.Index + 1
			}
			if next < whole.Entries {
				return no(fmt.Errorf("ledger entry %d is missing: run `proviso ledger verify`", next))
			}
			return nil
		}),
	}
	cmd.Flags().Uint32VarP(&last, "limit", "n", 20, "start `N` entries from the end")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new entries")
	return cmd
}

// entryView is an entry with its payloads.
type entryView struct {
	ledger.Entry
	Payloads map[ledger.PayloadName]any `json:"payloads,omitempty"`

	raw map[string]string
}

func (a *app) ledgerShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show INDEX|ACTION",
		Short: "Show one entry, or every entry about an action, with payloads",
		Args:  arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			views, err := findEntries(cmd.Context(), op, args[0])
			if err != nil {
				return err
			}
			return a.show(cmd, views, func(p *page) {
				for i, view := range views {
					if i > 0 {
						p.line("")
					}
					view.describe(p)
				}
			})
		}),
	}
}

func findEntries(ctx context.Context, op *client.Operator, what string) (views []entryView, err error) {
	var found []client.Entry
	if index, notIndex := strconv.ParseInt(what, 10, 64); notIndex == nil {
		found = []client.Entry{{Index: index}}
	} else if what != "" {
		found, err = collect(op.Entries(ctx, client.EntryFilter{Action: what}))
	}
	const where = "`proviso ledger tail` has the latest"
	if err == nil && len(found) == 0 {
		err = no(fmt.Errorf("the ledger has no entry or action %.80q; %s", what, where))
	}
	for _, e := range found {
		view, err := viewEntry(op.Entry(ctx, e.Index))
		if err != nil {
			return nil, hint(err, where)
		}
		views = append(views, view)
	}
	return views, err
}

// viewEntry takes what a call of the API returned.
func viewEntry(e client.Entry, err error) (entryView, error) {
	view := entryView{Payloads: map[ledger.PayloadName]any{}, raw: e.Payloads}
	if err != nil {
		return view, err
	}
	for key, text := range e.Payloads {
		// Refused arguments need not be JSON that every reader takes alike.
		if name := ledger.PayloadName(key); name == ledger.Note || name == ledger.Source || !jsontext.Value(text).IsValid() {
			view.Payloads[name] = text
		} else {
			view.Payloads[name] = jsontext.Value(text)
		}
	}
	view.Entry, err = ledger.Decode(e.Fields)
	return view, err
}
