package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) mandateCommand() *cobra.Command {
	return group("mandate", "Give agents authority, and take it back",
		a.mandateGrant(), a.mandateList(), a.mandateShow(), a.mandateRevoke())
}

// mandateView is a mandate and where it stands.
type mandateView struct {
	mandate.Mandate
	Status string `json:"status"`
	Cut    *int64 `json:"cut,omitzero"` // its own or an ancestor's
}

func viewMandate(chain mandate.Chain) mandateView {
	view := mandateView{Mandate: chain[0].Mandate, Status: "active", Cut: chain.Cut()}
	switch err := chain.Active(time.Now()); {
	case errors.Is(err, mandate.ErrRevoked):
		view.Status = "revoked"
	case errors.Is(err, mandate.ErrExpired):
		view.Status = "expired"
	case errors.Is(err, mandate.ErrFrozen):
		view.Status = "frozen"
	}
	return view
}

func (v mandateView) expiry() string {
	if v.Expires.IsZero() {
		return "never"
	}
	return timestamp(v.Expires)
}

func (v mandateView) describe(p *page) {
	p.row("Mandate", v.ID)
	p.row("Name", v.Name)
	if v.Cut != nil {
		p.row("Status", fmt.Sprintf("revoked, by ledger entry %d", *v.Cut))
	} else {
		p.row("Status", v.Status)
	}
	if v.Parent != "" {
		p.row("Parent", v.Parent)
	}
	p.row("Tools", v.Tools)
	for _, key := range slices.Sorted(maps.Keys(v.Labels)) {
		p.row("Label", key+"="+v.Labels[key])
	}
	p.row("Granted", timestamp(v.Granted))
	p.row("Expires", v.expiry())
}

// mandateTree returns every mandate, each followed by its descendants.
func mandateTree(cmd *cobra.Command, state *gateway.State) (views []mandateView, err error) {
	links, err := state.Mandates(cmd.Context())
	children := map[mandate.ID][]mandate.Link{}
	for _, link := range links {
		children[link.Parent] = append(children[link.Parent], link)
	}
	var visit func(parent mandate.ID, ancestors mandate.Chain)
	visit = func(parent mandate.ID, ancestors mandate.Chain) {
		for _, link := range children[parent] {
			chain := append(mandate.Chain{link}, ancestors...)
			views = append(views, viewMandate(chain))
			visit(link.ID, chain)
		}
	}
	visit("", nil)
	return views, err
}

func (a *app) completeMandates() cobra.CompletionFunc {
	return a.completeFrom(func(cmd *cobra.Command, state *gateway.State) (ids []cobra.Completion) {
		views, _ := mandateTree(cmd, state)
		for _, v := range views {
			ids = append(ids, cobra.CompletionWithDesc(string(v.ID), printable(v.Name)+", "+v.Status))
		}
		return ids
	})
}

func (a *app) mandateList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the mandates as a tree",
		Args:  arguments(0, 0),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			views, err := mandateTree(cmd, state)
			if err != nil {
				return err
			}
			return a.show(cmd, views, func(p *page) {
				if len(views) == 0 {
					p.line("There are no mandates. `proviso mandate grant --name NAME --tools GLOB` makes one.")
					return
				}
				p.row("MANDATE", "NAME", "STATUS", "EXPIRES", "TOOLS")
				for _, v := range views {
					p.row(v.ID, strings.Repeat("  ", v.Depth)+v.Name, v.Status, v.expiry(), shorten(v.Tools.String(), 60))
				}
			})
		}),
	}
}

func (a *app) mandateShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a mandate and its open actions",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, args []string) error {
			chain, err := state.Chain(cmd.Context(), mandate.ID(args[0]))
			if err != nil {
				return mandateError(err)
			}
			open, err := state.OpenActions(cmd.Context(), "")
			if err != nil {
				return err
			}
			view := struct {
				mandateView
				Open []store.Action `json:"open"`
			}{viewMandate(chain), slices.DeleteFunc(open, func(o store.Action) bool { return o.Mandate != chain[0].ID })}
			return a.show(cmd, view, func(p *page) {
				view.describe(p)
				for _, o := range view.Open {
					p.row("Open", fmt.Sprintf("%s %s, %s", o.ID, o.Tool, o.State))
				}
			})
		}),
	}
}

func (a *app) mandateRevoke() *cobra.Command {
	var note string
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a mandate and all below it",
		Long: `Revoke a mandate and all below it, for good. Once this returns, no process
starts another action under them, and their requests for review are cancelled.
An action that was committed earlier cannot be recalled, and is listed.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeMandates(),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, args []string) error {
			r, err := state.Revoke(cmd.Context(), mandate.ID(args[0]), operator(), note)
			if errors.Is(err, store.ErrUnavailable) {
				return fmt.Errorf("%s may NOT be revoked; try again: %w", args[0], err)
			}
			if err != nil {
				return mandateError(err)
			}
			return a.show(cmd, r, func(p *page) { describeRevocation(p, r) })
		}),
	}
	cmd.Flags().StringVar(&note, "note", "", "why, for the ledger")
	return cmd
}

func describeRevocation(p *page, r store.Revocation) {
	who := string(r.Mandate)
	if r.Mandates > 1 {
		who += " and " + count(r.Mandates-1, "mandate", "mandates") + " below it"
	}
	if r.Already {
		p.line("Already revoked: %s. The cut is ledger entry %d.", who, r.Cut)
	} else {
		p.line("Revoked %s. The cut is ledger entry %d.", who, r.Cut)
	}
	for _, id := range r.Cancelled {
		p.row("Cancelled", id, "was waiting for review, and will not run")
	}
	for _, id := range r.Open {
		p.row("Open", id, "was committed before the cut, and may take effect")
	}
}

func mandateError(err error) error {
	if errors.Is(err, mandate.ErrUnknown) {
		err = fmt.Errorf("%w; `proviso mandate list` has their IDs", err)
	}
	return refused(err)
}
