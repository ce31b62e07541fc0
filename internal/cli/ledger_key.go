package cli

import (
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) ledgerKey() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the public key that checks the ledger's checkpoints",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			keys, err := op.Keys(cmd.Context())
			if err != nil {
				return err
			}
			if !all {
				return a.show(cmd, map[string]string{"key": keys.Current}, func(p *page) { p.line("%s", keys.Current) })
			}
			return a.show(cmd, keys, func(p *page) {
				for _, key := range append([]string{keys.Current}, keys.Retired...) {
					p.line("%s", key)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "follow it with the retired keys, which check older evidence")
	return cmd
}

func (a *app) ledgerRotate() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate",
		Short: "Give the ledger a new key",
		Long:  "Give the ledger a new key, and destroy the private half of the old one. What that signed stays valid.",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			keys, err := op.Rotate(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(cmd, keys, func(p *page) {
				p.line("The ledger's key is now %s", keys.Current)
				p.line("Give it to those who check your evidence, and back up the state's keys folder again.")
			})
		}),
	}
}
