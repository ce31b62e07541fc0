// Package cli is the proviso command: its flags, and its output for people and
// for scripts.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitYes      = 0
	exitNo       = 1 // refused, failed
	exitCouldNot = 2 // could not run
)

// noError is an answer of no, as opposed to a failure to reach an answer.
type noError struct{ error }

func (e noError) Unwrap() error { return e.error }

// no makes err end the command with exit status 1 instead of 2.
func no(err error) error { return noError{err} }

// errSaidNo ends a command with exit status 1 when its output has said why.
var errSaidNo = no(errors.New("no"))

const noteUsage = "why, as `TEXT` for the ledger"

// app holds the flags that every command shares.
type app struct {
	configPath string
	gateway    string
	json       bool
}

// Main runs the command line and returns the exit status.
func Main() int {
	cmd, err := Root().ExecuteContextC(context.Background())
	if err == nil {
		return exitYes
	}
	if !errors.Is(err, errSaidNo) {
		fmt.Fprintln(cmd.ErrOrStderr(), "proviso:", printableLines(strings.TrimSpace(err.Error())))
	}
	if _, ok := errors.AsType[noError](err); ok {
		return exitNo
	}
	return exitCouldNot
}

//go:generate go test -run TestReferenceIsCurrent . -update

// Root returns the tree of commands, of which docs/reference/commands.md is made.
func Root() *cobra.Command {
	a := new(app)
	root := &cobra.Command{
		Use:   "proviso",
		Short: "A gateway between AI agents and their tools",
		Long: `Proviso is a gateway between AI agents and their tools. It lets a call run
unattended only if the call stays safe when the tool results behind it are
slightly wrong, and it keeps a signed ledger of all that it does.

Start with "proviso demo", and set up your own client with "proviso init".

Exit status: 0 is yes, 1 is no (refused, failed), 2 is could not run.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(os.Stdout)
	root.SetVersionTemplate("proviso {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "proviso.yaml", "the configuration `FILE`")
	root.PersistentFlags().StringVar(&a.gateway, "gateway", "", "work through the running gateway at this `URL` (or $"+gatewayVariable+")")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "write JSON, for scripts")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	root.AddCommand(
		onlyHere(a.demoCommand()), onlyHere(a.serveCommand()), a.stdioCommand(), a.hookCommand(),
		a.initCommand(), onlyHere(a.doctorCommand()), onlyHere(a.loginCommand()), onlyHere(a.logoutCommand()),
		a.mandateCommand(), a.reviewCommand(), a.actionCommand(), a.activityCommand(), a.ledgerCommand(), a.toolCommand(), a.operatorCommand(),
		a.consoleCommand(), a.sessionCommand(),
		onlyHere(a.stateCommand()), a.receiverCommand(), a.keyCommand(), a.stopCommand(), a.reportCommand(), onlyHere(a.verifyCommand()),
		a.policyCommand(), a.monitorCommand(), a.executorCommand(), a.closureCommand(), a.versionCommand(),
	)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s (see %s --help)", err, cmd.UseLine(), cmd.CommandPath())
}

// arguments checks that a command got between least and most arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, errors.New("an argument is missing"))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		}
		return nil
	}
}

// notEmpty checks flags that may be left out, where an unset shell variable
// would otherwise read as leaving them out.
func notEmpty(flags ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range flags {
			if f := cmd.Flags().Lookup(name); f.Changed && f.Value.String() == "" {
				return usageError(cmd, fmt.Errorf("--%s cannot be empty: give a value, or leave the flag out", name))
			}
		}
		return nil
	}
}

// group is a command that only holds others. Left to itself, cobra would
// answer a misspelt "mandate revok ID" with its help and exit status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		FParseErrWhitelist:         cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			next := "see " + cmd.CommandPath() + " --help"
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				next = fmt.Sprintf("did you mean %q?", near[0])
			}
			return fmt.Errorf("%s has no command %q; %s", name, args[0], next)
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
