package store

import (
	"context"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// OpenFilter chooses a page of [Store.OpenActions].
type OpenFilter struct {
	Subtree mandate.ID // empty for all
	Reviews bool       // only those that are under review
	After   action.ID
	Limit   int
}

// OpenPage returns a page of open actions, and the After of the next if there
// may be one. A page can be short without being the last.
func (s *Store) OpenPage(ctx context.Context, f OpenFilter) (open []Action, next action.ID, err error) {
	const chosen = isOpen + `AND ($1 = '' OR mandate IN (SELECT id FROM subtree)) `
	// The first page, which is usually the only one, sorts the open actions:
	// id || '' keeps the planner from walking every action there ever was. Later
	// pages do walk on, since sorting them all for each would be quadratic.
	query := subtree + selectRows + `WHERE id > $2 AND id IN (SELECT id FROM actions WHERE` + chosen + `AND expires >= 0 ORDER BY id || '' LIMIT $3)`
	if f.Reviews { // which budgets keep few
		query = subtree + selectRows + `WHERE id IN (SELECT id FROM actions WHERE` + underReview + `AND` + chosen + `AND id || '' > $2 ORDER BY id || '' LIMIT $3)`
	} else if f.After != "" {
		query = subtree + selectRows + `WHERE id > $2 AND` + chosen + `ORDER BY id LIMIT $3`
	}
	err = s.read(ctx, func(q *session) error {
		rows := q.rows(query, string(f.Subtree), string(f.After), f.Limit)
		if !f.Reviews {
			rows = q.withOutside(rows, f)
		}
		for _, r := range rows {
			if a := q.view(r); a.State.Waiting() || a.State.InDoubt() {
				open = append(open, a)
			}
		}
		if len(rows) > 0 && len(rows) == f.Limit {
			next = rows[len(rows)-1].id
		}
		return nil
	})
	return open, next, err
}

// underReview is spelt as in the index actions_under_review.
const underReview = ` state IN ('pending', 'approved') `

// CountReviews counts the actions that wait for reviewers, and the unused approvals.
func (s *Store) CountReviews(ctx context.Context) (w Workload, err error) {
	err = s.read(ctx, func(q *session) error {
		w = Workload{}
		var state action.State
		var n int
		q.each(`SELECT state, count(*) FROM actions WHERE`+underReview+`AND (expires = 0 OR expires > $1) GROUP BY state`,
			args{at(s.now())}, []any{&state, &n}, func() { w[state] = n })
		return nil
	})
	return w, err
}

// MandatePage returns the IDs of up to limit mandates, in order.
func (s *Store) MandatePage(ctx context.Context, after mandate.ID, limit int) (ids []mandate.ID, err error) {
	err = s.read(ctx, func(q *session) error {
		var id mandate.ID
		q.each(`SELECT id FROM mandates WHERE id > $1 ORDER BY id LIMIT $2`, args{string(after), limit}, []any{&id}, func() { ids = append(ids, id) })
		return nil
	})
	return ids, err
}

// AllFrozen reports whether everything is frozen.
func (s *Store) AllFrozen(ctx context.Context) (frozen bool, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(selectFrozen, args{""}, &frozen)
		return nil
	})
	return frozen, err
}
