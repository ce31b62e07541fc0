package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup"
)

func (a *app) hookCommand() *cobra.Command {
	var tokenFile, caFile string
	var door hook.Door
	cmd := &cobra.Command{
		Use:   "hook HOST",
		Short: "Judge a coding agent's own tools, as its host's hook",
		Long: `Read one event of a host's before-tool or after-tool hook from standard input. Before
a call it writes the host's refusal, or nothing. After one it records the outcome.
HOST is ` + strings.Join(hook.IDs(), ", ") + `, and "proviso init --hooks HOST" installs it.

Any failure is a refusal too: in the host's format, or else by exit status 2.
With --gateway it reads no configuration and no state.`,
		ValidArgs: hook.IDs(),
		Args:      cobra.MatchAll(arguments(1, 1), notEmpty("token-file")),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if door.Host, err = findHost(args[0]); err != nil {
				return err
			}
			if caFile != "" { // hosts have no common way to give a hook a variable
				if err := os.Setenv(caVariable, caFile); err != nil {
					return err
				}
			}
			// The process is over before a collection would pay.
			debug.SetGCPercent(800)
			// A host reads death by a signal as no objection.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			door.Connect = func(ctx context.Context, use func(hook.Gateway) error) error {
				return a.connectHook(ctx, cmd, tokenFile, use)
			}
			door.Governed = func(e *hook.Event) bool {
				remote, err := a.remote(cmd)
				return err == nil && setup.Governed(door.Host, e, setup.Options{Config: a.configPath, Gateway: remote})
			}
			return door.Answer(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the mandate's token from this `FILE` (default: $"+agentVariable+")")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "trust the authority in this `FILE` for the gateway (default: $"+caVariable+")")
	cmd.Flags().DurationVar(&door.Timeout, "timeout", time.Minute, "the `DURATION` after which the host gives up on the hook, which answers before that")
	return cmd
}

func findHost(id string) (*hook.Host, error) {
	if host := hook.Find(id); host != nil {
		return host, nil
	}
	return nil, fmt.Errorf("%q is no host with hooks; %s", id, yamlfile.Suggest(id, hook.IDs()))
}

func (a *app) connectHook(ctx context.Context, cmd *cobra.Command, tokenFile string, use func(hook.Gateway) error) error {
	token, err := agentToken()
	if tokenFile != "" {
		token, err = setup.ReadToken(tokenFile)
	}
	if err != nil {
		return err
	}
	remote, err := a.remote(cmd)
	if err != nil {
		return err
	}
	if remote != "" {
		agent, err := client.NewAgent(client.Config{URL: remote, Token: token})
		if err != nil {
			return err
		}
		return withStatus(use(agent))
	}
	config, err := gateway.LoadConfig(a.configPath)
	if err != nil {
		return err
	}
	// It logs nothing, as a host shows standard error to the agent or takes it for the answer.
	own, err := gateway.OpenOwn(ctx, config, gateway.Options{Version: version(), Log: slog.New(slog.DiscardHandler)}, mandate.Token(token))
	if errors.Is(err, mandate.ErrUnknown) {
		return errors.New("the hook's token is not that of a mandate; see `proviso doctor`")
	} else if err != nil {
		return err
	}
	defer func() { _ = own.Close() }() // what it wrote is durable already
	return use(own)
}
