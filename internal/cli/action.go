package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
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
			return a.show(cmd, view, func(p *page) {
				describeAction(p, view.Action)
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

func describeAction(p *page, o client.Action) {
	p.row("Action", o.ID)
	p.row("Mandate", o.Mandate)
	p.row("Tool", o.Tool)
	p.row("State", strings.TrimSuffix(o.State+": "+o.Code, ": "))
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

func (a *app) actionResolve() *cobra.Command {
	var outcome, note string
	var unreported bool
	outcomes := []string{client.StateApplied, client.StateRejected}
	cmd := &cobra.Command{
		Use:   "resolve ACTION --outcome applied|rejected --note TEXT",
		Short: "Say what became of an uncertain action",
		Long: `Say what became of an uncertain action, after checking with its server. The
ledger keeps this as your statement. The identical call may then be made again.

With --unreported, name a mandate in place of the action. Your statement then
covers each uncertain action in its subtree that someone else was allowed to
perform: an agent's host, another gateway or a cluster.`,
		Args: cobra.MatchAll(arguments(1, 1), func(cmd *cobra.Command, _ []string) error {
			if outcome != outcomes[0] && outcome != outcomes[1] || strings.TrimSpace(note) == "" {
				return usageError(cmd, errors.New("say whether it took effect (applied) or not (rejected), and how you know"))
			}
			return nil
		}),
		ValidArgsFunction: a.completeActions(client.StateUncertain, client.StateAccepted),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			if unreported {
				resolved, err := op.ResolveUnreported(cmd.Context(), args[0], client.Resolution{Outcome: outcome, Note: note})
				if err != nil {
					return mandateError(err)
				}
				return a.show(cmd, resolved, func(p *page) {
					p.line("Resolved %s as %s, on your word.", phrase.Count(resolved.Actions, "action", "actions"), outcome)
				})
			}
			if _, err := op.Resolve(cmd.Context(), args[0], client.Resolution{Outcome: outcome, Note: note}); err != nil {
				return actionError(err)
			}
			return a.show(cmd, map[string]string{"action": args[0], "outcome": outcome}, func(p *page) {
				p.line("Resolved %s as %s, on your word.", args[0], outcome)
			})
		}),
	}
	cmd.Flags().StringVar(&outcome, "outcome", "", "the `OUTCOME`: applied if it took effect, rejected if it did not")
	cmd.Flags().BoolVar(&unreported, "unreported", false, "resolve all that others performed under a mandate, whose ID is the argument")
	cmd.Flags().StringVar(&note, "note", "", "how you know, as `TEXT` for the ledger")
	_ = cmd.RegisterFlagCompletionFunc("outcome", cobra.FixedCompletions(outcomes, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) actionFollowUp() *cobra.Command {
	var f client.FollowUp
	cmd := &cobra.Command{
		Use:   "follow-up ACTION --owner NAME",
		Short: "Say who answers for an action's effect, and what undid it",
		Args: cobra.MatchAll(arguments(1, 1), notEmpty("reversal"), func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(f.Owner) == "" {
				return usageError(cmd, errors.New("a follow-up needs an --owner"))
			}
			return nil
		}),
		ValidArgsFunction: a.completeActions(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			o, err := op.FollowUp(cmd.Context(), args[0], f)
			if err != nil {
				return actionError(err)
			}
			return a.show(cmd, struct {
				Action string `json:"action"`
				client.FollowUp
			}{o.ID, f}, func(p *page) {
				p.line("%s answers for %s.", f.Owner, o.ID)
				if f.Reversal != "" {
					p.line("It was reversed by %s, on your word.", f.Reversal)
				}
			})
		}),
	}
	cmd.Flags().StringVar(&f.Owner, "owner", "", "the `NAME` of the person or team")
	cmd.Flags().StringVar(&f.Reversal, "reversal", "", "the separately authorized `ACTION` that undid it")
	cmd.Flags().StringVar(&f.Note, "note", "", "what is to be done, as `TEXT` for the ledger")
	return cmd
}

func actionError(err error) error { return hint(err, "`proviso action list` has those that are open") }
