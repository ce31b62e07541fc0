package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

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
