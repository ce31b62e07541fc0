package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (a *app) policyDecideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decide [INPUT]",
		Short: "Decide calls from JSON Lines, with nothing running",
		Long: `Read calls as JSON Lines from INPUT or standard input, and write one decision for
each. Facts are given directly, so keys and ages are not checked. A line may
also have "doubt" (by fact: a what-if, or its "age"), "mandate" and "now".

A line that cannot be judged gets deny and a reason, and the rest go on. The
exit status is 0 when every line was answered, whatever the verdicts.`,
		Example: `  echo '{"tool":"bank/pay","args":{"amount":40},"facts":{"risk":{"source":"credit_check","score":0.46}}}' |
    proviso policy decide -p policy.yaml`,
		Args: arguments(0, 1),
	}
	return a.withPolicy(cmd, func(src policySource, args []string) error {
		p, err := gateway.ParsePolicy(src.path, src.text)
		if err != nil {
			return err
		}
		input, err := openInput(cmd, args...)
		if err != nil {
			return fmt.Errorf("cannot read the input (%w); name a file of JSON Lines, or none for standard input", err)
		}
		defer func() { _ = input.Close() }()
		return lab.Decide(p, input, cmd.OutOrStdout(), time.Now())
	})
}
