package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) serveCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP",
		Long:  "Serve MCP at /mcp, with a mandate's token as the bearer token, and health at /healthz.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := gateway.LoadConfig(a.configPath)
			if err != nil {
				return err
			}
			return a.serve(cmd, config, listen, func(*gateway.Gateway, string) error { return nil })
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "listen on this `ADDRESS` instead of the configuration's")
	return cmd
}

// serve calls ready once the address is bound. An empty one means the configuration's.
func (a *app) serve(cmd *cobra.Command, config *gateway.Config, address string, ready func(g *gateway.Gateway, url string) error) error {
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", cmp.Or(address, config.Listen))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen, or with `listen` in the configuration", err)
	}
	defer func() { _ = listener.Close() }()
	return a.run(cmd, config, func(ctx context.Context, g *gateway.Gateway, log *slog.Logger) error {
		if bound, ok := listener.Addr().(*net.TCPAddr); ok && !bound.IP.IsLoopback() {
			log.Warn("listening beyond this machine without TLS: put a TLS proxy in front, and name it in allowed_hosts")
		}
		url := fmt.Sprintf("http://%s/mcp", listener.Addr())
		log.Info("listening", "url", url)
		if err := ready(g, url); err != nil {
			return err
		}
		return g.Serve(ctx, listener)
	})
}

func (a *app) stdioCommand() *cobra.Command {
	const grant = "`proviso mandate grant --name NAME --tools GLOB` makes one"
	return &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output",
		Long:  "Serve MCP on standard input and output, under the mandate whose token is in PROVISO_TOKEN.\nIt needs no running `proviso serve`, and may share the state with any number of others.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token := mandate.Token(strings.TrimSpace(os.Getenv("PROVISO_TOKEN")))
			if token == "" {
				return errors.New("PROVISO_TOKEN is not set: it takes a mandate's token, and " + grant)
			}
			config, err := gateway.LoadConfig(a.configPath)
			if err != nil {
				return err
			}
			return a.run(cmd, config, func(ctx context.Context, g *gateway.Gateway, _ *slog.Logger) error {
				err := g.Stdio(ctx, token, cmd.InOrStdin(), cmd.OutOrStdout())
				if errors.Is(err, mandate.ErrUnknown) {
					return fmt.Errorf("PROVISO_TOKEN is not the token of a mandate in %s: %s", config.State, grant)
				}
				return err
			})
		},
	}
}

// run keeps a gateway up for as long as a door is open. The first signal winds
// it down, and a second ends it at once.
func (a *app) run(cmd *cobra.Command, config *gateway.Config, door func(context.Context, *gateway.Gateway, *slog.Logger) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	// A client that closes our output must not kill us between dispatch and settle.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if a.json {
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	g, err := gateway.Start(ctx, config, gateway.Options{Version: version(), Log: log})
	if err != nil {
		return err
	}
	return errors.Join(door(ctx, g, log), g.Close())
}
