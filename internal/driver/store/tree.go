package store

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Workload counts open actions by their state. An attempt whose process has
// died counts as started until the next sweep.
type Workload map[action.State]int

// isLive holds for an action that is open and has not lapsed at the time $1.
const isLive = isOpen + `AND expires >= 0 AND (state NOT IN ('queued', 'pending', 'approved') OR expires = 0 OR expires > $1) `

// openCounts has the open actions of each mandate itself, at the time $1.
const openCounts = `SELECT mandate, state, count(*) AS n FROM actions WHERE` + isLive + `GROUP BY mandate, state
	UNION ALL SELECT mandate, 'uncertain', count(*) FROM outside WHERE in_doubt GROUP BY mandate`

// Workloads returns that of each subtree which has open actions, and under the
// empty ID that of all. It climbs from those actions, so mandates that have none
// cost nothing, however many there are.
func (s *Store) Workloads(ctx context.Context) (all map[mandate.ID]Workload, err error) {
	err = s.read(ctx, func(q *session) error {
		all = map[mandate.ID]Workload{}
		var id mandate.ID
		var state action.State
		var n int
		q.each(`WITH RECURSIVE climb (id, state, n) AS (SELECT mandate, state, n FROM (`+openCounts+`) AS own
			UNION ALL SELECT coalesce(m.parent, ''), climb.state, climb.n FROM climb JOIN mandates m ON m.id = climb.id)
			SELECT id, state, n FROM climb`, args{at(s.now())}, []any{&id, &state, &n}, func() {
			if all[id] == nil {
				all[id] = Workload{}
			}
			all[id][state] += n
		})
		return nil
	})
	return all, err
}

// TreeItem is a mandate in a page of the tree.
type TreeItem struct {
	ID    mandate.ID
	Entry int64 // its grant
	More  bool  // it has children that the page leaves out
}

// Below the children that were asked for, a page of the tree has at most so many
// children of each mandate, levels, and mandates in all.
const (
	previewWidth = 5
	previewDepth = 3
	previewSize  = 100
)

// Tree returns up to limit of the children that a mandate was given before an
// entry, the newest first, each followed by some of its descendants. The
// children of no mandate are the roots. If next is not zero, more lie before it.
func (s *Store) Tree(ctx context.Context, parent mandate.ID, before int64, limit int) (page []TreeItem, next int64, err error) {
	err = s.read(ctx, func(q *session) error {
		if parent != "" && q.chain(parent) == nil {
			return unknownMandate(parent)
		}
		room := previewSize
		var add func(n TreeItem, depth int)
		add = func(n TreeItem, depth int) {
			width := min(previewWidth, room)
			if depth == previewDepth {
				width = 0
			}
			var children []TreeItem
			children, n.More = q.children(n.ID, 1<<62, width)
			page, room = append(page, n), room-len(children)
			for _, child := range children {
				add(child, depth+1)
			}
		}
		top, more := q.children(parent, before, limit)
		for _, n := range top {
			add(n, 0)
		}
		if more {
			next = top[len(top)-1].Entry
		}
		return nil
	})
	return page, next, err
}

// SearchMandates is [Store.Tree] for those at any depth whose name, ID or subject
// has some text, in either case. It reads every mandate.
func (s *Store) SearchMandates(ctx context.Context, text string, before int64, limit int) (page []TreeItem, next int64, err error) {
	text = strings.ToLower(text)
	err = s.scan(ctx, func(q *session) error {
		page, next = nil, 0
		var n TreeItem
		var encoded []byte
		q.each(`SELECT id, entry, mandate FROM mandates WHERE entry < $1 ORDER BY entry DESC`, args{before}, []any{&n.ID, &n.Entry, &encoded}, func() {
			if next != 0 {
				return
			}
			var m struct {
				Name    string          `json:"name"`
				Subject mandate.Subject `json:"subject"`
			}
			q.fail(json.Unmarshal(encoded, &m))
			switch {
			case !strings.Contains(strings.ToLower(m.Name+"\n"+string(n.ID)+"\n"+m.Subject.ID), text):
			case len(page) == limit:
				next = page[limit-1].Entry
			default:
				page = append(page, n)
			}
		})
		for i := range page {
			_, page[i].More = q.children(page[i].ID, 1<<62, 0)
		}
		return nil
	})
	return page, next, err
}

func (q *session) children(parent mandate.ID, before int64, limit int) (children []TreeItem, more bool) {
	of, params := `parent = $3`, args{before, limit + 1, string(parent)}
	if parent == "" {
		of, params = `parent IS NULL`, params[:2]
	}
	var n TreeItem
	q.each(`SELECT id, entry FROM mandates WHERE entry < $1 AND `+of+` ORDER BY entry DESC LIMIT $2`, params, []any{&n.ID, &n.Entry}, func() {
		children = append(children, n)
	})
	return children[:min(limit, len(children))], len(children) > limit
}
