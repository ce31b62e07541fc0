package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

// maxRows is the most that a table for people lists.
const maxRows = 40

func (a *app) policyReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Show which recorded calls a policy would decide differently",
		Long: `Make each decision in the ledger again, with the arguments, facts, mandate and time
that it had. Nothing is sent. The ledger holds only the facts that counted then,
so a verdict that turns on any other is reported as unknown.

The exit status is 1 if a verdict changes or is unknown.`,
		Example: "  proviso policy replay -p draft.yaml\n  proviso policy replay --recorded",
		Args:    arguments(0, 0),
	}
	recorded := cmd.Flags().Bool("recorded", false, "decide each call by the policy that decided it, to check the ledger")
	replay := func(p *policy.Policy) error {
		r, err := lab.Replay(p, a.ledgerLines(cmd))
		if err == nil {
			err = a.show(cmd, r, func(page *page) { describeReplay(page, r) })
		}
		if err == nil && r.Changed+r.Unknown > 0 {
			return errSaidNo
		}
		return err
	}
	byFile := a.withPolicy(cmd, func(src policySource, _ []string) error {
		p, err := gateway.ParsePolicy(src.path, src.text)
		if err != nil {
			return err
		}
		return replay(p)
	}).RunE
	cmd.MarkFlagsMutuallyExclusive("recorded", "policy")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *recorded {
			return replay(nil)
		}
		return byFile(cmd, args)
	}
	return cmd
}

func describeReplay(p *page, r lab.Replayed) {
	if len(r.Differences) > 0 {
		p.row("ENTRY", "TIME", "TOOL", "WAS", "WOULD BE", "WHY")
	}
	for _, d := range r.Differences[:min(len(r.Differences), maxRows)] {
		is, why := "unknown", d.Unknown
		if d.Is != nil {
			is, why = fmt.Sprintf("%s (%s)", d.Is.Verdict, d.Is.Category), d.Is.Reason
		}
		p.row(d.Index, timestamp(d.Time), d.Tool, fmt.Sprintf("%s (%s)", d.Was.Verdict, d.Was.Category), is, why)
	}
	if more := r.Changed + r.Unknown - maxRows; more > 0 {
		p.line("and %d more; --json lists up to %d", more, lab.MaxListed)
	}
	if len(r.Differences) > 0 {
		p.line("")
	}
	p.line("%s: %d the same, %d changed, %d unknown", phrase.Count(r.Decisions, "decision", "decisions"), r.Same, r.Changed, r.Unknown)
	for _, move := range slices.Sorted(maps.Keys(r.Moves)) {
		p.line("  %s: %d", move, r.Moves[move])
	}
	if r.Lost > 0 {
		p.line("%d cannot be made again, first %s", r.Lost, r.FirstLost)
	}
}
