package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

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
			var names []string
			for _, c := range cmd.Commands() {
				names = append(names, c.Name())
			}
			next := "use one of " + strings.Join(names, ", ")
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				next = fmt.Sprintf("did you mean %q?", near[0])
			}
			return fmt.Errorf("%s has no command %q; %s", name, args[0], next)
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// habits are the commands that other programs have for ours.
var habits = map[string][]string{
	"status": {"doctor", "activity"}, "log": {"ledger tail"}, "logs": {"ledger tail"},
	"start": {"serve"}, "up": {"serve"}, "kill": {"stop"}, "uninstall": {"init --undo"},
}

// unknownCommand is the root's check of its arguments. A word such as "approve"
// may be a command of one of the groups.
func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	near := slices.Clone(habits[args[0]])
	for _, group := range root.Commands() {
		if slices.ContainsFunc(group.Commands(), func(c *cobra.Command) bool { return c.Name() == args[0] }) {
			near = append(near, group.Name()+" "+args[0])
		}
	}
	if len(near) == 0 {
		near = root.SuggestionsFor(args[0])
	}
	if len(near) == 0 {
		return fmt.Errorf("unknown command %q; see proviso --help", args[0])
	}
	return fmt.Errorf("unknown command %q; did you mean `proviso %s`?", args[0], strings.Join(near, "` or `proviso "))
}

// flagError adds the flag that was probably meant.
func flagError(cmd *cobra.Command, err error) error {
	if !cmd.HasParent() && cmd.Flags().NArg() > 0 {
		return unknownCommand(cmd, cmd.Flags().Args())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := yamlfile.Nearest(unknown.GetSpecifiedName(), names); near != "" {
			err = fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return usageError(cmd, err)
}

// plainSwitches drops what pflag writes after each switch, as if it needed a value.
func plainSwitches(usage func(*cobra.Command) error) func(*cobra.Command) error {
	const value = "[=true|false]"
	return func(cmd *cobra.Command) error {
		out, text := cmd.OutOrStderr(), new(strings.Builder)
		cmd.SetOut(text)
		err := usage(cmd)
		cmd.SetOut(out)
		cmd.Print(strings.ReplaceAll(text.String(), value, strings.Repeat(" ", len(value))))
		return err
	}
}

func parseWhen(flag, text string, now time.Time, way yamlfile.Direction) (time.Time, error) {
	at, err := yamlfile.ParseWhen(text, now, way)
	if err != nil {
		return at, fmt.Errorf("%s %q: %w", flag, text, err)
	}
	return at, nil
}
