//go:build !race

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/proviso-gate/proviso/internal/cli"
)

// checkCommands holds a script against the real commands, and runs none. A
// program that it knows nothing of is an error, unless others are let be.
func checkCommands(script string, others bool) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	var faults []error
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words, err := commandWords(call)
			if err == nil {
				err = checkCommand(words)
			}
			if err != nil && (!others || !errors.Is(err, errUnchecked)) {
				faults = append(faults, fmt.Errorf("%s: %w", strings.Join(words, " "), err))
			}
		}
		return true
	})
	return errors.Join(faults...)
}

// commandWords takes each variable and substitution for one word.
func commandWords(call *syntax.CallExpr) ([]string, error) {
	return expand.Fields(&expand.Config{
		Env: expand.FuncEnviron(func(name string) string { return strings.Repeat("x", len(name)) }),
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, "x")
			return err
		},
	}, call.Args...)
}

func checkCommand(words []string) error {
	switch words[0] {
	case "proviso":
		return checkProviso(words[1:])
	case "go":
		return checkGoCommand(words[1:])
	case "cd", "mkdir", "export", "echo":
		return nil
	}
	return errUnchecked
}

func checkProviso(args []string) error {
	cmd, args, err := findCommand(args)
	if err != nil || slices.Contains(args, "--help") {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

var commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)

func findCommand(args []string) (*cobra.Command, []string, error) {
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	cmd, args, err := root.Find(args)
	if err == nil && cmd.HasSubCommands() && len(args) > 0 && commandName.MatchString(args[0]) {
		err = fmt.Errorf("%s has no command %q", cmd.CommandPath(), args[0])
	}
	return cmd, args, err
}

var mentionedFlag = regexp.MustCompile(`(?:^|[ \[])--([a-z][a-z-]*)`)

// checkMention checks a command that a sentence names, which may lack its arguments, or
// the word proviso. A flag that stands alone must be that of some command.
func checkMention(span string) error {
	rest, named := strings.CutPrefix(span, "proviso ")
	alone := strings.HasPrefix(span, "--")
	if !named && !alone && !strings.Contains(span, " ") {
		return nil
	}
	cmd, _, err := findCommand(strings.Fields(rest))
	switch {
	case alone:
		cmd = cmd.Root()
	case !named && !cmd.HasParent(): // another program's
		return nil
	case err != nil:
		return err
	}
	for _, flag := range mentionedFlag.FindAllStringSubmatch(span, -1) {
		if !hasFlag(cmd, flag[1], alone) {
			return fmt.Errorf("%s has no flag --%s", cmd.CommandPath(), flag[1])
		}
	}
	return nil
}

func hasFlag(cmd *cobra.Command, name string, orBelow bool) bool {
	cmd.InitDefaultHelpFlag()
	return cmd.Flag(name) != nil || orBelow && slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return hasFlag(sub, name, true) })
}

// checkGoCommand requires that the packages exist, and the tests that are named.
func checkGoCommand(args []string) error {
	if len(args) > 1 && args[0] == "run" && args[1] == "./cmd/proviso" {
		return checkProviso(args[2:])
	}
	var tests []string
	for i, arg := range args {
		if !strings.HasPrefix(arg, "./") || i > 0 && args[i-1] == "-o" {
			continue
		}
		dir := filepath.Join("..", strings.TrimSuffix(arg, "..."))
		if _, err := os.Stat(dir); err != nil {
			return err
		}
		for _, path := range must(filepath.Glob(filepath.Join(dir, "*_test.go"))) {
			for _, name := range testFunction.FindAllSubmatch(must(os.ReadFile(path)), -1) {
				tests = append(tests, string(name[1]))
			}
		}
	}
	for i := 1; i < len(args) && args[0] == "test"; i++ {
		if flag := args[i-1]; flag != "-run" && flag != "-bench" && flag != "-fuzz" || args[i] == "^$" || args[i] == "-" {
			continue
		}
		top, _, _ := strings.Cut(args[i], "/")
		if pattern, err := regexp.Compile(top); err != nil || !slices.ContainsFunc(tests, pattern.MatchString) {
			return fmt.Errorf("no test matches %s", args[i])
		}
	}
	return nil
}

var testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz)\w+)`)
