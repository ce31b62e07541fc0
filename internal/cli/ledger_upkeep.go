package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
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

func (a *app) ledgerErase() *cobra.Command {
	var before string
	var erasure client.Erasure
	cmd := &cobra.Command{
		Use:   "erase ACTION | --before WHEN",
		Short: "Destroy the arguments, results and notes of actions that are over",
		Long: `Destroy, for good, the arguments, results, grounds and notes of actions that are
over. Their entries stay, and every proof still holds. An executor's run goes with
its directives, but a directive alone leaves copies in the steps of its run.`,
		Example: "  proviso ledger erase --before 90d",
		Args: cobra.MatchAll(arguments(0, 1), notEmpty("before"), func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case (len(args) == 1) == (before != ""):
				err = errors.New("give either an action or --before")
			case before != "":
				erasure.Before, err = parseWhen("--before", before, time.Now(), yamlfile.Ago)
			default:
				erasure.Action = args[0]
			}
			if err != nil {
				return usageError(cmd, err)
			}
			return nil
		}),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			erased, err := op.Erase(cmd.Context(), erasure)
			if err != nil {
				return err
			}
			return a.show(cmd, erased, func(p *page) { p.line("Erased the payloads of %s.", phrase.Count(erased.Entries, "entry", "entries")) })
		}),
	}
	cmd.Flags().StringVar(&before, "before", "", "all that is older than `WHEN`: an age such as 90d, or a time such as 2026-01-31T00:00:00Z")
	return cmd
}
