package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// grantFlags are a mandate's terms as they were typed.
type grantFlags struct {
	name, parent, expires  string
	tools, labels, budgets []string
	subject                client.Subject
	levels                 uint8
}

func (a *app) mandateGrant() *cobra.Command {
	var flags grantFlags
	var terms client.Terms
	cmd := &cobra.Command{
		Use:   "grant --name NAME --tools GLOB",
		Short: "Grant a mandate and print its token, once",
		Example: `  proviso mandate grant --name payments --tools 'bank/*' --expires 8h
  proviso mandate grant --name checker --tools bank/credit_check --parent man_1f0c5e7a9b3d2c48
  proviso mandate grant --name refunds --tools 'bank/*' --levels 1 \
      --budget calls=100,per=1h --budget sum=amount,limit=5000,tools=bank/pay`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 && flags.name == "" {
				return usageError(cmd, fmt.Errorf("unexpected argument %q: give the name with --name", args[0]))
			}
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unexpected argument %q: quote each glob, and give each its own --tools", args[0]))
			}
			if err := notEmpty("parent", "expires", "subject", "issuer")(cmd, args); err != nil {
				return err
			}
			if terms, err = flags.terms(time.Now()); err != nil {
				return usageError(cmd, err)
			}
			if cmd.Flags().Changed("levels") {
				terms.Levels = new(int(flags.levels))
			}
			return nil
		},
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			m, err := op.Grant(cmd.Context(), terms)
			if err != nil {
				return mandateError(err)
			}
			if !a.json {
				a.warnOfUnknownTools(cmd, op, terms.Tools)
			}
			return a.show(cmd, m, func(p *page) {
				describeMandate(p, m)
				if m.Token == "" {
					p.line("")
					p.line("It has no token. The agent sends `proviso serve` a JWT from that issuer, as the bearer token.")
					p.line("At a server with that issuer, the cluster or gateway that asks names the subject instead.")
					return
				}
				p.row("Token", m.Token)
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
	f.StringArrayVar(&flags.budgets, "budget", nil, "a `BUDGET` for it and all below it: "+gateway.BudgetForm+"; may be repeated")
	f.StringVar(&flags.subject.ID, "subject", "", "give it no token, and let JWTs with this `SUB` from an identity provider hold it")
	f.StringVar(&flags.subject.Issuer, "issuer", "", "the subject's issuer `URL` (default: the only one in the configuration)")
	f.Uint8Var(&flags.levels, "levels", 0, "allow at most `N` levels of mandates below it; 0 forbids delegation (default: as its parent leaves)")
	_ = cmd.RegisterFlagCompletionFunc("parent", a.completeMandates())
	return cmd
}

func (f grantFlags) terms(now time.Time) (terms client.Terms, err error) {
	if f.name == "" || len(f.tools) == 0 {
		return terms, errors.New("a mandate needs both --name and --tools")
	}
	if f.subject.Issuer != "" && f.subject.ID == "" {
		return terms, errors.New("--issuer goes with --subject")
	}
	terms = client.Terms{Name: f.name, Parent: f.parent, Subject: f.subject, Labels: map[string]string{}}
	for _, text := range f.tools {
		terms.Tools = append(terms.Tools, strings.TrimSpace(text))
	}
	if _, err = tool.ParseGlobs(terms.Tools...); err != nil {
		return terms, err
	}
	for _, text := range f.budgets {
		budget, err := parseBudget(text)
		if err != nil {
			return terms, fmt.Errorf("--budget %q: %w", text, err)
		}
		terms.Budgets = append(terms.Budgets, budget)
	}
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if _, again := terms.Labels[key]; !ok || again {
			return terms, fmt.Errorf("--label %q: write KEY=VALUE, with each key once", label)
		}
		terms.Labels[key] = value
	}
	if f.expires != "" {
		terms.Expires, err = parseWhen("--expires", f.expires, now, yamlfile.Ahead)
	}
	return terms, err
}
