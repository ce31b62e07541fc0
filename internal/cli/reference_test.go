package cli_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proviso-gate/proviso/internal/cli"
	"github.com/proviso-gate/proviso/internal/testenv"
)

var update = flag.Bool("update", false, "write the reference of commands")

func TestReferenceIsCurrent(t *testing.T) {
	path, want := filepath.Join(testenv.Root(t), "docs", "reference", "commands.md"), reference(cli.Root())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got, _ := os.ReadFile(path); strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Error("the commands have changed: run go generate ./internal/cli")
	}
}

func reference(root *cobra.Command) string {
	page := new(strings.Builder)
	page.WriteString(`# Commands

<!-- Made from the commands' own help by: go generate ./internal/cli -->

Exit status 0 is yes, 1 is no (refused, failed, not stopped), and 2 is could not run. Operators' commands work on the
state itself, whether or not a gateway runs, or [through one](api.md#the-command-line).
` + "`proviso completion --help` sets up completion in a shell, also of IDs.\n\n| Command | |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			fmt.Fprintf(page, "| [`%s`](#%[1]s) | %s |\n", cmd.Name(), markdown(cmd.Short))
		}
	}
	page.WriteString("\nThese flags are shared by all.\n")
	listFlags(page, root.PersistentFlags())
	for _, cmd := range root.Commands() {
		describe(page, cmd, "##")
	}
	return page.String()
}

func describe(page *strings.Builder, cmd *cobra.Command, heading string) {
	if cmd.Hidden {
		return
	}
	fmt.Fprintf(page, "\n%s %s\n\n", heading, strings.TrimPrefix(cmd.CommandPath(), "proviso "))
	if !cmd.HasSubCommands() || cmd.HasAvailableLocalFlags() {
		fmt.Fprintf(page, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	fmt.Fprintf(page, "%s.\n", markdown(cmd.Short))
	if cmd.Long != "" {
		for paragraph := range strings.SplitSeq(strings.TrimSpace(cmd.Long), "\n\n") {
			if strings.Contains("\n"+paragraph, "\n  ") {
				fmt.Fprintf(page, "\n<!-- unchecked: part of the command's help -->\n```\n%s\n```\n", paragraph)
			} else {
				fmt.Fprintf(page, "\n%s\n", markdown(paragraph))
			}
		}
	}
	listFlags(page, cmd.LocalFlags())
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	for _, sub := range cmd.Commands() {
		describe(page, sub, "###")
	}
}

func listFlags(page *strings.Builder, flags *pflag.FlagSet) {
	header := "\n| Flag | Meaning |\n|---|---|\n"
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if f.Value.Type() != "bool" {
			name += " " + value
		}
		switch f.DefValue {
		case "", "false", "0", "0s", "[]":
		default:
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(page, "%s| `%s` | %s |\n", header, name, strings.NewReplacer("\n", " ", "|", `\|`).Replace(markdown(usage)))
		header = ""
	})
}

// markdown keeps plain text plain, outside its spans of code.
func markdown(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
