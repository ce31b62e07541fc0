package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/driver/notify"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) receiverCommand() *cobra.Command {
	return group("receiver", "Look after webhooks, Slack and receivers of signals", a.receiverList(), onlyHere(a.receiverTest()))
}

func (a *app) receiverList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the receivers, what waits for each, and why",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			receivers, err := collect(op.Receivers(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, receivers, func(p *page) { listReceivers(p, receivers) })
		}),
	}
}

func listReceivers(p *page, receivers []client.Receiver) {
	if len(receivers) == 0 {
		p.line("There are no receivers. Those in the configuration count from when a gateway starts with it.")
		return
	}
	ago := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return roughly(time.Since(t)) + " ago"
	}
	p.row("RECEIVER", "KIND", "WAITING", "OLDEST", "LAST DELIVERED", "GIVEN UP", "PROBLEM")
	for _, r := range receivers {
		switch wait := time.Until(r.Due); {
		case r.Problem != "" && wait > 0:
			r.Problem += "; the next attempt is in " + roughly(wait)
		case r.Problem == "" && r.Waiting > 0 && wait < -notify.Timeout:
			r.Problem = "none has been tried: check that a gateway runs"
		}
		p.row(r.Name, r.Kind, r.Waiting, ago(r.Oldest), ago(r.Delivered), r.Dropped, r.Problem)
	}
}

func (a *app) receiverTest() *cobra.Command {
	return &cobra.Command{
		Use:   "test NAME",
		Short: "Send a receiver a test message, and say whether it was taken",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := gateway.LoadConfig(a.configPath)
			if err != nil {
				return err
			}
			state, err := gateway.OpenState(cmd.Context(), config)
			if err != nil {
				return err
			}
			err = errors.Join(config.TestReceiver(cmd.Context(), state, args[0]), state.Close())
			if _, refused := errors.AsType[*notify.FailureError](err); refused {
				return no(fmt.Errorf("%s did not take the message: %w", args[0], err))
			} else if err != nil {
				return err
			}
			return a.show(cmd, map[string]any{"receiver": args[0], "delivered": true}, func(p *page) { p.line("%s took the test message.", args[0]) })
		},
	}
}
