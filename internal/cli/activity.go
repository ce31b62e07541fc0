package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

func (a *app) activityCommand() *cobra.Command {
	var filter client.ActivityFilter
	var since, until string
	var most int
	cmd := &cobra.Command{
		Use:   "activity",
		Short: "Search all actions, the newest first",
		Example: `  proviso activity --verdict review --since 24h
  proviso activity --tool bank/pay --state uncertain`,
		Args: cobra.MatchAll(arguments(0, 0), notEmpty("mandate", "server", "tool", "verdict", "rule", "category", "state", "since", "until")),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) (err error) {
			if since != "" {
				filter.Since, err = parseWhen("--since", since, time.Now(), yamlfile.Ago)
			}
			if until != "" && err == nil {
				filter.Until, err = parseWhen("--until", until, time.Now(), yamlfile.Ago)
			}
			if most < 1 {
				err = errors.New("--limit must be at least 1")
			}
			if err != nil {
				return usageError(cmd, err)
			}
			found, err := search(cmd, op, filter, most)
			if e, ok := errors.AsType[*client.Error](err); ok && e.Code == client.CodeInvalidRequest {
				return usageError(cmd, errors.New(strings.ReplaceAll(e.Detail, "query.", "--"))) // each flag is named for its parameter
			}
			if err != nil {
				return mandateError(err)
			}
			return a.show(cmd, found, func(p *page) {
				if len(found) == 0 {
					p.line("No action matches.")
					return
				}
				p.row("TIME", "ACTION", "MANDATE", "TOOL", "VERDICT", "RULE", "STATE")
				for _, f := range found {
					p.row(timestamp(f.Time), f.ID, f.MandateName, cmp.Or(f.Tool, "-"), cmp.Or(f.Verdict, "-"), cmp.Or(f.Rule, "-"), f.State)
				}
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Mandate, "mandate", "", "only those of the mandate `ID` and all below it")
	flags.StringVar(&filter.Server, "server", "", "only calls to the server `NAME`")
	flags.StringVar(&filter.Tool, "tool", "", "only calls of `SERVER/NAME`")
	flags.StringVar(&filter.Verdict, "verdict", "", "only those with this `VERDICT`: allow, review or deny")
	flags.StringVar(&filter.Rule, "rule", "", "only those that the rule `NAME` decided")
	flags.StringVar(&filter.Category, "category", "", "only those of this `CATEGORY`, such as drift")
	flags.StringVar(&filter.State, "state", "", "only those in this `STATE`, such as applied or uncertain")
	flags.StringVar(&since, "since", "", "only those that began at `WHEN` or later: an age such as 24h, or a time such as 2026-01-31T00:00:00Z")
	flags.StringVar(&until, "until", "", "only those that began before `WHEN`")
	flags.IntVarP(&most, "limit", "n", 50, "show at most `N` actions")
	_ = cmd.RegisterFlagCompletionFunc("mandate", a.completeMandates())
	return cmd
}

// search reads pages until it has enough. Where no gateway has kept the index up, its requests do.
func search(cmd *cobra.Command, op *client.Operator, filter client.ActivityFilter, most int) (found []client.ActionSummary, _ error) {
	for len(found) < most {
		filter.Limit = min(most-len(found), 1000)
		page, err := op.Activity(cmd.Context(), filter)
		if err != nil {
			return nil, err
		}
		if page.Behind > 0 && filter.After == "" {
			continue
		}
		if found, filter.After = append(found, page.Items...), page.Next; page.Next == "" {
			break
		}
	}
	return found, nil
}
