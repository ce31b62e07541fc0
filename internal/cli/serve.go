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
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) serveCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP and the HTTP API, and work the queue",
		Long:  "Serve MCP at /mcp, with a mandate's token as the bearer token, the HTTP API at /v1,\nhealth at /healthz, readiness at /readyz and metrics, for auditors, at /metrics.\nQueued actions run only while some `proviso serve` does.",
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
	if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
		return usageError(cmd, fmt.Errorf("--listen %q: give a host and a port, as in 127.0.0.1:7740", address))
	}
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", cmp.Or(address, config.Listen))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen, or with `listen` in the configuration", err)
	}
	defer func() { _ = listener.Close() }()
	// The host stays as it was written, since links, audiences and certificates name it.
	host, _, _ := net.SplitHostPort(cmp.Or(address, config.Listen))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	config.Listen = net.JoinHostPort(host, port)
	secured, err := config.Secure(listener, a.log(cmd, config))
	if err != nil {
		return err
	}
	return a.run(cmd, config, "", func(ctx context.Context, g *gateway.Gateway, log *slog.Logger) error {
		url := fmt.Sprintf("%s://%s/mcp", config.Scheme(), listener.Addr())
		log.Info("listening", "url", url)
		if err := ready(g, url); err != nil {
			return err
		}
		gateway.EaseCollections(ctx)
		return g.Serve(ctx, secured)
	})
}

// untilSignal returns a context that the first signal ends. A second ends the
// process at once.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// A client that closes our output must not kill us between dispatch and settle.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx, stop
}

// run keeps a gateway up for as long as a door is open. For only, see [gateway.Options].
func (a *app) run(cmd *cobra.Command, config *gateway.Config, only mandate.Token, door func(context.Context, *gateway.Gateway, *slog.Logger) error) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	log := a.log(cmd, config)
	g, err := gateway.Start(ctx, config, gateway.Options{Version: version(), Log: log, Only: only})
	if err != nil {
		return err
	}
	return errors.Join(door(ctx, g, log), g.Close())
}
