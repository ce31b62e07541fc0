package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) ledgerCommand() *cobra.Command {
	return group("ledger", "Read and verify the record of all that happened",
		a.ledgerTail(), a.ledgerShow(), a.ledgerVerify(), a.ledgerCheckpoint(), a.ledgerKey())
}

func (a *app) ledgerTail() *cobra.Command {
	var last uint32
	var follow bool
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print the last entries, one to a line",
		Args:  arguments(0, 0),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			end, err := state.Size(cmd.Context())
			next := max(0, end-int64(last))
			for err == nil && (next < end || follow) {
				var entries []ledger.Entry
				if entries, err = state.Entries(cmd.Context(), next, 1000); err != nil {
					break
				}
				if len(entries) == 0 && next < end {
					return no(fmt.Errorf("ledger entry %d is missing: run `proviso ledger verify`", next))
				}
				for _, e := range entries {
					if !follow && e.Index >= end {
						return nil
					}
					if err := a.show(cmd, e, func(p *page) { p.line("%s", summarize(e)) }); err != nil {
						return err
					}
					next = e.Index + 1
				}
				if follow && len(entries) == 0 {
					err = state.Await(cmd.Context(), next)
				}
			}
			return err
		}),
	}
	cmd.Flags().Uint32VarP(&last, "lines", "n", 20, "start `N` entries from the end")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new entries")
	return cmd
}

// summarize gives an entry on one line.
func summarize(e ledger.Entry) string {
	words := []string{fmt.Sprintf("%6d  %s  %-12s", e.Index, timestamp(e.Time), e.Kind)}
	add := func(prefix, word string) {
		if word != "" {
			words = append(words, prefix+word)
		}
	}
	add("", string(e.Mandate))
	add("", string(e.Action))
	add("", string(e.Tool))
	switch {
	case e.Terms != nil:
		add("", fmt.Sprintf("%q for %s", e.Terms.Name, shorten(e.Terms.Tools.String(), 60)))
		add("under ", string(e.Terms.Parent))
	case e.Kind == ledger.Policy:
		add("version ", shorten(e.Policy, 13))
	case e.Code != "" || e.Outcome != "":
		add("", string(e.Code)+string(e.Outcome))
	case e.Kind == ledger.Intent && e.Verdict != nil && *e.Verdict == action.Review:
		add("", "approved")
	default:
		add("", string(e.Category))
	}
	add("rule ", e.Rule)
	add("by ", e.By)
	return strings.Join(words, " ")
}

// entryView is an entry with its payloads.
type entryView struct {
	ledger.Entry
	Payloads map[ledger.PayloadName]any `json:"payloads,omitempty"`

	raw map[ledger.PayloadName][]byte
}

func (a *app) ledgerShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show INDEX|ACTION",
		Short: "Show one entry, or every entry about an action, with payloads",
		Args:  arguments(1, 1),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, args []string) error {
			entries, err := findEntries(cmd.Context(), state, args[0])
			if err != nil {
				return refused(err)
			}
			views := make([]entryView, len(entries))
			for i, e := range entries {
				if views[i], err = viewEntry(cmd.Context(), state, e); err != nil {
					return refused(err)
				}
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

func findEntries(ctx context.Context, state *gateway.State, what string) (entries []ledger.Entry, err error) {
	if index, notIndex := strconv.ParseInt(what, 10, 64); notIndex != nil {
		entries, err = state.History(ctx, action.ID(what))
	} else if entries, err = state.Entries(ctx, index, 1); len(entries) > 0 && entries[0].Index != index {
		entries = nil
	}
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("the ledger has no entry or action %.80q: `proviso ledger tail` has the latest", what)
	}
	return entries, err
}

func viewEntry(ctx context.Context, state *gateway.State, e ledger.Entry) (entryView, error) {
	raw, err := state.Payloads(ctx, e)
	view := entryView{Entry: e, Payloads: map[ledger.PayloadName]any{}, raw: raw}
	for name, data := range raw {
		// Refused arguments need not be JSON that every reader takes alike.
		if name == ledger.Note || name == ledger.Source || !jsontext.Value(data).IsValid() {
			view.Payloads[name] = string(data)
		} else {
			view.Payloads[name] = jsontext.Value(data)
		}
	}
	return view, err
}

func (v entryView) describe(p *page) {
	p.line("%s", strings.TrimSpace(summarize(v.Entry)))
	for _, name := range []ledger.PayloadName{ledger.Args, ledger.Grounds, ledger.Result, ledger.Error, ledger.Note, ledger.Source} {
		data, kept := v.raw[name]
		label := strings.ToUpper(string(name[:1])) + string(name[1:])
		var grounds action.Grounds
		switch _, isText := v.Payloads[name].(string); {
		case v.Digests[name] == "":
		case !kept:
			p.row(label, "(erased)")
		case isText:
			p.block(label, string(data))
		case name == ledger.Grounds && json.Unmarshal(data, &grounds) == nil:
			describeGrounds(p, grounds, grounds.Now)
		default:
			p.block(label, layOut(data))
		}
	}
}
