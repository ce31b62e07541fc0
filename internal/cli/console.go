package cli

import (
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// The command opens no browser: the link would be among that program's arguments,
// which other accounts can read.
func (a *app) consoleCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link that signs you in to the web console",
		Long: `Print a link that signs you in to the console of "proviso serve", under your own name.
It works once, and for five minutes.`,
		Args: cobra.MatchAll(arguments(0, 0), notEmpty("role")),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			link, err := op.MakeLink(cmd.Context(), role)
			if err != nil {
				return err
			}
			return a.show(cmd, link, func(p *page) {
				p.line("%s", link.URL)
				p.line("")
				p.line("This signs in %s as %s, once, within %s. Show it to nobody else.", link.Name, link.Role, roughly(mandate.LinkLife))
				p.line("The console is up while `proviso serve` runs. If that has --listen, put its address in the link.")
			})
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "sign in with a lesser `ROLE` than your own: reviewer or auditor")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions([]string{"reviewer", "auditor"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
