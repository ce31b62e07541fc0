package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

const whereRuns = "`proviso executor runs` lists them"

func (a *app) executorRuns() *cobra.Command {
	return &cobra.Command{
		Use:   "runs",
		Short: "List the runs, oldest first",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			runs, err := collect(op.Runs(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, runs, func(p *page) {
				if len(runs) == 0 {
					p.line("No run has begun.")
					return
				}
				p.row("RUN", "EXECUTOR", "STATUS", "STEPS", "TIER", "ITS MANDATE")
				for _, r := range runs {
					p.row(r.ID, r.Tool, runStatus(r), r.Steps, r.Tier, r.Own)
				}
			})
		}),
	}
}

func runStatus(r client.Run) string {
	switch {
	case r.Own == "":
		return "not begun: " + r.State
	case r.State == client.StateApplied:
		return "finished"
	case !r.Active:
		return "failed"
	}
	return "running"
}

func (a *app) executorShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run, step by step",
		Args:  arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			run, err := op.Run(cmd.Context(), args[0])
			if err != nil {
				return hint(err, whereRuns)
			}
			steps, err := collect(op.Steps(cmd.Context(), run.ID))
			if err != nil {
				return err
			}
			view := struct {
				runResult
				History []client.Step `json:"history"`
			}{resultOf(run), steps}
			return a.show(cmd, view, func(p *page) {
				p.row("Run", run.ID)
				p.row("Executor", run.Tool)
				p.row("Status", runStatus(run))
				if run.Active {
					p.block("Waits", needs(cmd.Context(), op, run))
				}
				if p.row("Caller", run.Mandate); run.Own != "" {
					p.row("Mandate", run.Own)
					p.row("Module", run.Module)
					p.row("Tier", fmt.Sprint(run.Tier, tierNote(run.Tier)))
				}
				p.block("Output", layOut(view.Output))
				p.block("Failure", view.Failure)
				for _, step := range steps {
					describeStep(p, step)
				}
			})
		}),
	}
}

func describeStep(p *page, s client.Step) {
	p.line("")
	p.line("Step %d, ledger entry %d: %d fuel, input %.12s, output %.12s, certificate %.12s",
		s.Number, s.Entry, s.Fuel, s.Input, cmp.Or(s.Output, "none"), cmp.Or(s.Certificate, "none"))
	for _, d := range s.Directives {
		switch {
		case d.Action != nil:
			p.row("", d.Type, visible.Shorten(cmp.Or(d.Tool, d.Action.Tool), 60), strings.TrimSuffix(d.Action.State+": "+d.Action.Code, ": "), d.Action.ID)
		case !d.Until.IsZero():
			p.row("", d.Type, "until "+timestamp(d.Until), "", "")
		default:
			p.row("", d.Type, visible.Shorten(d.Tool, 60), "not taken up", "")
		}
	}
}

func (a *app) executorReplay() *cobra.Command {
	return &cobra.Command{
		Use:   "replay RUN",
		Short: "Plan a run's steps again, and compare them with the record",
		Long: `Give each recorded step's input to the module that the run used, and compare
the directives, output and fuel with the ledger's. Nothing is performed.
Exit status 1 means that a step differs, or that the run cannot be replayed.`,
		Args: arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			r, err := op.Replay(cmd.Context(), args[0])
			if err != nil {
				return hint(err, whereRuns)
			}
			err = a.show(cmd, r, func(p *page) {
				if r.Same {
					p.line("%s replayed to the same directives, output and fuel.", phrase.Count(r.Steps, "step", "steps"))
				} else {
					p.line("Step %d DIFFERS: %s", r.Steps, r.Difference)
				}
			})
			if err == nil && !r.Same {
				return errSaidNo
			}
			return err
		}),
	}
}
