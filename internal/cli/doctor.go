package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with a deployment, and say what to do",
		Long: `Start each server and list its tools, then check the policy, the pins, who can
read or write the files, and the clients of this account. It calls no tool.
Hooks that init installed with --gateway are checked even without a configuration.

The exit status is 1 if there is a problem. Warnings alone leave it 0.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd)
			defer stop()
			if term.IsTerminal(int(os.Stderr.Fd())) {
				defer time.AfterFunc(5*time.Second, func() {
					fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for a server, for up to two minutes. A command must answer on its standard output, and flush each line.")
				}).Stop()
			}
			here, _ := os.Getwd()
			var health *setup.Health
			config, err := gateway.LoadConfig(a.configPath)
			if err == nil {
				health = setup.Examine(ctx, config, here, version())
			} else if _, absent := os.Stat(a.configPath); errors.Is(absent, os.ErrNotExist) && !cmd.Flags().Changed("config") {
				if health = setup.ExamineThin(ctx, here); health != nil && !a.json {
					fmt.Fprintf(cmd.ErrOrStderr(), "proviso: there is no %s here, so only this account's thin hooks are checked\n", a.configPath)
				}
			}
			if health == nil {
				return err
			}
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if err := a.show(cmd, health, func(p *page) { describeHealth(p, health) }); err != nil || health.OK {
				return err
			}
			return errSaidNo
		},
	}
}

func describeHealth(p *page, h *setup.Health) {
	if len(h.Servers) == 0 {
		p.line("There are no servers to connect to.")
	} else {
		p.row("SERVER", "STATUS", "TOOLS")
	}
	for _, s := range h.Servers {
		p.row(s.Name, strings.ReplaceAll(s.Status, "_", " "), s.Tools)
	}
	for _, f := range h.Findings {
		p.line("")
		p.wrap(string(f.Level)+": ", f.Text)
		for _, line := range f.Output {
			p.line("       | %s", line)
		}
		p.line("   next: %s", f.Next)
	}
	p.line("")
	warnings := len(slices.DeleteFunc(slices.Clone(h.Findings), func(f setup.Finding) bool { return f.Level != setup.Warning }))
	if len(h.Findings) == 0 {
		p.line("Nothing is wrong.")
	} else {
		p.line("%s, %s.", phrase.Count(len(h.Findings)-warnings, "problem", "problems"), phrase.Count(warnings, "warning", "warnings"))
	}
}
