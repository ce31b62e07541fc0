package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/mcp"
	"github.com/proviso-gate/proviso/internal/door/relay"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) stdioCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output",
		Long: `Serve MCP on standard input and output, under the mandate whose token is in PROVISO_TOKEN.
It needs no running "proviso serve", and may share the state with any number of others.

With --gateway it only passes calls to that gateway, and reads no configuration
and no state. Use that for an agent that has a shell.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := agentToken()
			if err != nil {
				return err
			}
			remote, err := a.remote(cmd)
			if err != nil {
				return err
			}
			if remote != "" {
				ctx, stop := untilSignal(cmd)
				defer stop()
				options := mcp.Options{Version: version(), Log: a.log(cmd, new(gateway.Config))}
				return withStatus(relay.Stdio(ctx, remote, token, cmd.InOrStdin(), cmd.OutOrStdout(), options))
			}
			config, err := gateway.LoadConfig(a.configPath)
			if err != nil {
				return err
			}
			return a.run(cmd, config, mandate.Token(token), func(ctx context.Context, g *gateway.Gateway, _ *slog.Logger) error {
				err := g.Stdio(ctx, mandate.Token(token), cmd.InOrStdin(), cmd.OutOrStdout())
				if errors.Is(err, mandate.ErrUnknown) {
					return fmt.Errorf("PROVISO_TOKEN is not the token of a mandate in %s: %s", config.State, howToGrant)
				}
				return err
			})
		},
	}
}
