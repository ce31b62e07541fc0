package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

// complete completes a command's one argument, or a flag, from the API.
func (a *app) complete(list func(*cobra.Command, *client.Operator) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (matches []cobra.Completion, _ cobra.ShellCompDirective) {
		// A completion has nowhere to show an error.
		_ = a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			matches = slices.DeleteFunc(list(cmd, op), func(c cobra.Completion) bool { return !strings.HasPrefix(c, typed) })
			return nil
		})(cmd, nil)
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeMandates() cobra.CompletionFunc {
	return a.complete(func(cmd *cobra.Command, op *client.Operator) (ids []cobra.Completion) {
		tree, _ := mandateTree(cmd, op)
		for _, m := range tree {
			ids = append(ids, cobra.CompletionWithDesc(m.ID, printable(m.Name)+", "+m.Status))
		}
		return ids
	})
}

// completeActions offers the open actions in those states, or without any, in all.
func (a *app) completeActions(states ...string) cobra.CompletionFunc {
	return a.complete(func(cmd *cobra.Command, op *client.Operator) (ids []cobra.Completion) {
		open, _ := collect(op.Actions(cmd.Context(), client.ActionFilter{}))
		for _, o := range open {
			if len(states) == 0 || slices.Contains(states, o.State) {
				ids = append(ids, cobra.CompletionWithDesc(o.ID, printable(o.Tool)))
			}
		}
		return ids
	})
}
