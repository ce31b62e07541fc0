package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (s *server) reviewRoutes() {
	forOperators(s, mandate.Auditor, get("/reviews", "list-reviews", "List the actions that wait for review"), s.listReviews)
	forOperators(s, mandate.Auditor, get("/reviews/{id}", "get-review", "Get an action's arguments, and why it was held"), s.getReview)
	forOperators(s, mandate.Reviewer, post("/reviews/{id}/approve", "approve", "Let an action run once"), s.approve)
	forOperators(s, mandate.Reviewer, post("/reviews/{id}/reject", "reject", "Refuse an action until its request expires"), s.reject)
}

func (s *server) listReviews(ctx context.Context, _ string, in *struct {
	Paging
	Approved bool `query:"approved" doc:"Also the approvals that have not been used."`
}) (page client.Page[client.Review], err error) {
	open, next, err := s.Store.OpenPage(ctx, store.OpenFilter{Reviews: true, After: action.ID(in.After), Limit: in.Limit})
	size, until := 0, time.Now().Add(drawingTime)
	for _, a := range open {
		if a.State == action.Approved && !in.Approved {
			continue
		}
		r, err := s.review(ctx, a.ID, until)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, r)
		if size += len(r.Args); size > maxBody { // so that many large requests are never held at once
			next = a.ID
			break
		}
	}
	page.Next = string(next)
	return page, err
}

func (s *server) getReview(ctx context.Context, _ string, in *Named) (client.Review, error) {
	return s.review(ctx, action.ID(in.ID), time.Now().Add(drawingTime))
}

func (s *server) review(ctx context.Context, id action.ID, drawUntil time.Time) (client.Review, error) {
	r, err := s.Store.Request(ctx, id)
	if err != nil {
		return client.Review{}, err
	}
	grounds, err := recast[client.Grounds](r.Grounds)
	answers, errAnswers := recast[[]client.Answer](r.Answers)
	picture := s.picture(ctx, drawUntil, r)
	gauges, errGauges := recast[[]client.Gauge](picture.Gauges)
	return client.Review{
		Action: viewAction(r.Action), MandateName: r.Name, Requested: r.Requested, Policy: r.Policy, Args: []byte(r.Args), Grounds: grounds,
		Request: r.Entry, Reviewers: max(r.Reviewers, 1), Answers: answers, Summary: picture.Summary, Picture: gauges,
	}, errors.Join(err, errAnswers, errGauges)
}

func (s *server) approve(ctx context.Context, by string, in *struct {
	Named
	Body *client.Approval
}) (client.Action, error) {
	a := cmp.Or(in.Body, new(client.Approval))
	return s.changed(ctx, in.ID, s.Store.Approve(action.ID(in.ID), by, a.Note, a.Request))
}

func (s *server) reject(ctx context.Context, by string, in *remarked) (client.Action, error) {
	return s.changed(ctx, in.ID, s.Store.Reject(action.ID(in.ID), by, in.note()))
}
