package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) sessionCommand() *cobra.Command {
	return group("session", "See who is signed in to the console, and sign them out", a.sessionList(), a.sessionEnd())
}

func (a *app) sessionList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the open sessions",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			all, err := collect(op.Sessions(cmd.Context()))
			if err != nil {
				return err
			}
			slices.SortFunc(all, func(x, y client.Session) int { return x.Started.Compare(y.Started) })
			return a.show(cmd, all, func(p *page) {
				if len(all) == 0 {
					p.line("Nobody is signed in. `proviso console` prints a link.")
					return
				}
				p.row("SESSION", "NAME", "ROLE", "STARTED", "EXPIRES")
				for _, s := range all {
					p.row(s.ID, s.Name, s.Role, timestamp(s.Started), timestamp(s.Expires))
				}
			})
		}),
	}
}

func (a *app) sessionEnd() *cobra.Command {
	return &cobra.Command{
		Use:   "end ID",
		Short: "End a session, whose token stops working at once",
		Args:  arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			if err := op.EndSession(cmd.Context(), args[0]); err != nil {
				return hint(err, "`proviso session list` has their IDs")
			}
			return a.show(cmd, map[string]string{"ended": args[0]}, func(p *page) { p.line("Ended %s.", args[0]) })
		}),
	}
}
