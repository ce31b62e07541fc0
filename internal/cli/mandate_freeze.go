package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) mandateFreeze() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "freeze ID | --server NAME | --all",
		Short: "Pause a mandate and all below it, a server, or everything",
		Long: `Pause a mandate and all below it, a server, or everything. Once this returns,
no process starts another action there. Queued work and reviews are kept for
the thaw, though their time runs on. An attempt under way is not recalled.`,
	}
	return a.withScope(cmd, func(cmd *cobra.Command, op *client.Operator, f client.Freeze) error {
		state, err := op.Freeze(cmd.Context(), f)
		if err != nil && !saidNo(err) {
			return fmt.Errorf("%s may NOT be frozen; try again: %w", describeScope(f.Scope), err)
		}
		if err != nil {
			return err
		}
		return a.show(cmd, state, func(p *page) {
			if state.Already {
				p.line("Already frozen: %s.", describeScope(f.Scope))
			} else {
				p.line("Froze %s. Nothing starts there until `proviso mandate thaw`.", describeScope(f.Scope))
			}
		})
	})
}

func (a *app) mandateThaw() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "thaw ID | --server NAME | --all",
		Short: "End a freeze",
		Long:  `End the one freeze that is named. --all ends "freeze --all", and leaves the others.`,
	}
	return a.withScope(cmd, func(cmd *cobra.Command, op *client.Operator, f client.Freeze) error {
		state, err := op.Thaw(cmd.Context(), f)
		if err != nil {
			return err
		}
		others, err := collect(op.Frozen(cmd.Context()))
		return errors.Join(err, a.show(cmd, state, func(p *page) {
			if state.Already {
				p.line("There was no freeze of %s.", describeScope(f.Scope))
			} else {
				p.line("Thawed %s.", describeScope(f.Scope))
			}
			for _, scope := range others {
				p.row("Still frozen", describeScope(scope))
			}
		}))
	})
}

// withScope gives a command the argument and the flags that name a scope.
func (a *app) withScope(cmd *cobra.Command, run func(*cobra.Command, *client.Operator, client.Freeze) error) *cobra.Command {
	var f client.Freeze
	cmd.Flags().StringVar(&f.Server, "server", "", "the server of this `NAME`")
	cmd.Flags().BoolVar(&f.All, "all", false, "everything")
	cmd.Flags().StringVar(&f.Note, "note", "", noteUsage)
	cmd.ValidArgsFunction = a.completeMandates()
	cmd.Args = cobra.MatchAll(arguments(0, 1), notEmpty("server"), func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && args[0] != "" && f.Scope == (client.Scope{}) {
			f.Mandate = args[0]
		} else if len(args) == 1 || f.All == (f.Server != "") {
			return usageError(cmd, errors.New("give exactly one of a mandate's ID, --server and --all"))
		}
		return nil
	})
	cmd.RunE = a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
		err := run(cmd, op, f)
		if f.Mandate != "" {
			return mandateError(err)
		}
		return err
	})
	return cmd
}

func (a *app) mandateFrozen() *cobra.Command {
	return &cobra.Command{
		Use:   "frozen",
		Short: "List what is frozen",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			scopes, err := collect(op.Frozen(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, scopes, func(p *page) {
				if len(scopes) == 0 {
					p.line("Nothing is frozen.")
				}
				for _, scope := range scopes {
					p.row("Frozen", describeScope(scope))
				}
			})
		}),
	}
}

func describeScope(s client.Scope) string {
	switch {
	case s.Mandate != "":
		return s.Mandate + " and all below it"
	case s.Server != "":
		return "the server " + s.Server
	}
	return "everything"
}
