package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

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
