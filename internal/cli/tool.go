package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) toolCommand() *cobra.Command {
	return group("tool", "See which tools have changed, and accept that", a.toolList(), a.toolDiff(), a.toolAccept())
}

const whereTools = "`proviso tool list` has their names"

func (a *app) toolList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tools that are pinned, and those that have changed since",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			pins, err := collect(op.Pins(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, pins, func(p *page) {
				if len(pins) == 0 {
					p.line("No tool is pinned. A gateway pins each when it first sees it.")
					return
				}
				p.row("TOOL", "STATUS", "SINCE")
				for _, pin := range pins {
					status := "pinned"
					if pin.Change != "" {
						status = "changed, out of service"
					}
					p.row(pin.Tool, status, timestamp(pin.Since))
				}
			})
		}),
	}
}

func (a *app) toolDiff() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [TOOL]",
		Short: "Show how a tool, or every changed one, differs from its pin",
		Args:  arguments(0, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) (err error) {
			var pins []client.Pin
			if len(args) == 1 {
				pins = []client.Pin{{Tool: args[0]}}
			} else if pins, err = collect(op.Pins(cmd.Context())); err == nil {
				pins = slices.DeleteFunc(pins, func(pin client.Pin) bool { return pin.Change == "" })
			}
			for i := 0; i < len(pins) && err == nil; i++ {
				pins[i], err = op.Pin(cmd.Context(), pins[i].Tool)
			}
			if err != nil {
				return hint(err, whereTools)
			}
			return a.show(cmd, pins, func(p *page) {
				if len(pins) == 0 {
					p.line("No tool has changed.")
				}
				for _, pin := range pins {
					if describeChange(p, pin); pin.Change != "" {
						p.line("To accept just this: proviso tool accept %s --change %s", shellWord(pin.Tool), pin.Change)
					}
				}
			})
		}),
	}
}

func describeChange(p *page, pin client.Pin) {
	if pin.Change == "" {
		p.line("%s is as it was pinned.", pin.Tool)
		return
	}
	p.line("%s changed at %s:", pin.Tool, timestamp(pin.Since))
	_, hunks, _ := strings.Cut(pin.Diff, "\n@@")
	for line := range strings.Lines("@@" + hunks) {
		p.line("  %s", strings.TrimSuffix(line, "\n"))
	}
}

func (a *app) toolAccept() *cobra.Command {
	var repin client.Repin
	cmd := &cobra.Command{
		Use:   "accept TOOL",
		Short: "Accept a tool's changed definition, and put it back in service",
		Args:  arguments(1, 1),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			pin, err := op.Pin(cmd.Context(), args[0])
			if err != nil {
				return hint(err, whereTools)
			}
			repin.Change = cmp.Or(repin.Change, pin.Change)
			if _, err := op.Repin(cmd.Context(), pin.Tool, repin); err != nil {
				return err
			}
			return a.show(cmd, pin, func(p *page) {
				describeChange(p, pin)
				p.line("Accepted. %s is back in service.", pin.Tool)
			})
		}),
	}
	cmd.Flags().StringVar(&repin.Change, "change", "", "accept only the `CHANGE` that tool diff named, and no later one")
	cmd.Flags().StringVar(&repin.Note, "note", "", noteUsage)
	return cmd
}
