package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proviso-gate/proviso/internal/cli"
)

func commandSurface(*testing.T) []string { return listCommand("proviso", cli.Root()) }

// listCommand takes in hidden commands and flags, and aliases: that is how an old name stays.
func listCommand(name string, cmd *cobra.Command) []string {
	lines := []string{name}
	cmd.InitDefaultVersionFlag()
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		flag := name + " --" + f.Name
		lines = append(lines, fmt.Sprintf("%s takes %s, by default %q", flag, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, flag+" is also -"+f.Shorthand)
		}
		if cmd.PersistentFlags().Lookup(f.Name) != nil {
			lines = append(lines, flag+" is inherited")
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			lines = append(lines, name+requires+"--"+f.Name)
		}
	})
	for n := 0; n <= 3 && !cmd.HasSubCommands(); n++ {
		if cmd.ValidateArgs(make([]string, n)) == nil {
			lines = append(lines, fmt.Sprintf("%s takes arguments: %d", name, n))
		}
	}
	for _, sub := range cmd.Commands() {
		for _, word := range append([]string{sub.Name()}, sub.Aliases...) {
			lines = append(lines, listCommand(name+" "+word, sub)...)
		}
	}
	return lines
}

func TestBreaksOfCommandsAreNoticed(t *testing.T) {
	for want, edit := range map[string]func(stop *cobra.Command){
		"gone: proviso stop\n":                      func(c *cobra.Command) { c.Use = "halt" },
		"gone: proviso stop --out takes":            func(c *cobra.Command) { c.Flag("out").Name = "to" },
		"gone: proviso stop --wait takes":           func(c *cobra.Command) { c.Flag("wait").DefValue = "1s" },
		"gone: proviso stop takes arguments: 1":     func(c *cobra.Command) { c.Args = cobra.ExactArgs(2) },
		"newly asked: proviso stop requires --note": func(c *cobra.Command) { check(c.MarkFlagRequired("note")) },
		"": func(c *cobra.Command) { c.Use, c.Aliases = "halt", []string{"stop"} },
	} {
		root := cli.Root()
		stop, _, err := root.Find([]string{"stop"})
		check(err)
		edit(stop)
		breaks, _ := compare(commandSurface(t), listCommand("proviso", root))
		if got := strings.Join(breaks, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
