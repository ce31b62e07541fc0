package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// grantFlags are a mandate's terms as they were typed.
type grantFlags struct {
	name, parent, expires string
	tools, labels         []string
}

func (a *app) mandateGrant() *cobra.Command {
	var flags grantFlags
	var terms mandate.Terms
	cmd := &cobra.Command{
		Use:   "grant --name NAME --tools GLOB",
		Short: "Grant a mandate and print its token, once",
		Example: `  proviso mandate grant --name payments --tools 'bank/*' --expires 8h
  proviso mandate grant --name checker --tools bank/credit_check --parent man_1f0c5e7a9b3d2c48`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unexpected argument %q: quote each glob, and give each its own --tools", args[0]))
			}
			// An unset shell variable must not turn a child into a root.
			if cmd.Flags().Changed("parent") && flags.parent == "" || cmd.Flags().Changed("expires") && flags.expires == "" {
				return usageError(cmd, errors.New("--parent and --expires cannot be empty: give a value, or leave the flag out"))
			}
			if terms, err = flags.terms(time.Now()); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			m, token, err := state.Grant(terms, operator())
			if err != nil {
				return mandateError(err)
			}
			view := struct {
				mandateView
				Token mandate.Token `json:"token"`
			}{viewMandate(mandate.Chain{{Mandate: m}}), token}
			return a.show(cmd, view, func(p *page) {
				view.describe(p)
				p.row("Token", token)
				p.line("")
				p.line("The token is shown only now. Give it to the agent's client: as PROVISO_TOKEN")
				p.line("for `proviso stdio`, or as the bearer token for `proviso serve`.")
			})
		}),
	}
	f := cmd.Flags()
	f.StringVar(&flags.name, "name", "", "the `NAME` that reviewers and the ledger know it by")
	f.StringSliceVar(&flags.tools, "tools", nil, "a `GLOB` of the tools that it covers, such as 'bank/*'; repeat it or use commas")
	f.StringVar(&flags.parent, "parent", "", "the `ID` of the mandate that it narrows")
	f.StringVar(&flags.expires, "expires", "", "`WHEN` it ends: 8h, 30d or 2027-01-31T18:00:00Z (default: with its parent, or never)")
	f.StringArrayVar(&flags.labels, "label", nil, "a `KEY=VALUE` that rules can read as mandate.labels; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("parent", a.completeMandates())
	return cmd
}

func (f grantFlags) terms(now time.Time) (terms mandate.Terms, err error) {
	if f.name == "" || len(f.tools) == 0 {
		return terms, errors.New("a mandate needs both --name and --tools")
	}
	terms = mandate.Terms{Name: f.name, Parent: mandate.ID(f.parent), Labels: map[string]string{}}
	for i, text := range f.tools {
		f.tools[i] = strings.TrimSpace(text)
	}
	if terms.Tools, err = tool.ParseGlobs(f.tools...); err != nil {
		return terms, err
	}
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if _, again := terms.Labels[key]; !ok || again {
			return terms, fmt.Errorf("--label %q: write KEY=VALUE, with each key once", label)
		}
		terms.Labels[key] = value
	}
	if f.expires != "" {
		terms.Expires, err = parseExpiry(f.expires, now)
	}
	return terms, err
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.UTC(), nil
	}
	lifetime, err := yamlfile.ParseDuration(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--expires %q: give a duration such as 8h or 30d, or a time with its zone such as 2027-01-31T18:00:00Z", text)
	}
	return now.Add(lifetime).UTC().Truncate(time.Millisecond), nil
}
