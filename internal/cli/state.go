package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Back up, restore, recover or move the state",
		a.stateBackup(), a.stateRestore(), a.stateRecover(), a.stateMove(), a.stateRekey())
}

// withConfig makes a long command, which an interrupt lets clear up after itself.
func (a *app) withConfig(run func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		config, err := gateway.LoadConfig(a.configPath)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second one ends it at once
		return run(ctx, cmd, config, args)
	}
}

// closeState also says if what a command withdrew could not be kept.
func closeState(cmd *cobra.Command, state *gateway.State) error {
	err := state.Close()
	if problem := state.KeepProblem(); problem != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "proviso: warning:", printable(problem.Error()))
	}
	return err
}

func (a *app) stateBackup() *cobra.Command {
	var withKeys bool
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the state as it is at one moment into a new folder",
		Long:  "Copy the state as it is at one moment into a new folder, and verify its ledger there. Gateways may run meanwhile.",
		Args:  arguments(1, 1),
		RunE: a.withConfig(func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, args []string) error {
			m, err := gateway.Backup(ctx, config, args[0], withKeys)
			if err != nil {
				return err
			}
			return a.show(cmd, m, func(p *page) {
				p.line("Backed up %s to %s, and verified them there. It has calls' arguments and results.", phrase.Count(m.Entries, "entry", "entries"), args[0])
				if m.Keys {
					p.line("The private keys are in it, so whoever can read it can sign as this ledger.")
				} else {
					p.line("The private keys are NOT in it: keep a copy of the folder keys in %s, or add --keys.", config.State)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&withKeys, "keys", false, "put the private keys in too")
	return cmd
}

func (a *app) stateRestore() *cobra.Command {
	return &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill an empty state from a backup",
		Long:  "Fill an empty state, of either kind, from a backup. Nothing starts there until \"proviso state recover\" has been run.",
		Args:  arguments(1, 1),
		RunE: a.withConfig(func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, args []string) error {
			m, hasKey, err := gateway.Restore(ctx, config, args[0])
			if err != nil {
				return err
			}
			return a.show(cmd, m, func(p *page) {
				p.line("Restored %s, as of %s.", phrase.Count(m.Entries, "entry", "entries"), timestamp(m.Made))
				if !hasKey {
					p.line("The ledger's key is missing. Put the folder keys back into %s, or if it is lost:", config.State)
					p.line("  proviso state rekey --lost %s", m.Key)
				}
				p.line("Nothing starts until the revocations since then are applied again: proviso state recover")
			})
		}),
	}
}

func (a *app) stateMove() *cobra.Command {
	return &cobra.Command{
		Use:   "move",
		Short: "Move the state from SQLite to PostgreSQL",
		Long: `Move the state from its SQLite file to the empty database that the configuration
names. Stop the gateways first. The file takes no more writes afterwards. If the
move is interrupted, run it again.`,
		Args: arguments(0, 0),
		RunE: a.withConfig(func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, _ []string) error {
			place, entries, err := gateway.Move(ctx, config)
			if err != nil {
				return err
			}
			return a.show(cmd, map[string]int64{"entries": entries}, func(p *page) {
				p.line("The ledger is now in %s, where its %s verify against the old checkpoint.", place, phrase.Count(entries, "entry", "entries"))
				p.line("The SQLite file in %s takes no more writes, and can be deleted. Keep the folders beside it.", config.State)
			})
		}),
	}
}

func (a *app) stateRekey() *cobra.Command {
	var lost string
	cmd := &cobra.Command{
		Use:   "rekey",
		Short: "Give a new key to a ledger whose own is lost",
		Long: `Give a new key to a ledger whose own is lost, once the whole ledger has verified by
the lost key's public half. To replace a key that is at hand, use "proviso ledger rotate".`,
		Args: cobra.MatchAll(arguments(0, 0), notEmpty("lost")),
		RunE: a.withConfig(func(ctx context.Context, cmd *cobra.Command, config *gateway.Config, _ []string) error {
			state, err := gateway.OpenUsedState(ctx, config)
			if err != nil {
				return err
			}
			old, next, err := state.Rekey(ctx, lost, operator())
			if err = errors.Join(err, closeState(cmd, state)); err != nil {
				return err
			}
			return a.show(cmd, map[string]string{"key": next.String(), "lost": old.String()}, func(p *page) { tellNewKey(p, next.String()) })
		}),
	}
	cmd.Flags().StringVar(&lost, "lost", "", "the lost key's public half, `KEY` (default: that of the kept checkpoint)")
	return cmd
}

func tellNewKey(p *page, key string) {
	p.line("The ledger's key is now %s", key)
	p.line("Copy the folder keys to every other node, back it up, and give that line to those who check your evidence.")
}
