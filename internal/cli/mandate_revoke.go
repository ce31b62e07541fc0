package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

func (a *app) mandateRevoke() *cobra.Command {
	var note string
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a mandate and all below it",
		Long: `Revoke a mandate and all below it, for good. Once this returns, no process
starts another action under them, and all that waits under them is cancelled.
An action that was committed earlier cannot be recalled, and is listed.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			r, err := op.Revoke(cmd.Context(), args[0], client.Remark{Note: note})
			if err != nil && !saidNo(err) {
				return fmt.Errorf("%s may NOT be revoked; try again: %w", args[0], err)
			}
			if err != nil {
				return mandateError(err)
			}
			return a.show(cmd, r, func(p *page) { describeRevocation(p, r) })
		}),
	}
	cmd.Flags().StringVar(&note, "note", "", noteUsage)
	return cmd
}

func describeRevocation(p *page, r client.Revocation) {
	who := r.Mandate
	if r.Mandates > 1 {
		who += " and " + phrase.Count(r.Mandates-1, "mandate", "mandates") + " below it"
	}
	if r.Already {
		p.line("Already revoked: %s. The cut is ledger entry %d.", who, r.Cut)
	} else {
		p.line("Revoked %s. The cut is ledger entry %d.", who, r.Cut)
	}
	for _, id := range r.Cancelled {
		p.row("Cancelled", id, "was waiting, and will not run")
	}
	for _, id := range r.Open {
		p.row("Open", id, "was committed before the cut, and may take effect")
	}
	if r.Unreported > 0 {
		p.line("%s allowed before the cut for someone else to perform, with no outcome known.", phrase.Count(r.Unreported, "action was", "actions were"))
	}
}
