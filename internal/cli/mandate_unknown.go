package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func mandateError(err error) error { return hint(err, "`proviso mandate list` has their IDs") }

func unknownMandate(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && e.Code == client.CodeNotFound && strings.HasPrefix(e.Error(), mandate.ErrUnknown.Error())
}

// suggestMandates helps somebody who typed a name, or part of an ID. Nothing is done
// on a guess: names are not unique, and an agent chooses those of its children.
func suggestMandates(cmd *cobra.Command, op *client.Operator, args []string, err error) error {
	words := slices.Clone(args)
	for _, name := range []string{"mandate", "parent", "to"} {
		if f := cmd.Flags().Lookup(name); f != nil {
			words = append(words, f.Value.String())
		}
	}
	for _, typed := range slices.DeleteFunc(words, func(word string) bool { return word == "" }) {
		if strings.HasPrefix(typed, "proviso_") { // which must not be repeated into a log
			return no(errors.New(strings.ReplaceAll(err.Error(), typed, "proviso_…") + "\nthat is a token, and a mandate's ID starts with man_"))
		}
		found, _ := op.Tree(cmd.Context(), client.TreeFilter{Search: typed, Limit: 5}) // the error stands either way
		for _, m := range found.Items {
			if m.ID != typed && (m.Name == typed || strings.HasPrefix(m.ID, typed)) {
				err = fmt.Errorf("%w\ndid you mean %s? It is named %q, and is %s", err, m.ID, m.Name, m.Status)
			}
		}
	}
	return err
}
