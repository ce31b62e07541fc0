package api

import (
	"context"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/activity"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/export"
)

func (s *server) activityRoutes() {
	forOperators(s, mandate.Auditor, get("/activity", "search-activity", "Search all actions, the newest first"), s.searchActivity)
	forOperators(s, mandate.Auditor, get("/overview", "get-overview", "Count the actions of the last hour, day or week"), s.getOverview)
	forOperators(s, mandate.Auditor, download("/actions/{id}/proof", "get-proof", "Get an action's entries, with their proof", linesType), s.getProof)
}

func (s *server) searchActivity(ctx context.Context, _ string, in *struct {
	Paging
	Mandate  mandate.ID `query:"mandate" doc:"Only those of this mandate's subtree."`
	Server   string     `query:"server"`
	Tool     string     `query:"tool" doc:"As server/name."`
	Verdict  string     `query:"verdict" enum:"allow,review,deny"`
	Rule     string     `query:"rule"`
	Category string     `query:"category" enum:"robust,fault,drift,joint,unproven,unsafe"`
	State    string     `query:"state" enum:"queued,pending,approved,started,accepted,uncertain,applied,rejected,not_sent,refused,declined,expired,cancelled,transferred"`
	Since    time.Time  `query:"since" doc:"Only those that began then or later."`
	Until    time.Time  `query:"until" doc:"Only those that began earlier."`
}) (page client.Activity, err error) {
	search := store.Search{Since: in.Since, Until: in.Until, Limit: in.Limit, Filter: activity.Filter{
		Mandate: in.Mandate, Server: in.Server, Tool: in.Tool, Verdict: in.Verdict, Rule: in.Rule, Category: in.Category, State: in.State,
	}}
	if search.Before, err = in.before(); err != nil {
		return page, err
	}
	if _, err := tool.ParseName(in.Tool); in.Tool != "" && err != nil {
		return page, invalid(err.Error())
	}
	if in.Mandate != "" {
		if _, err := s.Store.Chain(ctx, in.Mandate); err != nil {
			return page, err
		}
	}
	found, err := s.Store.Search(ctx, search)
	for _, a := range found.Actions {
		page.Items = append(page.Items, client.ActionSummary{
			ID: string(a.Action), Entry: a.First, Time: a.Time, Mandate: string(a.Mandate), MandateName: a.Name, Tool: string(a.Tool),
			State: string(a.State), Code: string(a.Code), Verdict: a.Verdict, Rule: a.Rule, Category: string(a.Category), Observed: a.Handling == activity.Observed,
		})
	}
	if page.Behind = found.Behind; found.Next != 0 {
		page.Next, page.Reached = strconv.FormatInt(found.Next, 10), found.Reached
	}
	return page, err
}

func (s *server) getProof(ctx context.Context, _ string, in *struct {
	Named
	Payloads bool `query:"payloads" doc:"Include arguments, results and notes."`
}) (func(huma.Context), error) {
	write, err := export.Action(ctx, s.Store, action.ID(in.ID), in.Payloads)
	return s.stream(linesType, write), err
}
