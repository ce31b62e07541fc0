package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func (a *app) actionCommand() *cobra.Command {
	return group("action", "See actions, cancel those that wait, and resolve uncertain ones",
		a.actionList(), a.actionShow(), a.actionCancel(), a.actionResolve(), a.actionFollowUp())
}

func (a *app) actionList() *cobra.Command {
	var filter client.ActionFilter
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the actions that are waiting, under way or uncertain",
		Args:  cobra.MatchAll(arguments(0, 0), notEmpty("mandate")),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			open, err := collect(op.Actions(cmd.Context(), filter))
			if err != nil {
				return mandateError(err)
			}
			return a.show(cmd, open, func(p *page) {
				if len(open) == 0 {
					p.line("No action is open.")
					return
				}
				p.row("ACTION", "STATE", "MANDATE", "TOOL")
				for _, o := range open {
					p.row(o.ID, o.State, o.Mandate, o.Tool)
				}
				if slices.ContainsFunc(open, func(o client.Action) bool { return o.State == "uncertain" }) {
					p.line("")
					p.line("An uncertain one may have taken effect. Check with its server, then see `proviso action resolve --help`.")
				}
			})
		}),
	}
	cmd.Flags().StringVar(&filter.Mandate, "mandate", "", "only those of the mandate `ID` and all below it")
	_ = cmd.RegisterFlagCompletionFunc("mandate", a.completeMandates())
	return cmd
}

func (a *app) actionShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ACTION",
		Short:             "Show where an action stands, and its history",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeActions(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) (err error) {
			var view struct {
				client.Action
				Reason  string      `json:"reason,omitzero"`
				History []entryView `json:"history"`
			}
			if view.Action, err = op.Action(cmd.Context(), args[0]); err != nil {
				return actionError(err)
			}
			for e, err := range op.Entries(cmd.Context(), client.EntryFilter{Action: view.ID}) {
				entry, err := viewEntry(e, err)
				if err != nil {
					return err
				}
				view.History = append(view.History, entry)
			}
			view.Reason = lastReason(cmd.Context(), op, view.History)
			return a.show(cmd, view, func(p *page) {
				describeAction(p, view.Action, view.Reason)
				p.line("")
				for _, e := range view.History {
					p.line("%s", summarize(e.Entry))
				}
				p.line("")
				p.line("`proviso ledger show %s` has its arguments and grounds.", view.ID)
			})
		}),
	}
}

// lastReason says why the rules have refused or held an action, unless that is erased or may
// not be read. Where a cut or a budget had the last word, their reason would mislead.
func lastReason(ctx context.Context, op *client.Operator, history []entryView) string {
	if len(history) == 0 {
		return ""
	}
	last := history[len(history)-1]
	if last.Kind != ledger.Request && !slices.Contains([]action.Code{action.Denied, action.FactMissing, action.InvalidArguments}, last.Code) {
		return ""
	}
	var grounds client.Grounds
	if e, err := op.Entry(ctx, last.Index); err != nil || json.Unmarshal([]byte(e.Payloads[string(ledger.Grounds)]), &grounds) != nil {
		return ""
	}
	return grounds.Reason
}

func describeAction(p *page, o client.Action, reason string) {
	p.row("Action", o.ID)
	p.row("Mandate", o.Mandate)
	p.row("Tool", cmp.Or(o.Tool, "-"))
	p.row("State", strings.TrimSuffix(o.State+": "+o.Code, ": "))
	if reason != "" {
		p.row("Reason", reason)
	}
	p.row("Attempts", o.Attempts)
	if !o.Due.IsZero() {
		p.row("Due", timestamp(o.Due))
	}
	if o.Active && !o.Expires.IsZero() {
		p.row("Expires", timestamp(o.Expires))
	}
	if o.Successor != "" {
		p.row("Successor", o.Successor)
	}
	p.block("Result", layOut(o.Result))
	p.block("Error", layOut(o.Error))
}

func (a *app) actionCancel() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ACTION",
		Short:             "Withdraw an action that is queued or under review",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeActions(client.StateQueued, client.StatePending, client.StateApproved),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			o, err := op.Cancel(cmd.Context(), args[0])
			if err != nil {
				return actionError(err)
			}
			return a.show(cmd, o, func(p *page) {
				if o.State == client.StateCancelled {
					p.line("Cancelled %s. It will not run.", o.ID)
				} else {
					p.line("%s will not be tried again, but an earlier attempt was sent: it is %s.", o.ID, o.State)
				}
			})
		}),
	}
}

func actionError(err error) error {
	return hint(err, "`proviso activity` has the latest, and `proviso action list` those that are open")
}
