package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proviso-gate/proviso/internal/cli"
)

func commandSurface(*testing.T) []string { return listCommand("proviso", cli.Root()) }

// shortest has a line for each command that wants more than a count of arguments.
var shortest = map[string]string{
	"proviso action follow-up": "ID --owner ada",
	"proviso action resolve":   "ID --outcome applied --note seen",
	"proviso key replace":      "fence",
	"proviso key show":         "fence",
	"proviso mandate grant":    "--name a --tools a/b",
	"proviso mandate transfer": "ID --to ID",
	"proviso operator add":     "ada --role admin",
}

// takes lists what a command can be given.
func takes(name string, cmd *cobra.Command) (lines []string) {
	for n := range 4 {
		if cmd.ValidateArgs(slices.Repeat([]string{"ID"}, n)) == nil {
			lines = append(lines, fmt.Sprintf("%s takes arguments: %d", name, n))
		}
	}
	if line, has := shortest[name]; has && cmd.ParseFlags(strings.Fields(line)) == nil && cmd.ValidateArgs(cmd.Flags().Args()) == nil {
		lines = append(lines, name+" takes "+line)
	}
	if lines == nil {
		return []string{name + requires + "a line in the test's table of the shortest"}
	}
	return lines
}

var variable = regexp.MustCompile(`"(PROVISO_\w+)"`)

// variableSurface is what the commands read from the environment.
func variableSurface(*testing.T) (lines []string) {
	for _, file := range must(filepath.Glob("../internal/cli/*.go")) {
		if !strings.HasSuffix(file, "_test.go") {
			for _, match := range variable.FindAllSubmatch(must(os.ReadFile(file)), -1) {
				lines = append(lines, string(match[1]))
			}
		}
	}
	return lines
}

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
	if !cmd.HasAvailableSubCommands() {
		lines = append(lines, takes(name, cmd)...)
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

func TestAFlagThatBecomesNecessaryIsNoticed(t *testing.T) {
	root := cli.Root()
	grant, _, err := root.Find([]string{"mandate", "grant"})
	check(err)
	grant.Args = cobra.MatchAll(grant.Args, func(c *cobra.Command, _ []string) error {
		return errorOf(time.ParseDuration(c.Flag("expires").Value.String()))
	})
	if breaks, _ := compare(commandSurface(t), listCommand("proviso", root)); !slices.Contains(breaks, "gone: proviso mandate grant takes --name a --tools a/b") {
		t.Errorf("got %q", breaks)
	}
}
