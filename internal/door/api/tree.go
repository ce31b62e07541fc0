package api

import (
	"context"
	"math"
	"strconv"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (s *server) treeRoutes() {
	forOperators(s, mandate.Auditor, get("/tree", "get-tree", "List a mandate's children, or the roots, with their open work"), s.getTree)
	forOperators(s, mandate.Auditor, get("/workload", "get-workload", "Count the open actions"), s.getWorkload)
	forOperators(s, mandate.Auditor, get("/workload/reviews", "count-reviews", "Count the actions under review"), s.countReviews)
}

func (s *server) getTree(ctx context.Context, _ string, in *struct {
	Paging
	Parent mandate.ID `query:"parent" doc:"Without it, the roots."`
	Search string     `query:"search" maxLength:"200" doc:"In place of a parent: the mandates at any depth whose name, ID or subject has this text, in either case."`
}) (page client.Page[client.TreeItem], err error) {
	before := int64(math.MaxInt64)
	if in.After != "" {
		if before, err = strconv.ParseInt(in.After, 10, 64); err != nil {
			return page, invalid("after is the next of the page before")
		}
	}
	var items []store.TreeItem
	var next int64
	switch {
	case in.Search == "":
		items, next, err = s.Store.Tree(ctx, in.Parent, before, in.Limit)
	case in.Parent == "":
		items, next, err = s.Store.SearchMandates(ctx, in.Search, before, in.Limit)
	default:
		err = invalid("give a parent or a search, not both")
	}
	if err != nil {
		return page, err
	}
	workloads, err := s.Store.Workloads(ctx)
	for _, n := range items {
		view, err := s.viewMandate(ctx, n.ID)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, client.TreeItem{Mandate: view, Workload: viewWorkload(workloads[n.ID]), More: n.More})
	}
	if next != 0 {
		page.Next = strconv.FormatInt(next, 10)
	}
	return page, err
}

func (s *server) getWorkload(ctx context.Context, _ string, in *struct {
	Mandate mandate.ID `query:"mandate" doc:"Only those of this mandate's subtree."`
}) (client.Workload, error) {
	if in.Mandate != "" {
		if _, err := s.Store.Chain(ctx, in.Mandate); err != nil {
			return client.Workload{}, err
		}
	}
	workloads, err := s.Store.Workloads(ctx)
	return viewWorkload(workloads[in.Mandate]), err
}

func (s *server) countReviews(ctx context.Context, _ string, _ *struct{}) (client.ReviewCount, error) {
	w, err := s.Store.CountReviews(ctx)
	return client.ReviewCount{Pending: w[action.Pending], Approved: w[action.Approved]}, err
}

func viewWorkload(w store.Workload) client.Workload {
	return client.Workload{
		Queued: w[action.Queued], Pending: w[action.Pending], Approved: w[action.Approved],
		Started: w[action.Started], Accepted: w[action.Unfinished], Uncertain: w[action.Unresolved],
	}
}
