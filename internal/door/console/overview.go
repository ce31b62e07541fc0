package console

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"time"

	"github.com/proviso-gate/proviso/client"
)

const maxCauses = 10

type overviewPage struct {
	client.Overview
	Period   string
	Periods  []string
	Total    int64
	Share    string // the autonomy
	Mean     time.Duration
	Answered int64
	Tallest  int64
	Interval time.Duration
	Columns  []chartColumn
	Ticks    []string
	Waits    []waitRow
	Held     causeTable
	Denied   causeTable
	Stalled  []client.Monitor // those that now send all of a rule's allows to review
}

// chartColumn is one interval of the period, in a picture 100 high.
type chartColumn struct {
	client.Counts
	Link   string
	Blocks []chartBlock
}

type chartBlock struct {
	Tone      string
	Y, Height float64
}

type waitRow struct {
	Label   string
	Actions int64
}

type causeTable struct {
	Rows []causeRow
	Most int64
	More int // causes that are left out
}

type causeRow struct {
	client.Cause
	Link string
}

// Why explains the category, where that is why it was held.
func (r causeRow) Why() string {
	return map[string]string{
		"fault": "a label may be wrong", "drift": "a number may be off", "joint": "a label and a number together", "unproven": "no proof was found",
	}[r.Category]
}

func (v *visit) overview() (err error) {
	page := overviewPage{Period: cmp.Or(v.query("period"), "day"), Periods: []string{"hour", "day", "week"}}
	if page.Overview, err = v.op.Overview(v.ctx, page.Period); err != nil {
		return err
	}
	for m, err := range v.op.Monitors(v.ctx) {
		if err != nil {
			return err
		}
		if m.Fidelity != nil && m.Fidelity.Tripped || m.Budget != nil && m.Budget.Left == 0 {
			page.Stalled = append(page.Stalled, m)
		}
	}
	page.Total, page.Answered = allActions(page.Counts), page.Reviews.Approved+page.Reviews.Rejected
	page.Mean = time.Duration(page.Reviews.MeanSeconds * float64(time.Second))
	if page.Autonomy != nil { // rounded down, so that 100% means all
		page.Share = fmt.Sprintf("%g%%", math.Floor(*page.Autonomy*1000+1e-9)/10)
	}
	page.draw()
	page.sortWaits()
	for _, cause := range page.Causes {
		if cause.Verdict == "review" {
			page.Held.add(cause, page.From)
		} else {
			page.Denied.add(cause, page.From)
		}
	}
	return v.render("overview", page)
}

func allActions(c client.Counts) int64 {
	return c.Unattended + c.Reviewed + c.Refused + c.Observed + c.Undecided
}

func (p *overviewPage) draw() {
	for _, interval := range p.Intervals {
		p.Tallest = max(p.Tallest, allActions(interval))
	}
	p.Interval = p.Intervals[1].From.Sub(p.Intervals[0].From)
	layout := "15:04"
	if p.Period == "week" {
		layout = "Mon 15:04"
	}
	for i, interval := range p.Intervals {
		column := chartColumn{Counts: interval, Link: activityLink("since", interval.From.Format(fieldTime), "until", interval.From.Add(p.Interval).Format(fieldTime))}
		top := 100.0
		for n, actions := range []int64{interval.Unattended, interval.Observed, interval.Reviewed, interval.Refused, interval.Undecided} {
			if actions > 0 {
				height := math.Ceil(9800*float64(actions)/float64(p.Tallest)) / 100
				top -= height
				column.Blocks = append(column.Blocks, chartBlock{[]string{"good", "info", "warn", "bad", ""}[n], math.Round(100*top) / 100, height})
			}
		}
		if p.Columns = append(p.Columns, column); i == 0 || i == len(p.Intervals)/2 {
			p.Ticks = append(p.Ticks, interval.From.Format(layout)+" UTC")
		}
	}
}

func (p *overviewPage) sortWaits() {
	var limit string
	for _, wait := range p.Reviews.Waits {
		label := "over " + limit
		if wait.UpToSeconds > 0 {
			limit = roughly(time.Duration(wait.UpToSeconds) * time.Second)
			label = "up to " + limit
		}
		p.Waits = append(p.Waits, waitRow{label, wait.Actions})
	}
}

func (t *causeTable) add(cause client.Cause, since time.Time) {
	if t.Most = max(t.Most, cause.Actions); len(t.Rows) == maxCauses {
		t.More++
		return
	}
	t.Rows = append(t.Rows, causeRow{cause, activityLink("verdict", cause.Verdict, "rule", cause.Rule, "category", cause.Category, "since", since.Format(fieldTime))})
}

// activityLink takes the names and values of a filter, in pairs.
func activityLink(pairs ...any) string {
	return frame{url: &url.URL{Path: root + "/activity"}}.With(pairs...)
}
