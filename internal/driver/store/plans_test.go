package store_test

import (
	"context"
	"database/sql"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// overheard notes each query that a store runs.
type overheard struct {
	store.Database
	queries sync.Map
}

func (o *overheard) Run(ctx context.Context, held *sql.Conn, query string, params, dest []any, visit func() bool) error {
	o.queries.Store(o.Rewrite(query), true)
	return o.Database.Run(ctx, held, query, params, dest, visit)
}

// A call, a revocation and the background work must not slow down as history grows.
func TestEverydayWorkScansNoHistory(t *testing.T) {
	w := newSQLiteWorld(t)
	db := &overheard{Database: must(sqlite.Open(t.Context(), w.dir))}
	s := store.Open(db, w.keys, w.now)
	defer func() { w.ok(s.Close()) }()
	w.ok(s.Enlist())

	budgets := []mandate.Budget{{Limit: "9"}, {Limit: "9", Seconds: 1}}
	m, _, err := s.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*")), Budgets: budgets}, "test")
	w.ok(err)
	subjects := []fact.Subject{{Fact: "risk"}}
	for _, answer := range []action.Answer{notSent, uncertain, applied} {
		p := propose(&m, action.Allow, `{}`)
		p.Idempotent, p.Spends = true, subjects
		w.ok(s.Settle(must(s.Commit(p)).Permit, answer, []fact.Observation{{Subject: subjects[0]}}))
		w.later(time.Second)
	}
	must(s.Observations(t.Context(), &m, action.Fingerprint{}, subjects))
	asker, theirs := store.Asker{Door: action.AuthZEN, By: "edge"}, propose(&m, action.Allow, `{}`)
	theirs.Outside, theirs.Spends = &store.Outside{Asker: asker, Ref: "r"}, subjects
	must(s.Commit(theirs))
	must(s.ExpectsReport(t.Context(), m.ID))
	owed, _, err := s.Owed(t.Context(), asker, "", "r")
	w.ok(err)
	w.ok(s.ReportOutcome(asker, owed.ID, applied, nil))
	o := order(w, &m, `{}`, 1)
	o.Key = "k"
	id := must(s.Enqueue(o)).Action
	must(s.Due(t.Context(), store.Share{All: true}, 1))
	must(s.History(t.Context(), id))
	must(s.OpenActions(t.Context(), ""))
	must(s.Waiting(t.Context()))
	must(s.Freeze(store.Scope{}, true, "test", ""))
	w.try(s, id)
	must(s.Freeze(store.Scope{}, false, "test", ""))
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	must(s.Incident(store.StopRequest{Mandate: m.ID}))
	must(s.LastIncident(t.Context()))
	must(s.Halted())
	w.ok(s.Sweep(t.Context()))

	bounded := regexp.MustCompile(`^SCAN (outside USING (COVERING )?INDEX outside_(in_doubt|by_mandate)|head|receivers|first_key|subtree|awaited|CONSTANT ROW|mandates USING (COVERING )?INDEX mandates_uncleared)`)
	db.plans(w, func(query, step string) {
		if strings.HasPrefix(step, "SCAN") && !bounded.MatchString(step) {
			t.Errorf("%s, in:\n%s", step, query)
		}
	})
}

// Every page of the console has the count.
func TestReviewsAreFoundWithoutReadingTheQueue(t *testing.T) {
	w := newSQLiteWorld(t)
	db := &overheard{Database: must(sqlite.Open(t.Context(), w.dir))}
	s := store.Open(db, w.keys, w.now)
	defer func() { w.ok(s.Close()) }()
	must(s.CountReviews(t.Context()))
	_, _, err := s.OpenPage(t.Context(), store.OpenFilter{Reviews: true, After: "act_1", Limit: 1})
	w.ok(err)
	indexed := 0
	db.plans(w, func(query, step string) {
		if strings.Contains(step, "actions_under_review") {
			indexed++
		} else if strings.Contains(step, " actions") && !strings.HasSuffix(step, "(id=?)") {
			t.Errorf("%s, in:\n%s", step, query)
		}
	})
	if indexed != 2 {
		t.Errorf("%d of the 2 queries use the index", indexed)
	}
}

// plans gives each step that SQLite would take for each query.
func (o *overheard) plans(w *world, each func(query, step string)) {
	for query := range o.queries.Range {
		query := query.(string)
		var params []any
		for strings.Contains(query, "?"+strconv.Itoa(len(params)+1)) {
			params = append(params, nil)
		}
		rows := must(o.Pool().QueryContext(w.Context(), "EXPLAIN QUERY PLAN "+query, params...))
		for rows.Next() {
			var step string
			w.ok(rows.Scan(new(int), new(int), new(int), &step))
			each(query, step)
		}
		w.ok(rows.Err())
	}
}
