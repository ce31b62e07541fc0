package client

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// ActivityFilter chooses the actions of which all that it names is true.
type ActivityFilter struct {
	Mandate      string // with all below it
	Server       string
	Tool         string // as server/name
	Verdict      string
	Rule         string
	Category     string
	State        string    // which for a settled action is its outcome
	Since, Until time.Time // when it began

	After string // the Next of the page before
	Limit int    // zero means 1,000
}

// Activity is a page of actions, the newest first. A search reads only so much
// for one page, which may therefore be short, or empty, without being the last.
type Activity struct {
	Items   []ActionSummary `json:"items"`
	Next    string          `json:"next,omitzero" doc:"Pass this as after to get the next page. The last page has none."`
	Reached time.Time       `json:"reached,omitzero" doc:"How far back it has searched, unless this is the last page."`
	Behind  int64           `json:"behind,omitzero" doc:"How many of the ledger's newest entries have yet to be indexed. Each request indexes more."`
}

// ActionSummary is what the ledger says of an action, without its payloads.
type ActionSummary struct {
	ID          string    `json:"action"`
	Entry       int64     `json:"entry" doc:"Its first in the ledger."`
	Time        time.Time `json:"time" doc:"Of that entry."`
	Mandate     string    `json:"mandate"`
	MandateName string    `json:"mandate_name"`
	Tool        string    `json:"tool"`
	State       string    `json:"state"`
	Code        string    `json:"code,omitzero"`
	Verdict     string    `json:"verdict,omitzero" doc:"That which put it to reviewers, or else let it start, or else refused it."`
	Rule        string    `json:"rule,omitzero"`
	Category    string    `json:"category,omitzero"`
	Observed    bool      `json:"observed,omitzero" doc:"It ran against its verdict, since the rules were only observed."`
}

// Overview counts the actions that began in a period, each once, as they now stand.
type Overview struct {
	Counts
	Autonomy  *float64   `json:"autonomy,omitzero" doc:"The share of the decided actions that ran unattended, if any were decided."`
	Reviews   ReviewLoad `json:"reviews"`
	Causes    []Cause    `json:"causes" doc:"Why actions did not run unattended, the commonest first."`
	Intervals []Counts   `json:"intervals" doc:"The period in equal parts. The last is under way."`
	Behind    int64      `json:"behind,omitzero" doc:"As in a page of activity."`
}

// Counts are the actions that began in some stretch of time. Each is in one count.
type Counts struct {
	From       time.Time `json:"from"`
	Unattended int64     `json:"unattended" doc:"Committed, and nobody was asked."`
	Reviewed   int64     `json:"reviewed" doc:"Put to reviewers, whatever they said."`
	Refused    int64     `json:"refused" doc:"Turned away, and nobody was asked."`
	Observed   int64     `json:"observed" doc:"Committed only because the rules were not enforced."`
	Undecided  int64     `json:"undecided" doc:"Queued, or ended before they were judged."`
}

// ReviewLoad is what became of the actions that were put to reviewers.
type ReviewLoad struct {
	Approved    int64       `json:"approved"`
	Rejected    int64       `json:"rejected"`
	Unanswered  int64       `json:"unanswered" doc:"They expired, or were cancelled or overtaken."`
	Waiting     int64       `json:"waiting"`
	MeanSeconds float64     `json:"mean_seconds" doc:"From request to answer, of those that have one."`
	Waits       []WaitCount `json:"waits" doc:"The same waits by their length, the shortest first."`
}

// WaitCount counts the answers that took longer than those of the WaitCount before it.
type WaitCount struct {
	UpToSeconds int64 `json:"up_to_seconds,omitzero" doc:"The last has no limit."`
	Actions     int64 `json:"actions"`
}

// Cause is one reason for which actions did not run unattended.
type Cause struct {
	Verdict  string `json:"verdict"`
	Rule     string `json:"rule,omitzero"`
	Category string `json:"category,omitzero"`
	Code     string `json:"code,omitzero"`
	Actions  int64  `json:"actions"`
	Approved int64  `json:"approved,omitzero" doc:"How many of them reviewers let through."`
}

// Activity searches all actions there have been, refused calls among them.
func (o *Operator) Activity(ctx context.Context, f ActivityFilter) (Activity, error) {
	query := url.Values{}
	for key, value := range map[string]string{
		"mandate": f.Mandate, "server": f.Server, "tool": f.Tool, "verdict": f.Verdict, "rule": f.Rule, "category": f.Category, "state": f.State, "after": f.After,
	} {
		if value != "" {
			query.Set(key, value)
		}
	}
	for key, moment := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !moment.IsZero() {
			query.Set(key, moment.Format(time.RFC3339Nano))
		}
	}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return get[Activity](ctx, o.conn, "/activity", query)
}

// Overview counts the actions of the last "hour", "day" or "week".
func (o *Operator) Overview(ctx context.Context, period string) (Overview, error) {
	return get[Overview](ctx, o.conn, "/overview", url.Values{"period": {period}})
}
