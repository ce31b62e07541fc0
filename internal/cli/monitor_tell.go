package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (a *app) monitorTell() *cobra.Command {
	return &cobra.Command{
		Use:   "tell [FILE]",
		Short: "Say how allowed actions turned out",
		Long: `Read true outcomes from FILE or standard input, as CSV or JSON Lines with an
"action" and a "truth", which is good or bad. Give the good ones too, and in the
order in which they happened: a monitor tests the share of bad ones.

An action counts once, so a file that grows can be told again. The exit status is
1 if an action is unknown, or was told otherwise before; the rest still count.`,
		Example: `  echo '{"action":"act_38ndyy1vy2zzap705yr0","truth":"bad"}' | proviso monitor tell`,
		Args:    arguments(0, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			input, err := openInput(cmd, args...)
			if err != nil {
				return fmt.Errorf("cannot read the truths (%w); name a file, or none for standard input", err)
			}
			defer func() { _ = input.Close() }()
			truths, err := lab.ReadTruths(input)
			if err != nil {
				return fmt.Errorf("cannot read the truths, so none was counted: %w", err)
			}
			var all client.Told
			for some := range slices.Chunk(truths, 1000) {
				var body client.Truths
				for _, t := range some {
					body.Truths = append(body.Truths, client.Truth{Action: t.Action, Truth: t.Truth})
				}
				told, err := op.Tell(cmd.Context(), body)
				if err != nil {
					return fmt.Errorf("%w\nit is safe to tell all of them again", err)
				}
				all.Statuses, all.Tripped = append(all.Statuses, told.Statuses...), append(all.Tripped, told.Tripped...)
			}
			if err := a.show(cmd, all, func(p *page) { describeTold(p, truths, all) }); err != nil {
				return err
			}
			if slices.Contains(all.Statuses, "unknown") || slices.Contains(all.Statuses, "contradicted") {
				return errSaidNo
			}
			return nil
		}),
	}
}

func describeTold(p *page, truths []lab.Truth, told client.Told) {
	const maxShown = 10
	problems := map[string]string{"unknown": "is not in the ledger", "contradicted": "was told otherwise before, and that stands"}
	counts := map[string]int{}
	for i, status := range told.Statuses[:min(len(truths), len(told.Statuses))] {
		if counts[status]++; problems[status] != "" && counts[status] <= maxShown {
			p.line("Line %d: %.80s %s.", truths[i].Line, truths[i].Action, problems[status])
		}
	}
	p.line("Counted %d of %d: %d repeated, %d unmonitored, %d unknown, %d contradicted.",
		counts["counted"], len(truths), counts["repeated"], counts["unmonitored"], counts["unknown"], counts["contradicted"])
	for _, rule := range told.Tripped {
		p.line("The monitor of %s has tripped, so its calls go to review.", rule)
	}
}
