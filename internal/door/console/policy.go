package console

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/proviso-gate/proviso/client"
)

func (c *console) policyRoutes() {
	c.page("/policy", (*visit).policy)
	c.page("/policy/history", (*visit).policyHistory)
	c.page("/policy/history/{id}", (*visit).pastPolicy)
	c.page("/policy/versions/{id}", (*visit).findPolicy)
	c.page("/policy/try", (*visit).offerTrial)
	c.form("/policy/try", (*visit).try)
	c.form("/policy/monitors/reset", func(v *visit) error {
		_, err := v.op.ResetMonitor(v.ctx, v.field("rule"), client.Remark{Note: v.field("note")})
		return v.finish("/policy", err, "The monitor starts afresh.")
	})
	c.form("/policy/monitors/renew", func(v *visit) error {
		_, err := v.op.RenewErrorBudget(v.ctx, v.field("rule"), client.Remark{Note: v.field("note")})
		return v.finish("/policy", err, "The error budget starts afresh.")
	})
}

type policyPage struct {
	client.Policy
	Listing  listing
	Named    map[string]listing // its files
	Changes  listing
	Monitors []client.Monitor
	Newer    *client.Policy // one that another gateway has put in force since
}

func showPolicy(p client.Policy) policyPage {
	page := policyPage{Policy: p, Listing: listingOf(p.Source), Named: map[string]listing{}, Changes: diffListing(p.Diff)}
	for path, text := range p.Files {
		page.Named[path] = listingOf(text)
	}
	return page
}

func (v *visit) policy() error {
	p, err := v.op.Policy(v.ctx)
	if err != nil {
		return err
	}
	page := showPolicy(p)
	latest, _, err := upTo(1, v.op.Policies(v.ctx, client.PolicyFilter{}))
	if err != nil {
		return err
	}
	if latest[0].Version != p.Version {
		page.Newer = &latest[0]
	}
	if page.Monitors, _, err = upTo(1000, v.op.Monitors(v.ctx)); err != nil {
		return err
	}
	return v.render("policy", page)
}

func (v *visit) policyHistory() error {
	before, err := strconv.ParseInt(cmp.Or(v.query("after"), "0"), 10, 64)
	if err != nil {
		return problem(http.StatusBadRequest, "That is no place in the history. Go to its first page.")
	}
	var page struct {
		Policies []client.Policy
		Next     string
	}
	page.Policies, page.Next, err = firstPage(v.op.Policies(v.ctx, client.PolicyFilter{Before: before}),
		func(p client.Policy) string { return strconv.FormatInt(p.Entry, 10) })
	if err != nil {
		return err
	}
	return v.render("policy_history", page)
}

func (v *visit) pastPolicy() error {
	entry, err := strconv.ParseInt(v.id(), 10, 63)
	if err != nil {
		return problem(http.StatusNotFound, "A policy is named here by the number of its entry in the ledger.")
	}
	p, err := v.op.PolicyAt(v.ctx, entry)
	if v.still = true; err != nil {
		return err
	}
	return v.render("policy_past", showPolicy(p))
}

// findPolicy goes to where a version last came into force before an entry.
func (v *visit) findPolicy() error {
	before, _ := strconv.ParseInt(v.query("before"), 10, 64) // without one, the last time of all
	found, _, err := upTo(1, v.op.Policies(v.ctx, client.PolicyFilter{Version: v.id(), Before: before}))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return problem(http.StatusNotFound, "The ledger has no policy of that version.")
	}
	return v.redirect("/policy/history/" + strconv.FormatInt(found[0].Entry, 10))
}
