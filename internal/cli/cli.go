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

	"github.com/proviso-gate/proviso/internal/gateway"
)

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
		Args:                       unknownCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SuggestionsMinimumDistance: 2,
		Version:                    version(),
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetOut(os.Stdout)
	root.SetVersionTemplate("proviso {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.SetUsageFunc(plainSwitches(root.UsageFunc()))
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", gateway.ConfigName, "the configuration `FILE`")
	root.PersistentFlags().StringVar(&a.gateway, "gateway", "", "work through the running gateway at this `URL` (or $"+gatewayVariable+")")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "write JSON, for scripts")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Set up", onlyHere(a.demoCommand()), a.initCommand(), onlyHere(a.doctorCommand()), onlyHere(a.loginCommand()), onlyHere(a.logoutCommand()))
	section("Run", onlyHere(a.serveCommand()), a.stdioCommand(), a.hookCommand(), a.executorCommand())
	section("Govern", a.policyCommand(), a.mandateCommand(), a.reviewCommand(), a.consoleCommand(), a.actionCommand(), a.activityCommand(),
		a.toolCommand(), a.monitorCommand())
	section("Stop and account", a.stopCommand(), a.reportCommand(), a.ledgerCommand(), onlyHere(a.verifyCommand()), a.closureCommand())
	section("Operate", a.operatorCommand(), a.sessionCommand(), onlyHere(a.stateCommand()), a.receiverCommand(), a.keyCommand())
	root.AddCommand(a.versionCommand())
	return root
}
