package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/demo/bank"
	"github.com/proviso-gate/proviso/verify"
)

func demoBank() *cobra.Command {
	var key, address string
	cmd := &cobra.Command{
		Use:     "bank BOOK",
		Short:   "Run the example bank as an MCP server that writes its payments to the file BOOK",
		Example: `  proviso demo bank payments.jsonl --fence "$(proviso key show fence)"`,
		Args:    cobra.MatchAll(arguments(1, 1), notEmpty("fence", "listen")),
		RunE: func(cmd *cobra.Command, args []string) error {
			if key == "" && cmd.Flags().Changed("listen") {
				return usageError(cmd, errors.New("--listen needs --fence"))
			}
			if key == "" {
				return bank.Serve(cmd.Context(), args[0])
			}
			fence, err := verify.NewFence("bank", key)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "The fenced server bank is at http://%s/mcp\n", listener.Addr())
			server := &http.Server{Handler: bank.Fenced(args[0], fence), ReadHeaderTimeout: 10 * time.Second}
			context.AfterFunc(ctx, func() { _ = server.Close() })
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "fence", "", "serve over HTTP, and take only calls with a permit that this public `KEY` signed")
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7741", "with --fence, listen on this `ADDRESS`")
	return cmd
}
