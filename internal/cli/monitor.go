package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (a *app) monitorCommand() *cobra.Command {
	return group("monitor", "Watch the learned rules: their false allows, and their error budgets", a.monitorList(), a.monitorTell(),
		a.monitorRestart("reset RULE", "Start a rule's monitor afresh, so that a rule which has tripped allows again", (*client.Operator).ResetMonitor),
		a.monitorRestart("renew RULE", "Start a smoothed rule's error budget afresh", (*client.Operator).RenewErrorBudget))
}

func (a *app) monitorList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the monitors and error budgets that have been used",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			monitors, err := collect(op.Monitors(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, monitors, func(p *page) {
				if len(monitors) == 0 {
					p.line("No rule has used a monitor or an error budget.")
				}
				for _, m := range monitors {
					describeMonitor(p, m)
				}
			})
		}),
	}
}

func describeMonitor(p *page, m client.Monitor) {
	if f := m.Fidelity; f != nil {
		state := fmt.Sprintf("evidence %.2g, of the 1 that trips it", f.Evidence)
		if f.Tripped {
			state = "TRIPPED: its calls go to review until `proviso monitor reset`"
		}
		p.row(m.Rule, "monitor", fmt.Sprintf("%d bad of %d known, of %s; the declared rate is %v", f.Bad, f.Truths, phrase.Count(f.Allows, "allow", "allows"), f.Rate))
		p.row("", "", state)
	}
	if b := m.Budget; b != nil {
		p.row(m.Rule, "budget", fmt.Sprintf("%.3g of %.3g spent, on %s; %d left", b.Spent, b.Error, phrase.Count(b.Decisions, "decision", "decisions"), b.Left))
		if b.Left == 0 {
			p.row("", "", "SPENT: its calls go to review until `proviso monitor renew`")
		}
	}
}

func (a *app) monitorRestart(use, short string, restart func(*client.Operator, context.Context, string, client.Remark) (client.Monitor, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: arguments(1, 1)}
	note := cmd.Flags().String("note", "", noteUsage)
	cmd.RunE = a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
		m, err := restart(op, cmd.Context(), args[0], client.Remark{Note: *note})
		if err != nil {
			return hint(err, "`proviso monitor list` has their names")
		}
		return a.show(cmd, m, func(p *page) { describeMonitor(p, m) })
	})
	return cmd
}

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
			input := cmd.InOrStdin()
			if len(args) == 1 && args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return fmt.Errorf("cannot read the truths (%w); name a file, or none for standard input", err)
				}
				defer func() { _ = file.Close() }()
				input = file
			}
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
