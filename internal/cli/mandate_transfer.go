package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

func (a *app) mandateTransfer() *cobra.Command {
	var t client.Transfer
	cmd := &cobra.Command{
		Use:   "transfer ID --to SUCCESSOR",
		Short: "Offer a mandate's queued work to an independent successor",
		Long: `Offer the queued work of a mandate and all below it, which may be revoked, to a
mandate outside that subtree. Nothing moves until the successor's holder
accepts. An action that may have taken effect is never offered.`,
		Args: cobra.MatchAll(arguments(1, 1), func(cmd *cobra.Command, _ []string) error {
			if t.Successor == "" {
				return usageError(cmd, errors.New("name the successor with --to"))
			}
			return nil
		}),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			t.Source = args[0]
			offer, err := op.Transfer(cmd.Context(), t)
			if err != nil {
				return mandateError(err)
			}
			return a.show(cmd, offer, func(p *page) {
				p.line("Offered %s to %s.", phrase.Count(len(offer.Actions), "action", "actions"), offer.Successor)
				for _, id := range offer.Actions {
					p.row("Offered", id)
				}
				p.line("")
				p.line("Nothing moves until its holder runs `proviso mandate accept %s`.", offer.ID)
			})
		}),
	}
	cmd.Flags().StringVar(&t.Successor, "to", "", "the `ID` of the successor")
	cmd.Flags().StringArrayVar(&t.Actions, "action", nil, "offer only this `ACTION`; may be repeated")
	cmd.Flags().StringVar(&t.Note, "note", "", noteUsage)
	_ = cmd.RegisterFlagCompletionFunc("to", a.completeMandates())
	return cmd
}

func (a *app) mandateAccept() *cobra.Command {
	return &cobra.Command{
		Use:   "accept [OFFER]",
		Short: "Take over the work that was offered to your mandate",
		Long: `Take over the work that was offered to the mandate whose token is in
PROVISO_TOKEN. Each action is then judged under that mandate, and needs its own
facts and approvals. Without OFFER, list the offers.`,
		Args: arguments(0, 1),
		RunE: a.withAgent(func(cmd *cobra.Command, agent *client.Agent, args []string) error {
			if len(args) == 0 {
				return a.listOffers(cmd, agent)
			}
			accepted, err := agent.Accept(cmd.Context(), args[0])
			if err != nil {
				return hint(err, "`proviso mandate accept` lists them")
			}
			return a.show(cmd, accepted, func(p *page) {
				p.line("Accepted %s, and took over %s.", accepted.Offer, phrase.Count(len(accepted.Moved), "action", "actions"))
				for _, old := range slices.Sorted(maps.Keys(accepted.Moved)) {
					p.row(old, "is now", accepted.Moved[old])
				}
				for _, old := range accepted.Left {
					p.row(old, "stays behind: it has run or run out, or might repeat an effect")
				}
			})
		}),
	}
}

func (a *app) listOffers(cmd *cobra.Command, agent *client.Agent) error {
	offers, err := collect(agent.Offers(cmd.Context()))
	if err != nil {
		return err
	}
	return a.show(cmd, offers, func(p *page) {
		if len(offers) == 0 {
			p.line("Nothing has been offered to this mandate.")
			return
		}
		p.row("OFFER", "FROM", "ACTIONS", "ACCEPTED")
		for _, o := range offers {
			p.row(o.ID, o.Source, len(o.Actions), o.Accepted)
		}
	})
}
