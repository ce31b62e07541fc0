package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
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
