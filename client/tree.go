package client

import (
	"context"
	"net/url"
	"strconv"
)

// Workload counts open actions by their state.
type Workload struct {
	Queued    int `json:"queued"`
	Pending   int `json:"pending"`
	Approved  int `json:"approved"`
	Started   int `json:"started"`
	Accepted  int `json:"accepted"`
	Uncertain int `json:"uncertain"`
}

// TreeItem is a mandate in a page of the tree.
type TreeItem struct {
	Mandate
	Workload Workload `json:"workload" doc:"Of its whole subtree."`
	More     bool     `json:"more,omitzero" doc:"It has children that the page leaves out. Ask with it as the parent."`
}

// TreeFilter chooses a page of the tree of mandates.
type TreeFilter struct {
	Parent string // empty for the roots
	Search string // in place of Parent: the mandates at any depth whose name, ID or subject has this
	After  string // the Next of the page before
	Limit  int    // of the parent's children; zero means 1,000
}

// Tree returns a page of a mandate's children, the newest first. Each is
// followed by the newest few of its own descendants.
func (o *Operator) Tree(ctx context.Context, f TreeFilter) (Page[TreeItem], error) {
	return get[Page[TreeItem]](ctx, o.conn, "/tree", paged(url.Values{"parent": {f.Parent}, "search": {f.Search}}, f.After, f.Limit))
}

// Workload counts the open actions of a mandate's subtree, or with none, of all.
func (o *Operator) Workload(ctx context.Context, mandate string) (Workload, error) {
	return get[Workload](ctx, o.conn, "/workload", url.Values{"mandate": {mandate}})
}

// ReviewCount is the part of a [Workload] that is under review.
type ReviewCount struct {
	Pending  int `json:"pending"`
	Approved int `json:"approved"`
}

// CountReviews counts them all. Unlike [Operator.Workload], it does not read the queue.
func (o *Operator) CountReviews(ctx context.Context) (ReviewCount, error) {
	return get[ReviewCount](ctx, o.conn, "/workload/reviews", nil)
}

// paged adds to a list's query where it starts, and how long its pages are.
func paged(query url.Values, after string, limit int) url.Values {
	if after != "" {
		query.Set("after", after)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return query
}
