package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/visible"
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
	add("", e.ID)
	switch {
	case e.Terms != nil:
		add("", fmt.Sprintf("%q for %s", e.Terms.Name, visible.Shorten(e.Terms.Tools.String(), 60)))
		add("under ", string(e.Terms.Parent))
		add("subject ", e.Terms.Subject.ID)
	case e.Kind == ledger.Policy:
		add("version ", visible.Shorten(e.Policy, 13))
	case e.Observe && e.Verdict != nil:
		add("would be ", fmt.Sprintf("%s (%s)", e.Verdict, e.Category))
	case e.Kind == ledger.Change && e.ID == "":
		add("", "back as it was pinned")
	case e.Kind == ledger.Freeze || e.Kind == ledger.Thaw:
		if e.Mandate == "" {
			add("", describeScope(client.Scope{Server: e.Server}))
		}
	case e.Step != nil:
		add("", fmt.Sprintf("number %d, on %d fuel", *e.Step, e.Fuel))
	case e.Executor != nil:
		add("", fmt.Sprintf("tier %d, module %s", e.Executor.Tier, visible.Shorten(e.Executor.Module, 13)))
	case e.Kind == ledger.Credential || e.Kind == ledger.SignIn:
		add("", cmp.Or(string(e.Role), "removed"))
	case e.Loss != nil:
		add("", describeLoss(*e.Loss))
	case e.Kind == ledger.Proposal:
		add("due ", timestamp(e.Due))
	case e.Kind == ledger.Erasure && e.Action == "":
		add("before ", timestamp(e.Due))
	case e.Code != "" || e.Outcome != "":
		add("", string(e.Code)+string(e.Outcome))
	case e.Kind == ledger.Intent && e.Intent != 0:
		add("", "further round")
	case e.Kind == ledger.Intent && e.Verdict != nil && *e.Verdict == action.Review:
		add("", "approved")
	default:
		add("", string(e.Category))
	}
	add("to ", string(e.Successor)+e.Key)
	add("see ", string(e.Related))
	add("owner ", e.Owner)
	add("rule ", e.Rule)
	add("at door ", string(e.Door))
	add("with supplied ", strings.Join(e.Supplied, ", "))
	add("by ", e.By)
	if e.Observe {
		add("", "[observe mode]")
	}
	return strings.Join(words, " ")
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

func (v entryView) describe(p *page) {
	p.line("%s", strings.TrimSpace(summarize(v.Entry)))
	for _, name := range []ledger.PayloadName{
		ledger.Args, ledger.Meta, ledger.Grounds, ledger.Result, ledger.Error, ledger.Input, ledger.Output, ledger.Directives, ledger.Note, ledger.Source, ledger.Files,
	} {
		text, kept := v.raw[string(name)]
		label := strings.ToUpper(string(name[:1])) + string(name[1:])
		var grounds client.Grounds
		switch _, isText := v.Payloads[name].(string); {
		case v.Digests[name] == "":
		case !kept:
			p.row(label, "(erased)")
		case isText:
			p.block(label, text)
		case name == ledger.Grounds && json.Unmarshal([]byte(text), &grounds) == nil:
			describeGrounds(p, grounds, grounds.Now)
		default:
			p.block(label, layOut([]byte(text)))
		}
	}
}
