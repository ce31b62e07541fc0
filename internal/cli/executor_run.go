package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) executorRun() *cobra.Command {
	var start client.Start
	var input string
	var detach bool
	cmd := &cobra.Command{
		Use:   "run NAME",
		Short: "Start a run of an executor, and wait for its result",
		Long: `Start a run of an executor in the configuration, and wait for its result. The
policy judges the run, and each of its directives, like any other call.

No "proviso serve" need be running. A run is durable: if this command is
interrupted, "proviso executor resume" or any "proviso serve" takes it on.
Exit status 1 means that it was refused or failed.`,
		Example: `  proviso executor run payroll --input '{"payments": [{"customer": "acme", "amount": 120}]}'
  proviso executor run payroll --input payments.json`,
		Args: cobra.MatchAll(arguments(1, 1), notEmpty("input", "mandate")),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if start.Input, err = readInput(cmd, input); err != nil {
				return err
			}
			return a.drive(cmd, detach, func(ctx context.Context, op *client.Operator) (client.Run, error) {
				return op.Start(ctx, args[0], start)
			})
		},
	}
	cmd.Flags().StringVar(&input, "input", "{}", "the run's input: a `JSON` object, a file that holds one, or - for standard input")
	cmd.Flags().StringVar(&start.Mandate, "mandate", "", "run it as a call of the mandate `ID` (default: a root that such runs share)")
	cmd.Flags().BoolVar(&detach, "detach", false, `leave the run to a "proviso serve", and return at once`)
	_ = cmd.RegisterFlagCompletionFunc("mandate", a.completeMandates())
	return cmd
}

func readInput(cmd *cobra.Command, given string) (data []byte, err error) {
	name := "--input"
	switch data = []byte(given); {
	case given == "-":
		data, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), yamlfile.MaxSize+1))
	case !strings.ContainsAny(given, "{["):
		name = given
		data, err = gateway.ReadFile("input", given)
	}
	if err != nil {
		return nil, err
	}
	text, err := yamlfile.DecodeText(name, data)
	if err != nil {
		return nil, err
	}
	if _, err = strictjson.ParseObject([]byte(text)); err != nil {
		return nil, fmt.Errorf("the input must be one JSON object: %w", yamlfile.JSONError(name, text, err))
	}
	return []byte(text), nil
}

func (a *app) executorResume() *cobra.Command {
	return &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with a run, and wait for its result",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.drive(cmd, false, func(ctx context.Context, op *client.Operator) (client.Run, error) {
				run, err := op.Run(ctx, args[0])
				return run, hint(err, whereRuns)
			})
		},
	}
}

// drive follows a run to its end. Without --gateway, this process is the gateway that moves it.
func (a *app) drive(cmd *cobra.Command, detach bool, find func(context.Context, *client.Operator) (client.Run, error)) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	follow := func(op *client.Operator, g *gateway.Gateway) error {
		run, err := find(ctx, op)
		if err != nil {
			return err
		}
		if g != nil && run.Active && !detach {
			defer g.MoveRun(ctx, action.ID(run.ID))()
		}
		if !detach {
			if run, err = awaitRun(ctx, op, run, cmd.ErrOrStderr()); err != nil {
				return fmt.Errorf("%s has not ended, and `proviso executor resume %[1]s` goes on with it: %w", run.ID, err)
			}
		}
		return a.showResult(cmd, run)
	}
	if remote, err := a.remote(cmd); remote != "" || err != nil {
		return a.withOperator(func(_ *cobra.Command, op *client.Operator, _ []string) error { return follow(op, nil) })(cmd, nil)
	}
	config, err := gateway.LoadConfig(a.configPath)
	if err != nil {
		return err
	}
	g, err := gateway.Start(ctx, config, gateway.Options{Version: version(), Log: quietLog(cmd), Brief: true})
	if err != nil {
		return err
	}
	op, err := client.NewOperator(g.Local(operator()))
	if err == nil {
		err = withStatus(follow(op, g))
	}
	return errors.Join(err, g.Close())
}

// awaitRun says whenever the run comes to need a person.
func awaitRun(ctx context.Context, op *client.Operator, run client.Run, progress io.Writer) (client.Run, error) {
	var said string
	for pause := 5 * time.Millisecond; run.Active; pause = min(pause*5/4, 250*time.Millisecond) {
		if now := needs(ctx, op, run); now != said && now != "" {
			said = now
			fmt.Fprintln(progress, printable("proviso: "+run.ID+" waits: "+now))
		}
		select {
		case <-ctx.Done():
			return run, errors.New("interrupted")
		case <-time.After(pause):
		}
		next, err := op.Run(context.WithoutCancel(ctx), run.ID)
		if err != nil {
			return run, err
		}
		run = next
	}
	return run, nil
}

// needs says what holds a run up, if that is more than its own work.
func needs(ctx context.Context, op *client.Operator, run client.Run) string {
	switch on := cmp.Or(run.Awaits, &run.Action); {
	case run.Problem != "":
		return run.Problem
	case on.State == client.StatePending:
		return fmt.Sprintf("%s needs a review; see `proviso review show %s`", on.Tool, on.ID)
	case on.Code == string(action.Frozen):
		return "it is frozen"
	case on.State == client.StateQueued && on.Code != "":
		return fmt.Sprintf("%s will be tried again (%s)", on.Tool, on.Code)
	case !on.Active:
		return fmt.Sprintf("the outcome of %s is not known; check with its server, then see `proviso action resolve --help` for %s", on.Tool, on.ID)
	case run.Awaits != nil && strings.HasPrefix(on.Tool, tool.Executors+"/"):
		if below, err := op.Run(ctx, on.ID); err == nil && below.Active {
			return needs(ctx, op, below)
		}
	case run.Awaits == nil && !run.Expires.IsZero() && on.Due.After(run.Expires):
		return fmt.Sprintf("until %s, but its time runs out at %s; give the next run a longer `timeout`", timestamp(on.Due), timestamp(run.Expires))
	case on.Due.After(time.Now().Add(5*time.Second)) && run.Awaits == nil:
		return "until " + timestamp(on.Due)
	}
	return ""
}

func (a *app) showResult(cmd *cobra.Command, run client.Run) error {
	err := a.show(cmd, resultOf(run), func(p *page) {
		switch result := resultOf(run); {
		case run.Active:
			p.line("Queued %s. It moves while a `proviso serve` runs, or with `proviso executor resume %[1]s`.", run.ID)
		case run.State == client.StateApplied:
			p.line("%s finished in %s%s:", run.ID, phrase.Count(run.Steps, "step", "steps"), tierNote(run.Tier))
			for line := range strings.Lines(layOut(result.Output)) {
				p.line("%s", strings.TrimSuffix(line, "\n"))
			}
		case run.Own == "":
			p.paragraph("", fmt.Sprintf("%s did not begin: it is %s. %s `proviso ledger show %[1]s` says why.", run.ID, run.State, result.Failure))
		default:
			p.paragraph("", result.Failure)
			p.line("`proviso executor show %s` has its steps.", run.ID)
		}
	})
	if err == nil && !run.Active && run.State != client.StateApplied {
		return errSaidNo
	}
	return err
}

// runResult adds to a run what its result holds.
type runResult struct {
	client.Run
	Output  jsontext.Value `json:"output,omitzero"`
	Failure string         `json:"failure,omitzero"`
}

func resultOf(run client.Run) runResult {
	switch answer := (action.Answer{Result: jsontext.Value(run.Result)}); {
	case run.Own == "" && !run.Active && run.Code == string(action.OutcomeUncertain): // whose message is for an agent
		return runResult{Run: run, Failure: "An identical run is still going, or its caller has yet to hear how it ended."}
	case run.Own == "" && !run.Active:
		return runResult{Run: run, Failure: run.Message}
	case run.Result == nil:
		return runResult{Run: run}
	case run.State == client.StateApplied:
		return runResult{Run: run, Output: plan.Success("", answer.Result).Value}
	default:
		return runResult{Run: run, Failure: plan.Rejection("", answer).Message}
	}
}

func tierNote(tier int) string {
	if tier > int(plan.Certified) {
		return fmt.Sprintf(", with native code (tier %d) that nothing shows to be pure", tier)
	}
	return ""
}
