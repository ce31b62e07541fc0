package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

func (a *app) mandateCommand() *cobra.Command {
	return group("mandate", "Give agents authority, and take it back",
		a.mandateGrant(), a.mandateList(), a.mandateShow(), a.mandateRevoke(),
		a.mandateFreeze(), a.mandateThaw(), a.mandateFrozen(), a.mandateTransfer(), a.mandateAccept())
}

func expiry(m client.Mandate) string {
	if m.Expires.IsZero() {
		return "never"
	}
	return timestamp(m.Expires)
}

func describeMandate(p *page, m client.Mandate) {
	p.row("Mandate", m.ID)
	p.row("Name", m.Name)
	if m.Cut != nil {
		p.row("Status", fmt.Sprintf("revoked, by ledger entry %d", *m.Cut))
	} else {
		p.row("Status", m.Status)
	}
	if m.Parent != "" {
		p.row("Parent", m.Parent)
	}
	if m.Subject.ID != "" {
		p.row("Subject", m.Subject.ID+" at "+m.Subject.Issuer)
	}
	p.row("Tools", strings.Join(m.Tools, ", "))
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		p.row("Label", key+"="+m.Labels[key])
	}
	for _, b := range m.Budgets {
		p.row("Budget", describeBudget(b))
	}
	if m.Parent == "" && !slices.ContainsFunc(m.Budgets, func(b client.Budget) bool { return b.Reviews && len(b.Tools) == 0 }) {
		p.row("Budget", mandate.DefaultQuota().String()+", by default")
	}
	if m.Levels != nil {
		p.row("Levels", fmt.Sprintf("up to %d below it", *m.Levels))
	}
	p.row("Granted", timestamp(m.Granted))
	p.row("Expires", expiry(m))
}

// mandateTree returns every mandate, each followed by its descendants.
func mandateTree(cmd *cobra.Command, op *client.Operator) (tree []client.Mandate, err error) {
	all, err := collect(op.Mandates(cmd.Context()))
	slices.SortStableFunc(all, func(a, b client.Mandate) int { return a.Granted.Compare(b.Granted) })
	children := map[string][]client.Mandate{}
	for _, m := range all {
		children[m.Parent] = append(children[m.Parent], m)
	}
	var visit func(parent string)
	visit = func(parent string) {
		for _, m := range children[parent] {
			tree = append(tree, m)
			visit(m.ID)
		}
	}
	visit("")
	return tree, err
}

func (a *app) mandateList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the mandates as a tree",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			tree, err := mandateTree(cmd, op)
			if err != nil {
				return err
			}
			return a.show(cmd, tree, func(p *page) {
				if len(tree) == 0 {
					p.line("There are no mandates. %s.", howToGrant)
					return
				}
				p.row("MANDATE", "NAME", "STATUS", "EXPIRES", "TOOLS")
				for _, m := range tree {
					p.row(m.ID, strings.Repeat("  ", m.Depth)+m.Name, m.Status, expiry(m), visible.Shorten(strings.Join(m.Tools, ", "), 60))
				}
			})
		}),
	}
}

func (a *app) mandateShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a mandate, the use of its budgets, and its open actions",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			m, err := op.Mandate(cmd.Context(), args[0])
			if err != nil {
				return mandateError(err)
			}
			open, err := collect(op.Actions(cmd.Context(), client.ActionFilter{Mandate: m.ID}))
			if err != nil {
				return err
			}
			view := struct {
				client.Mandate
				Open []client.Action `json:"open"`
			}{m, slices.DeleteFunc(open, func(o client.Action) bool { return o.Mandate != m.ID })}
			return a.show(cmd, view, func(p *page) {
				describeMandate(p, m)
				for _, o := range view.Open {
					p.row("Open", fmt.Sprintf("%s %s, %s", o.ID, o.Tool, o.State))
				}
			})
		}),
	}
}
