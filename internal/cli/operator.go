package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) operatorCommand() *cobra.Command {
	return group("operator", "Say who may manage a running gateway", a.operatorAdd(), a.operatorList(), a.operatorRemove())
}

func (a *app) operatorAdd() *cobra.Command {
	var role string
	roles := []string{"admin", "reviewer", "auditor", "enforcer", "supplier"}
	cmd := &cobra.Command{
		Use:   "add NAME --role ROLE",
		Short: "Add an operator and print its token, once",
		Long: `Add an operator and print its token, once. An auditor only reads, a reviewer
also answers reviews, and an admin may do everything.`,
		Args: cobra.MatchAll(arguments(1, 1), func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(roles, role) {
				return usageError(cmd, errors.New("choose a --role: admin, reviewer or auditor, or for a program enforcer or supplier"))
			}
			return nil
		}),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			added, err := op.AddOperator(cmd.Context(), args[0], role)
			if err != nil {
				return err
			}
			return a.show(cmd, added, func(p *page) {
				p.row("Operator", added.Name)
				p.row("Role", added.Role)
				p.row("Token", added.Token)
				p.line("")
				p.line("The token is shown only now. Use it as %s with --gateway,", operatorVariable)
				p.line("or as the bearer token for the HTTP API. Never give it to an agent.")
			})
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "the operator's `ROLE`: admin, reviewer, auditor, enforcer or supplier")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) operatorList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the operators",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			all, err := collect(op.Operators(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, all, func(p *page) {
				if len(all) == 0 {
					p.line("There are no operators. `proviso operator add NAME --role ROLE` makes one.")
					return
				}
				p.row("OPERATOR", "ROLE", "ADDED")
				for _, o := range all {
					p.row(o.Name, o.Role, timestamp(o.Added))
				}
			})
		}),
	}
}

func (a *app) operatorRemove() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove an operator, whose token stops working at once",
		Args:  arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			if err := op.RemoveOperator(cmd.Context(), args[0]); err != nil {
				return hint(err, "`proviso operator list` has their names")
			}
			return a.show(cmd, map[string]string{"removed": args[0]}, func(p *page) { p.line("Removed %s.", args[0]) })
		}),
	}
}
