package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// withState makes a command that works on the deployment's state.
func (a *app) withState(run func(cmd *cobra.Command, state *gateway.State, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		config, err := gateway.LoadConfig(a.configPath)
		if err != nil {
			return err
		}
		state, err := gateway.OpenState(cmd.Context(), config.State)
		if err != nil {
			return err
		}
		return errors.Join(run(cmd, state, args), state.Close())
	}
}

// refused gives a store's error its exit status: the store said no, unless it
// could not answer at all.
func refused(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return no(err)
}

// completeFrom completes a command's one argument from the state.
func (a *app) completeFrom(list func(*cobra.Command, *gateway.State) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (matches []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// A completion has nowhere to show an error.
		_ = a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			for _, candidate := range list(cmd, state) {
				if strings.HasPrefix(candidate, typed) {
					matches = append(matches, candidate)
				}
			}
			return nil
		})(cmd, nil)
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}
