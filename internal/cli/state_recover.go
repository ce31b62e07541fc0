package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/driver/kept"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) stateRecover() *cobra.Command {
	var from []string
	var request store.RecoverRequest
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Apply the kept revocations again, after a restore or a rollback",
		Long: `Apply the kept revocations and freezes again, after a restore or a rollback, and let
work start once more. Work that was open becomes uncertain, since it may have been
sent; mandates with budgets are frozen; facts must be looked up again; sessions end.

Nodes that run have handed in their own copies already.`,
		Args: arguments(0, 0),
		RunE: a.withConfig(func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, _ []string) error {
			request.By = operator()
			for _, dir := range from {
				if mark, err := kept.Folder(dir).Mark(); err == nil && mark.Signed == "" || dir == "" {
					return fmt.Errorf("%q has no checkpoint: --from takes a copy of a node's folder kept, which lies in its state unless `kept` names another", dir)
				}
				request.From = append(request.From, kept.Folder(dir))
			}
			state, err := gateway.OpenUsedState(ctx, config)
			if err != nil {
				return err
			}
			r, err := state.Recover(ctx, request)
			switch err = errors.Join(err, closeState(cmd, state)); {
			case errors.Is(err, store.ErrWhole):
				return no(fmt.Errorf("%w: the ledger has all that was kept of it. If it has gone back all the same, add --restored", err))
			case err != nil:
				return err
			}
			return a.show(cmd, r, func(p *page) { tellRecovery(p, r) })
		}),
	}
	cmd.Flags().StringArrayVar(&from, "from", nil, "also use the kept folder `DIR` of a node that does not run; may be repeated")
	cmd.Flags().BoolVar(&request.Restored, "restored", false, "the database has gone back, although nothing shows it")
	cmd.Flags().StringVar(&request.Note, "note", "", "what happened, as `TEXT` for the ledger")
	return cmd
}

func describeLoss(l ledger.Loss) string {
	if l.Reached == 0 {
		return fmt.Sprintf("found with %d entries, and no later checkpoint was kept", l.Found)
	}
	return fmt.Sprintf("found with %d entries, and a lost checkpoint has %d", l.Found, l.Reached)
}

func tellRecovery(p *page, r *store.Recovery) {
	p.line("Recovered at entry %d. The ledger was %s.", r.Entry, describeLoss(r.Loss))
	var frozen []string
	for _, scope := range r.Frozen {
		frozen = append(frozen, describeScope(client.Scope{Mandate: string(scope.Mandate), Server: scope.Server}))
	}
	tellSome(p, "Revoked again", r.Revoked, "")
	tellSome(p, "Removed again", r.Removed, "")
	tellSome(p, "Frozen", frozen, "Check that each is still wanted and what it has spent, then: proviso mandate thaw")
	tellSome(p, "May have been sent", r.Uncertain, "Check with their servers, then: proviso action resolve")
	tellSome(p, "Cancelled", r.Cancelled, "They were not yet due.")
	tellSome(p, "Runs ended", r.Ended, "")
	tellSome(p, "Rules held", r.Rules, "See: proviso monitor")
	if r.Damaged > 0 {
		p.line("%s could not be read, and may have been revocations.", phrase.Count(r.Damaged, "kept line", "kept lines"))
	}
	if r.NewKey != "" {
		tellNewKey(p, r.NewKey)
	}
	p.line("Sessions have ended, and facts must be looked up again. Mandates and operators that were added since are gone.")
	p.line("What was sent since is not in the ledger: an agent that repeats such a call is not held back.")
}

func tellSome[S ~string](p *page, label string, items []S, advice string) {
	const most = 20
	if len(items) == 0 {
		return
	}
	var lines []string
	for _, item := range items[:min(len(items), most)] {
		lines = append(lines, string(item))
	}
	if len(items) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-most))
	}
	p.block(label, strings.TrimSpace(strings.Join(append(lines, advice), "\n")))
}
