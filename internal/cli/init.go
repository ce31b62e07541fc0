package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/setup"
)

type initFlags struct {
	yes, undo, hooks bool
	name             string
}

func (a *app) initCommand() *cobra.Command {
	var flags initFlags
	cmd := &cobra.Command{
		Use:   "init [CLIENT | FILE | -- COMMAND...]",
		Short: "Put Proviso between a client and its servers",
		Long: `Move a client's servers into proviso.yaml, write a starter policy for their tools,
grant a mandate, and give the client one entry in their place. It starts each
server to list its tools, and shows the change before it makes any.

CLIENT is ` + strings.Join(clientIDs(), ", ") + `. After --
comes one server instead: its command, or its URL.

With --gateway, and a mandate's token in PROVISO_TOKEN, it makes the client a thin
one of a "proviso serve" under another account. Use that for an agent with a shell.`,
		Example: `  proviso init
  proviso init claude-desktop --yes
  proviso init .vscode/mcp.json
  proviso init -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  proviso init --hooks claude-code -c ~/proviso/proviso.yaml
  proviso init --undo`,
		ValidArgsFunction: cobra.FixedCompletions(clientIDs(), cobra.ShellCompDirectiveDefault),
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case dash < 0 && flags.name != "":
				return usageError(cmd, errors.New("--name is for a server's command, which comes after --"))
			case dash < 0 && len(args) > 1:
				return usageError(cmd, fmt.Errorf("unexpected argument %q: give one client or file, or put -- before a server's command", args[1]))
			case dash > 0 || dash == 0 && (len(args) == 0 || flags.undo || a.gateway != ""):
				return usageError(cmd, errors.New("-- takes a server's command, and goes with no client, --undo or --gateway"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.hooks {
				return a.initHooks(cmd, args, flags)
			}
			if flags.undo {
				return a.undoInit(cmd, args)
			}
			plan, err := a.planInit(cmd, args, flags)
			if err != nil {
				return withStatus(err)
			}
			return a.applyInit(cmd, plan, flags.yes)
		},
	}
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "make the change without asking")
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "give the client its servers back, and revoke its mandate")
	cmd.Flags().BoolVar(&flags.hooks, "hooks", false, "govern the client's own shell and file tools instead, through its hooks")
	cmd.Flags().StringVar(&flags.name, "name", "", "the `NAME` of the server after -- (default: from its command)")
	return cmd
}

func (a *app) initOptions(cmd *cobra.Command) (options setup.Options, err error) {
	options = setup.Options{Config: a.configPath, Version: version(), Operator: operator()}
	if options.Program, err = program(); err != nil || cmd.ArgsLenAtDash() >= 0 {
		return options, err
	}
	if options.Gateway, err = a.remote(cmd); err == nil && options.Gateway != "" {
		options.Token, err = agentToken()
	}
	if ca := variable(caVariable); err == nil && options.Gateway != "" && ca != "" {
		options.CA, err = filepath.Abs(ca)
	}
	return options, err
}

func (a *app) planInit(cmd *cobra.Command, args []string, flags initFlags) (plan *setup.Plan, err error) {
	options, err := a.initOptions(cmd)
	if err != nil {
		return nil, err
	}
	build := func(ctx context.Context) (*setup.Plan, error) {
		return setup.ForCommand(ctx, flags.name, args, options)
	}
	if cmd.ArgsLenAtDash() < 0 {
		file, err := chooseFile(cmd, args, !flags.yes)
		if err != nil {
			return nil, err
		}
		build = func(ctx context.Context) (*setup.Plan, error) { return setup.ForFile(ctx, file, options) }
	}
	if !a.json && options.Gateway == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Starting each server, to list its tools. A first download can take two minutes.")
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	return build(ctx)
}

func (a *app) applyInit(cmd *cobra.Command, plan *setup.Plan, yes bool) error {
	if !a.json {
		if err := writePage(cmd.OutOrStdout(), func(p *page) { describePlan(p, plan) }); err != nil {
			return err
		}
	}
	var outcome error
	switch idle := len(plan.Doors) == 0 && len(plan.Writes) == 0; {
	case idle && (plan.Already || len(plan.Moves) == 0):
	case idle:
		outcome = no(errors.New("no server can be put behind Proviso, so nothing was changed"))
	case plan.File == "" || a.agreed(cmd, yes):
		if err := plan.Apply(cmd.Context()); err != nil {
			return err
		}
	default:
		outcome = errNotAgreed
	}
	answer := struct {
		*setup.Plan
		Entry map[string]any `json:"entry,omitempty"` // where no file holds it
	}{Plan: plan}
	if plan.File == "" && len(plan.Doors) > 0 {
		answer.Entry = plan.Doors[0].Entry
	}
	if err := a.show(cmd, answer, func(p *page) { a.describeApplied(p, plan) }); err != nil {
		return err
	}
	return outcome
}

func (a *app) undoInit(cmd *cobra.Command, args []string) error {
	path, err := chooseChanged(args)
	if err != nil {
		return err
	}
	undone, err := setup.Undo(cmd.Context(), path, operator())
	if err != nil {
		return err
	}
	return a.show(cmd, undone, func(p *page) {
		p.line("%s has its servers again: %s.", undone.File, listed(undone.Restored))
		describeUndone(p, undone)
	})
}

var errNotAgreed = no(errors.New("nothing was changed; to make these changes without being asked, add --yes"))

func (a *app) agreed(cmd *cobra.Command, yes bool) bool {
	return yes || attended() && !a.json && strings.HasPrefix(strings.ToLower(ask(cmd, "Make these changes? [y/N] ")), "y")
}

func ask(cmd *cobra.Command, question string) string {
	fmt.Fprint(cmd.ErrOrStderr(), question)
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	return strings.TrimSpace(answer)
}

// program returns a path of this program that will last: that on PATH is often
// a link, which outlives an upgrade.
func program() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if strings.Contains(filepath.ToSlash(path), "/go-build") {
		return "", errors.New("a client cannot start a program that `go run` built; run `go install ./cmd/proviso`, and then `proviso init`")
	}
	if link, err := exec.LookPath(filepath.Base(path)); err == nil && filepath.IsAbs(link) {
		if target, _ := filepath.EvalSymlinks(link); target == path {
			return link, nil
		}
	}
	return path, nil
}
