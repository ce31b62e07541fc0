package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab/train"
)

func (a *app) policyTrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train --rule NAME --records INPUT --out MODEL",
		Short: "Fit a model that a rule can allow by",
		Long: `Fit a model for allow: {model: FILE}, and measure its gate on records that were
held out. The rule gives the tools and the facts. What is good comes from:

  the rule itself  by default. It labels the records, and points around them
  --good COLUMN    a column, or a key of each line, that is true for the good
  --bad COLUMN     one that is true for the bad
  --reviews        reviewers' answers in the ledger, instead of --records

A model's certificate is about the model. Read its fidelity before you rely on it.`,
		Example: `  proviso policy train -p policy.yaml --rule low-risk-payments --records calls.jsonl --out risk.model.json
  proviso policy train -p policy.yaml --rule loans --records past.csv --bad defaulted --false-allows 0.05 --out loans.model.json`,
		Args: arguments(0, 0),
	}
	var o train.Options
	var rule, out, label, input string
	flags := cmd.Flags()
	flags.StringVar(&rule, "rule", "", "the `NAME` of the rule that the model is for")
	flags.StringVarP(&out, "out", "o", "", "the `MODEL` file to write")
	flags.StringVar(&label, "good", "", "the `COLUMN` that says which records are good")
	flags.StringVar(&label, "bad", "", "the `COLUMN` that says which records are bad")
	flags.StringSliceVar(&o.Fields, "fields", nil, "the `NAMES` that the model reads, such as risk.score,args.amount")
	flags.Float64Var(&o.FalseAllows, "false-allows", 0, "the `SHARE` of bad ones among the training records that the model passes")
	flags.Float64Var(&o.HoldOut, "hold-out", 0.25, "the `SHARE` of the records that only measure the model")
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed `N` of all that is random")
	flags.IntVar(&o.Steps, "steps", train.DefaultSteps, "train for `N` steps")
	flags.StringVar(&input, "records", "", "the `INPUT` file of JSON Lines or CSV; - is standard input")
	reviews, format := flags.Bool("reviews", false, "learn from reviewers' answers in the ledger"), formatFlags(cmd)
	_ = cmd.MarkFlagRequired("rule")
	_ = cmd.MarkFlagRequired("out")
	cmd.MarkFlagsOneRequired("records", "reviews")
	cmd.MarkFlagsMutuallyExclusive("good", "bad", "reviews")
	for _, flag := range []string{"records", "tool", "column", "set", "decimal"} {
		cmd.MarkFlagsMutuallyExclusive("reviews", flag)
	}
	return a.withPolicy(cmd, func(src policySource, _ []string) error {
		if !(0 <= o.FalseAllows && o.FalseAllows < 1 && 0 < o.HoldOut && o.HoldOut < 1 && 1 <= o.Steps && o.Steps <= train.MaxSteps) {
			return usageError(cmd, fmt.Errorf("--false-allows is a share from 0 to below 1, --hold-out one between 0 and 1, and --steps from 1 to the limit of %d", train.MaxSteps))
		}
		if err := replaceable(out); err != nil {
			return err
		}
		lesson, err := policy.ParseLesson(src.path, src.text, gateway.PolicyFiles(src.path), rule)
		if err != nil {
			return err
		}
		reading, err := format()
		if err != nil {
			return err
		}
		if label != "" {
			reading.Extra = []string{label}
		}
		records, lost := fileRecords(cmd, lesson.Policy, reading, input), 0
		if *reviews {
			records = train.Reviews(lesson, a.ledgerLines(cmd), func(int64) { lost++ })
		}
		o.Labelled, o.Bad, o.Progress = label != "" || *reviews, flags.Changed("bad"), progress(cmd.ErrOrStderr())
		f, err := train.Train(cmd.Context(), lesson, records, o)
		if lost > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "left out: %s whose arguments or facts the ledger lacks\n", phrase.Count(lost, "review", "reviews"))
		}
		if err != nil {
			return err
		}
		text, err := f.Marshal()
		if err == nil {
			_, err = model.Parse(text) // as a policy will
		}
		if err == nil {
			err = disk.Replace(out, text, 0o644)
		}
		if err != nil {
			return fmt.Errorf("cannot write the model: %w", err)
		}
		if unread := lesson.Unread(f.Fields); !o.Labelled && len(unread) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: the rule reads %s, and the model does not, so it may allow what the rule would not; keep those conditions in a deny rule\n",
				strings.Join(unread, ", "))
		}
		summary := map[string]any{"model": out, "fields": f.Fields, "doubt": f.Doubt, "fidelity": f.Fidelity}
		return a.show(cmd, summary, func(p *page) { describeModel(p, out, f) })
	})
}

// replaceable keeps a slip of --out from overwriting the policy or the records.
func replaceable(path string) error {
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	if _, err := readModel(path); err != nil {
		return fmt.Errorf("%s exists and is no model; name another file with --out, or remove it", path)
	}
	return nil
}

// progress writes a line as each stage starts, and then every two seconds.
func progress(w io.Writer) func(stage string, done, total int) {
	var last time.Time
	return func(stage string, done, total int) {
		if done == 1 || time.Since(last) > 2*time.Second {
			last = time.Now()
			fmt.Fprintf(w, "%s: %d%%\n", stage, 100*done/total)
		}
	}
}

func describeModel(p *page, path string, f *model.File) {
	names, good, m := "", "robust", f.Fidelity
	for _, field := range f.Fields {
		names += ", " + field.Name
	}
	if m.Against != "rule" {
		good = "good"
	}
	p.row("Model", path)
	p.row("Reads", names[2:])
	p.row("Held out", fmt.Sprintf("%s, %d of them %s", phrase.Count(m.Records, "record", "records"), m.Good, good))
	p.row("False allows", fmt.Sprintf("%d/%d (at most %.1f%%, with 95%% confidence)", m.FalseAllows, m.Allowed, math.Ceil(1000*m.UpperBound)/10))
	p.row("Allowed", fmt.Sprintf("%d/%d %s records (%.1f%%)", m.Allowed-m.FalseAllows, m.Good, good, 100*m.GoodAllowed))
	p.line("")
	if m.GoodAllowed < 0.5 && m.Against != "rule" {
		p.line("It allows few. Where good and bad records look alike, --false-allows 0.05 trades errors for more.")
	}
	p.line("To use it, give the rule `allow: {model: FILE}`, with the path from the policy's folder.")
}
