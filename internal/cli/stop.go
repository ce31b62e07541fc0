package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/engine/stop"
	"github.com/proviso-gate/proviso/internal/gateway"
)

const (
	defaultWait = 30 * time.Second
	outUsage    = "write the report and its signed evidence to the folder `DIR`"
)

func (a *app) stopCommand() *cobra.Command {
	var how client.StopRequest
	var wait, nextReview, out string
	cmd := &cobra.Command{
		Use:   "stop ID",
		Short: "Revoke a mandate, wind down its work, and account for it",
		Long: `Revoke a mandate and its descendants, cancel what can be cancelled, wait for
what is under way, scan at least twice, and report what became of each action.

The cut comes first, whatever else is wrong. Running it again continues the
same incident. Exit status 0 means stopped; 1 means cut, but incomplete or unknown.`,
		Example:           `  proviso stop man_1a2b --note "pays the wrong people" --out incident/`,
		Args:              func(cmd *cobra.Command, args []string) error { return nothingRevoked(arguments(1, 1)(cmd, args)) },
		ValidArgsFunction: a.completeMandates(),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, connected := args[0], false
			ctx, restore := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer restore()
			context.AfterFunc(ctx, restore) // so that a second interrupt ends it at once
			cmd.SetContext(ctx)
			// Mistakes are told after the cut, which none of them may hold up.
			mistakes := errors.Join(readWait(wait, &how), readOwner(&how), readNextReview(nextReview, &how))
			err := a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
				connected = true
				r, err := op.Stop(cmd.Context(), id, how)
				if err != nil && ctx.Err() != nil {
					return interrupted(ctx, op, id)
				}
				if _, lost := errors.AsType[*url.Error](err); lost {
					return fmt.Errorf("%s is NOT known to be revoked: %w", id, err)
				}
				if unknownMandate(err) {
					return nothingRevoked(mandateError(err))
				}
				if err != nil {
					return mandateError(err)
				}
				if err := errors.Join(mistakes, a.present(cmd, op, id, r, out)); err != nil {
					return fmt.Errorf("the cut stands, but %s", err.Error()) // not wrapped: this is no answer of no
				}
				return unlessStopped(r)
			})(cmd, args)
			if !connected {
				return a.cutAnyway(cmd, mandate.ID(id), how.Note, err)
			}
			return err
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return nothingRevoked(flagError(cmd, err)) })
	flags := cmd.Flags()
	flags.StringVar(&wait, "wait", defaultWait.String(), "wait at most this `DURATION`, up to 1h, for the outcomes of work under way")
	flags.StringVarP(&out, "out", "o", "", outUsage)
	flags.StringVar(&how.Note, "note", "", "why, as `TEXT` for the report")
	flags.StringVar(&how.Owner, "owner", "", "the `NAME` of whoever answers for the incident (default: you)")
	flags.StringVar(&nextReview, "next-review", "", "`WHEN` to look at it again: 2d, 2030-01-31 or 2030-01-31T09:00:00Z")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func nothingRevoked(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("nothing was revoked: %w", err)
}

// interrupted finds out whether a stop had made its cut.
func interrupted(ctx context.Context, op *client.Operator, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if m, err := op.Mandate(ctx, id); err == nil && m.Cut != nil {
		return fmt.Errorf("interrupted: %s is revoked, and that cut stands (ledger entry %d); run the stop again for its report", id, *m.Cut)
	}
	return fmt.Errorf("interrupted: %s is NOT known to be revoked, so run the stop again", id)
}

// cutAnyway is for a stop that could not begin, as with a mistake in the configuration.
func (a *app) cutAnyway(cmd *cobra.Command, id mandate.ID, note string, why error) error {
	if remote, err := a.remote(cmd); err == nil && remote == "" {
		if cut, err := gateway.CutDespite(cmd.Context(), a.configPath, id, operator(), note); err == nil {
			return stop.CutStands(id, cut, why)
		}
	}
	return fmt.Errorf("%s is NOT known to be revoked: %w", id, why)
}
