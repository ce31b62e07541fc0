package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/visible"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find a policy's mistakes, and say what it means",
		Long: `Check a policy, and print its facts, what their doubt means in each field's own
units, its rules and any warnings.

With a configuration it also holds the rules against the tools' schemas. For that
it starts each server, lists its tools and calls none. The pinned tools stand in
for a server that does not answer. With -p alone, nothing is started.

The exit status is 1 if the policy has a mistake, or with --strict a warning.`,
		Args: arguments(0, 0),
	}
	strict := cmd.Flags().Bool("strict", false, "exit with status 1 if there is a warning")
	return a.withPolicy(cmd, func(src policySource, _ []string) error {
		type report struct {
			Valid bool   `json:"valid"`
			Error string `json:"error,omitzero"`
			*policy.Summary
		}
		p, err := gateway.ParsePolicy(src.path, src.text)
		if err == nil && src.config != nil {
			err = src.config.CheckLive(p)
		}
		if err != nil {
			if a.json {
				_ = writeJSON(cmd.OutOrStdout(), report{Error: err.Error()}) // the status and the message stand either way
			}
			return no(err)
		}
		s := p.Summary()
		if src.config != nil {
			misfits, notes := src.config.CheckTools(cmd.Context(), p, version())
			s.Warnings = slices.Concat(src.config.Warnings(p), misfits, notes)
		}
		err = a.show(cmd, report{Valid: true, Summary: &s}, func(page *page) { describePolicy(page, src.path, s) })
		if err == nil && *strict && len(s.Warnings) > 0 {
			return errSaidNo
		}
		return err
	})
}

func describePolicy(p *page, path string, s policy.Summary) {
	p.line("%s is valid: %s, %s, version %.12s", path, phrase.Count(len(s.Facts), "fact", "facts"), phrase.Count(len(s.Rules), "rule", "rules"), s.Version)
	for _, f := range s.Facts {
		p.line("")
		describeFact(p, f)
	}
	if p.line(""); len(s.Rules) == 0 {
		p.line("There are no rules, so every call is denied.")
	} else {
		p.row("RULE", "VERDICT", "TOOLS", "BRANCHES", "WHEN")
	}
	for _, r := range s.Rules {
		verdict := r.Verdict.String()
		if r.Reviewers > 0 {
			verdict += fmt.Sprintf(" (%d reviewers)", r.Reviewers)
		}
		p.row(r.Name, verdict, visible.Shorten(strings.Join(r.Tools, ", "), 48), r.Branches, visible.Shorten(r.Expression, 72))
	}
	for i, warning := range s.Warnings {
		if i == 0 {
			p.line("")
		}
		p.line("warning: %s", warning)
	}
}

func describeFact(p *page, f policy.FactSummary) {
	p.line("fact %s", f.Name)
	note := func(name, text string) {
		if text != "" {
			p.row("  "+name, text)
		}
	}
	conjunction := " and "
	if f.Require == "any" {
		conjunction = " or "
	}
	note("from", strings.Join(f.From, conjunction))
	note("key", f.Key)
	note("when", f.When)
	if note("max age", f.MaxAge); f.MaxAge == "" && len(f.From) > 0 {
		note("max age", "none, so a look-up never grows stale")
	}
	note("fetched by", strings.Join(f.Fetch, ", "))
	note("spent by", strings.Join(f.SpentBy, ", "))
	if f.Supplied {
		note("supplied", "an agent could have written it")
	}
	if f.Faults == 0 && f.Drift == 0 && f.GrowsBy == 0 {
		note("doubt", "none, so it is taken as exact")
	} else {
		doubt := "a drift of " + expr.FormatDouble(f.Drift)
		if f.Faults > 0 {
			doubt = phrase.Count(f.Faults, "wrong label", "wrong labels") + " together with " + doubt
		}
		note("doubt", doubt)
		if f.GrowsBy > 0 {
			note("grows", fmt.Sprintf("by a drift of %s for each %s of age, or part of it", expr.FormatDouble(f.GrowsBy), f.GrowsEvery))
		}
		if f.Box {
			note("shape", "a box, so every number may be off by its full amount at once")
		}
		note("branches", fmt.Sprintf("%.12g", f.Branches))
	}
	for _, field := range f.Fields {
		note(f.Name+"."+field.Name, describeField(field, f.GrowsEvery))
	}
}

func describeField(f policy.FieldSummary, period string) string {
	text := f.Type
	switch {
	case f.Values != nil:
		text = "one of " + visible.Shorten(strings.Join(f.Values, ", "), 72)
	case f.Range != nil:
		text += fmt.Sprintf(" from %s to %s", f.Range[0], f.Range[1])
	}
	amount := func(size float64) string {
		if f.Relative {
			return fmt.Sprintf("%.12g%% of its size", 100*size)
		}
		return expr.FormatDouble(size)
	}
	switch {
	case f.Growth > 0:
		return fmt.Sprintf("%s; may be off by up to %s, and %s more for each %s", text, amount(f.Reach), amount(f.Growth), period)
	case f.Swaps:
		return text + "; may be wrong"
	case f.Reach > 0:
		return text + "; may be off by up to " + amount(f.Reach)
	}
	return text + "; exact"
}
