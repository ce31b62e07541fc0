package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) actionCommand() *cobra.Command {
	return group("action", "See open actions, and resolve uncertain ones", a.actionList(), a.actionResolve())
}

func (a *app) actionList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the actions that are waiting, under way or uncertain",
		Args:  arguments(0, 0),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			open, err := state.OpenActions(cmd.Context(), "")
			if err != nil {
				return err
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
			})
		}),
	}
}

func (a *app) actionResolve() *cobra.Command {
	var outcome, note string
	outcomes := []string{string(action.Applied), string(action.Rejected)}
	cmd := &cobra.Command{
		Use:   "resolve ACTION --outcome applied|rejected --note TEXT",
		Short: "Say what became of an uncertain action",
		Long: `Say what became of an uncertain action, after checking with its server. The
ledger keeps this as your statement. The identical call may then be made again.`,
		Args: cobra.MatchAll(arguments(1, 1), func(cmd *cobra.Command, _ []string) error {
			if outcome != outcomes[0] && outcome != outcomes[1] || strings.TrimSpace(note) == "" {
				return usageError(cmd, errors.New("say whether it took effect (applied) or not (rejected), and how you know"))
			}
			return nil
		}),
		ValidArgsFunction: a.completeActions(action.Unresolved),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, args []string) error {
			if err := state.Resolve(action.ID(args[0]), action.Outcome(outcome), operator(), note); err != nil {
				return refused(err)
			}
			return a.show(cmd, map[string]string{"action": args[0], "outcome": outcome}, func(p *page) {
				p.line("Resolved %s as %s, on your word.", args[0], outcome)
			})
		}),
	}
	cmd.Flags().StringVar(&outcome, "outcome", "", "applied if it took effect, rejected if it did not")
	cmd.Flags().StringVar(&note, "note", "", "how you know, for the ledger")
	_ = cmd.RegisterFlagCompletionFunc("outcome", cobra.FixedCompletions(outcomes, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
