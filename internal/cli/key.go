package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/driver/keys"
)

func (a *app) keyCommand() *cobra.Command {
	purposes := []string{keys.Fence, keys.Signals}
	onePurpose := cobra.MatchAll(arguments(1, 1), func(cmd *cobra.Command, args []string) error {
		if args[0] == "ledger" {
			return errors.New("the ledger's key has commands of its own: `proviso ledger key` prints it, and `proviso ledger rotate` replaces it")
		}
		if cobra.OnlyValidArgs(cmd, args) != nil {
			return usageError(cmd, keys.ErrPurpose)
		}
		return nil
	})
	show := &cobra.Command{
		Use: "show fence|signals", Short: "Print a public key, which is made on first need",
		Args: onePurpose, ValidArgs: purposes,
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			key, err := op.SigningKey(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(cmd, key, func(p *page) { p.line("%s", key.Key) })
		}),
	}
	replace := &cobra.Command{
		Use: "replace fence|signals", Short: "Replace a key that is lost or leaked",
		Args: onePurpose, ValidArgs: purposes,
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			key, err := op.ReplaceSigningKey(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(cmd, key, func(p *page) {
				p.line("The %s key is now %s", key.Purpose, key.Key)
				p.line("Give it to those who check it. Copy keys/%s-*.pem from this node's state to every other node, and back it up.", key.Purpose)
			})
		}),
	}
	return group("key", "Show or replace the keys that sign permits and signals", show, replace)
}
