package console

import (
	"cmp"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func (c *console) mandateRoutes() {
	c.page("/mandates", showMandates)
	c.page("/mandates/{id}", showMandate)
	c.page("/mandates/{id}/transfer", func(v *visit) error { return showTransfer(v, "") })
	c.form("/mandates/{id}/transfer", transfer)
}

func mandatePath(id string) string { return "/mandates/" + url.PathEscape(id) }

// lineage returns a mandate's ancestors from the root down, and last the mandate.
func (v *visit) lineage(id string) (chain []client.Mandate, _ error) {
	for chain == nil || id != "" {
		m, err := v.op.Mandate(v.ctx, id)
		if err != nil {
			return nil, err
		}
		chain, id = append(chain, m), m.Parent
	}
	slices.Reverse(chain)
	return chain, nil
}

// topic is the mandate that a page is about.
type topic struct {
	client.Mandate
	Above []client.Mandate // from the root down
	Open  client.Workload
}

func (v *visit) topic() (s topic, err error) {
	if s.Above, err = v.lineage(v.id()); err != nil {
		return s, err
	}
	s.Mandate, s.Above = s.Above[len(s.Above)-1], s.Above[:len(s.Above)-1]
	s.Open, err = v.op.Workload(v.ctx, s.ID)
	return s, err
}

// Over reports whether nothing can start under it again.
func (s topic) Over() bool { return s.Status == "revoked" || s.Status == "expired" }

// tree is a page of mandates, each followed by some of its descendants.
type tree struct {
	Rows []treeRow
	Next string
}

type treeRow struct {
	client.TreeItem
	Level int // below the page's first
}

func (v *visit) tree(filter client.TreeFilter) (t tree, _ error) {
	filter.After, filter.Limit = v.query("after"), pageSize
	page, err := v.op.Tree(v.ctx, filter)
	for _, n := range page.Items {
		row := treeRow{TreeItem: n}
		if filter.Search == "" {
			row.Level = n.Depth - page.Items[0].Depth
		}
		t.Rows = append(t.Rows, row)
	}
	t.Next = page.Next
	return t, err
}

func showMandates(v *visit) error {
	v.still = v.query("search") != ""
	t, err := v.tree(client.TreeFilter{Search: v.query("search")})
	if err != nil {
		return err
	}
	frozen, err := v.frozen()
	if err != nil {
		return err
	}
	return v.render("mandates", struct {
		Tree   tree
		Frozen []client.Scope
	}{t, frozen})
}

func showMandate(v *visit) (err error) {
	var page struct {
		topic
		Tree      tree
		Actions   []client.Action
		NextOpen  string
		OwnFreeze bool
	}
	if page.topic, err = v.topic(); err != nil {
		return err
	}
	if page.Tree, err = v.tree(client.TreeFilter{Parent: page.ID}); err != nil {
		return err
	}
	if page.Actions, page.NextOpen, err = v.openActions(page.ID, v.query("open")); err != nil {
		return err
	}
	frozen, err := v.frozen()
	if err != nil {
		return err
	}
	page.OwnFreeze = slices.Contains(frozen, client.Scope{Mandate: page.ID})
	return v.render("mandate", page)
}

func (v *visit) openActions(id, after string) (page []client.Action, next string, _ error) {
	all := v.op.Actions(v.ctx, client.ActionFilter{Mandate: id, After: after, Limit: pageSize + 1})
	return firstPage(all, func(a client.Action) string { return a.ID })
}

func showTransfer(v *visit, refused string) (err error) {
	if err := v.need(mandate.Admin); err != nil {
		return err
	}
	page := struct {
		topic
		Candidates                          []client.TreeItem
		Refused, Candidate, Successor, Note string
	}{Refused: refused, Candidate: v.field("candidate"), Successor: v.field("successor"), Note: v.field("note")}
	if page.topic, err = v.topic(); err != nil {
		return err
	}
	recent, err := v.op.Tree(v.ctx, client.TreeFilter{Limit: pageSize})
	if err != nil {
		return err
	}
	inside := map[string]bool{page.ID: true}
	for _, n := range recent.Items {
		if inside[n.ID] = inside[n.ID] || inside[n.Parent]; !inside[n.ID] && n.Status == "active" {
			page.Candidates = append(page.Candidates, n)
		}
	}
	return v.renderForm("transfer", refused, page)
}

func transfer(v *visit) error {
	successor := cmp.Or(v.field("successor"), v.field("candidate"))
	if successor == "" {
		return showTransfer(v, "Choose the mandate that is to take the work over.")
	}
	if chosen := v.field("candidate"); chosen != "" && chosen != successor {
		return showTransfer(v, "Choose a successor or give an ID, not both.")
	}
	offer, err := v.op.Transfer(v.ctx, client.Transfer{Source: v.id(), Successor: successor, Note: v.field("note")})
	if why, refused := refusal(err); refused {
		return showTransfer(v, why)
	}
	return v.finish(mandatePath(v.id()), err,
		fmt.Sprintf("Offered %s, as %s. Nothing moves until the successor's agent accepts.", count(len(offer.Actions), "action", "actions"), offer.ID))
}

// budgetView is a budget as a bar.
type budgetView struct {
	Used, Limit, Tone string
	Percent           int
}

func viewBudget(b client.Budget) budgetView {
	tools, _ := tool.ParseGlobs(b.Tools...) // the gateway has parsed them already
	terms := mandate.Budget{Tools: tools, Sum: b.Sum, Tokens: b.Tokens, Reviews: b.Reviews, Limit: b.Limit, Seconds: b.Seconds}
	view := budgetView{Used: number(b.Used), Limit: number(strings.Replace(terms.String(), " of ", " in ", 1)), Percent: 100}
	if used, ok := new(big.Rat).SetString(b.Used); ok && used.Cmp(terms.Max()) < 0 {
		share, _ := used.Quo(used, terms.Max()).Float64()
		view.Percent = min(int(100*share), 99)
	}
	if view.Percent == 100 {
		view.Tone = "bad"
	} else if view.Percent >= 80 {
		view.Tone = "warn"
	}
	return view
}

// workPart is one kind of open work, in words.
type workPart struct{ Tone, Text string }

// describeWork puts the most pressing first.
func describeWork(w client.Workload) (parts []workPart) {
	add := func(n int, tone, words string) {
		if n > 0 {
			parts = append(parts, workPart{tone, number(n) + " " + words})
		}
	}
	add(w.Uncertain, "bad", "uncertain")
	add(w.Pending, "warn", "to review")
	add(w.Started+w.Accepted, "info", "under way")
	add(w.Queued+w.Approved, "", "waiting")
	return parts
}
