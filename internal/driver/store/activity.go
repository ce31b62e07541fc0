package store

import (
	"context"
	"math"
	"sort"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/activity"
)

// maxProbes bounds a search whose terms are each common, but seldom true together.
const maxProbes = 32

// Search asks for a page of actions, the newest first.
type Search struct {
	activity.Filter
	Since, Until time.Time // when they began; zero for no limit
	Before       int64     // the Next of the page before, or zero
	Limit        int
}

// Found is a page of actions. It can be short, or empty, without being the last.
type Found struct {
	Actions []Listed
	Next    int64     // zero on the last page
	Reached time.Time // the time of that entry
	Behind  int64     // how many of the newest entries the index lacks
}

// Listed is an action with its mandate's name.
type Listed struct {
	activity.Trail
	Name string
}

// Search finds actions, in a time that does not depend on the ledger's size.
func (s *Store) Search(ctx context.Context, search Search) (found Found, err error) {
	if found.Behind, err = s.catchUp(ctx); err != nil {
		return found, err
	}
	err = s.read(ctx, func(q *session) error {
		from, to := q.stretch(search)
		var firsts []int64
		firsts, found.Next = q.marked(search.Terms(), from, to, search.Limit)
		for _, first := range firsts {
			var id action.ID
			q.row(`SELECT action FROM ledger WHERE idx = $1`, args{first}, &id)
			// The action may have moved on since it was marked.
			if t := q.trail(id, math.MaxInt64); q.err == nil && search.Match(&t, q.above(t.Mandate)) {
				found.Actions = append(found.Actions, q.listed(t))
			}
		}
		if found.Next != 0 {
			found.Reached = q.timeOf(found.Next)
		}
		return nil
	})
	return found, err
}

func (q *session) listed(t activity.Trail) Listed {
	if t.Mandate == "" {
		return Listed{Trail: t}
	}
	return Listed{t, q.mandate(t.Mandate).Name}
}

// stretch returns the entries that a search covers. It takes their times to be in order.
func (q *session) stretch(search Search) (from, to int64) {
	if to = q.folded(); search.Before > 0 {
		to = min(to, search.Before)
	}
	firstAt := func(moment time.Time) int64 {
		return int64(sort.Search(int(to), func(i int) bool { return !q.timeOf(int64(i)).Before(moment) }))
	}
	if !search.Until.IsZero() {
		to = firstAt(search.Until)
	}
	if !search.Since.IsZero() {
		from = firstAt(search.Since)
	}
	return from, to
}

func (q *session) timeOf(index int64) time.Time {
	e, err := q.entry(index)
	q.fail(err)
	return e.Time
}

// marked returns, from the end of a stretch backwards, up to limit entries that have
// the mark of every term. Unless it got to the start, next is how far it got.
func (q *session) marked(terms []activity.Term, from, to int64, limit int) (firsts []int64, next int64) {
	for probes := 0; to > from; {
		if probes >= maxProbes+len(firsts)*len(terms) { // one that finds something has earned its probes
			return firsts, to
		}
		block := (to - 1) / blockSize
		var all marks
		for i, term := range terms {
			var latest int64
			var stored []byte
			probes++
			if !q.row(`SELECT block, marks FROM activity_marks WHERE term = $1 AND block <= $2 ORDER BY block DESC LIMIT 1`,
				args{termKey(term), block}, &latest, &stored) {
				return firsts, 0
			}
			var one marks
			copy(one[:], stored)
			if i == 0 {
				block, all = latest, one
			} else if latest < block { // nothing in between can match
				block, all = latest+1, marks{}
				break
			}
			for n := range all {
				all[n] &= one[n]
			}
		}
		for i := range all.backward(block) {
			switch {
			case i < from || i >= to:
			case len(firsts) == limit:
				return firsts, firsts[limit-1]
			default:
				firsts = append(firsts, i)
			}
		}
		to = block * blockSize
	}
	return firsts, 0
}

// Tallies counts the actions that began in a period that ends now. Behind is as in [Found].
func (s *Store) Tallies(ctx context.Context, period activity.Period, now time.Time) (tallies []activity.Tally, behind int64, err error) {
	if behind, err = s.catchUp(ctx); err != nil {
		return nil, 0, err
	}
	err = s.read(ctx, func(q *session) error {
		var began instant
		var encoded string
		var actions, waited int64
		classes := map[string]activity.Class{}
		// One query, so that no fold falls between its rows.
		q.each(`SELECT began, class, actions, waited FROM activity_tallies WHERE step = $1 AND began BETWEEN $2 AND $3 AND actions > 0`,
			args{int64(period.Interval / time.Second), int64(at(period.Start(now))), int64(at(now))}, []any{&began, &encoded, &actions, &waited}, func() {
				class, known := classes[encoded]
				if !known {
					q.fail(json.Unmarshal([]byte(encoded), &class))
					classes[encoded] = class
				}
				tallies = append(tallies, activity.Tally{Start: began.time(), Class: class, Actions: actions, Waited: waited})
			})
		return nil
	})
	return tallies, behind, err
}
