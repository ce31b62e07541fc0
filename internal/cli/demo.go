package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/demo"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) demoCommand() *cobra.Command {
	var dir, listen string
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch an agent, a bank and the gateway between them",
		Long:  "Run a scripted agent against an example bank, through a real gateway, in a temporary folder.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if dir == "" {
				if dir, err = os.MkdirTemp("", "proviso-demo-"); err != nil {
					return err
				}
				defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
			}
			config, err := demo.SetUp(dir)
			if err != nil {
				return err
			}
			if err := a.playDemo(cmd, config); err != nil || !serve {
				return err
			}
			return a.serveDemo(cmd, config, listen)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "work in this new folder `DIR`, and keep it")
	cmd.Flags().BoolVar(&serve, "serve", false, "stay up afterwards, with work waiting in the console, and for an MCP client of your own")
	cmd.Flags().StringVar(&listen, "listen", "", "with --serve, listen on this `ADDRESS`")
	cmd.AddCommand(demoBank())
	return cmd
}

func (a *app) playDemo(cmd *cobra.Command, config *gateway.Config) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var scenes int
	var written error
	err := demo.Run(ctx, *config, version(), func(line demo.Line) {
		written = errors.Join(written, a.show(cmd, line, func(p *page) {
			if line.Speaker != "" {
				p.line("   %-9s %s", line.Speaker, line.Text)
				return
			}
			if scenes++; scenes > 1 {
				p.line("")
			}
			p.line("%d. %s", scenes, line.Text)
		}))
	})
	if err != nil {
		return no(fmt.Errorf("the demo failed: %w", err))
	}
	return written
}

// serveDemo grants new mandates, since the story ends with its own revoked.
func (a *app) serveDemo(cmd *cobra.Command, config *gateway.Config, listen string) error {
	tools, err := tool.ParseGlobs("bank/*")
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	if err := demo.Stage(ctx, *config, version()); err != nil {
		return no(fmt.Errorf("the demo failed: %w", err))
	}
	return a.serve(cmd, config, listen, func(g *gateway.Gateway, url string) error {
		_, token, err := g.State.Grant(mandate.Terms{Name: "you", Tools: tools}, operator())
		if err != nil {
			return err
		}
		op, err := client.NewOperator(g.Local(operator()))
		if err != nil {
			return err
		}
		link, err := op.MakeLink(ctx, "")
		if err != nil {
			return err
		}
		return a.show(cmd, map[string]any{"url": url, "token": token, "config": config.Path, "console": link.URL}, func(p *page) {
			p.line("")
			p.line("Three payments now wait for you in the console. This link signs you in, once:")
			p.line("")
			p.line("   %s", link.URL)
			p.line("")
			p.line("You can also try it with your own MCP client. Ctrl-C ends the demo.")
			p.row("   URL", url)
			p.row("   Bearer token", token)
			p.row("   Another link", "proviso -c "+config.Path+" console")
		})
	})
}
