package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/setup"
)

func (a *app) initHooks(cmd *cobra.Command, args []string, flags initFlags) error {
	if len(args) != 1 || cmd.ArgsLenAtDash() >= 0 {
		return usageError(cmd, errors.New("--hooks takes one host: "+strings.Join(hook.IDs(), ", ")))
	}
	host, err := findHost(args[0])
	if err != nil {
		return err
	}
	if flags.undo {
		return a.undoHooks(cmd, host)
	}
	options, err := a.initOptions(cmd)
	if err != nil {
		return err
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	plan, err := setup.ForHooks(cmd.Context(), host, here, options)
	if err != nil {
		return withStatus(err)
	}
	if !a.json && len(plan.Writes) > 0 {
		err = writePage(cmd.OutOrStdout(), func(p *page) {
			p.line("On %s, %s will run:", listed(plan.Events), host.Name)
			p.line("  %s", strings.Join(plan.Command, " "))
			describeWrites(p, plan.Writes, plan.Warnings)
		})
	}
	var outcome error
	switch {
	case err != nil, len(plan.Writes) == 0:
	case a.agreed(cmd, flags.yes):
		err = plan.Apply(cmd.Context())
	default:
		outcome = errNotAgreed
	}
	if err != nil {
		return err
	}
	return errors.Join(outcome, a.show(cmd, plan, func(p *page) {
		if len(plan.Writes) == 0 {
			p.line("%s has the hooks already, so there is nothing to do.", plan.File)
		} else if plan.Applied {
			p.line("Done. Restart %s. `proviso review list` shows the calls that wait for you, and", host.Name)
			p.line("`proviso init --hooks %s --undo` takes the hooks out.", host.ID)
		}
	}))
}

func (a *app) undoHooks(cmd *cobra.Command, host *hook.Host) error {
	undone, err := setup.UndoHooks(cmd.Context(), host, operator())
	if err != nil {
		return err
	}
	if undone == nil {
		return no(fmt.Errorf("there is nothing to undo: init has installed no hooks for %s under this account", host.Name))
	}
	return a.show(cmd, undone, func(p *page) {
		p.line("The hooks are out of %s.", undone.File)
		describeUndone(p, undone)
	})
}
