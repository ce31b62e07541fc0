package activity

import (
	"fmt"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// Period is a stretch of time that ends now, counted in intervals of equal length.
type Period struct {
	Interval  time.Duration
	Intervals int
}

// Periods are those that are counted, by name.
var Periods = map[string]Period{"hour": {2 * time.Minute, 30}, "day": {time.Hour, 24}, "week": {6 * time.Hour, 28}}

// Start returns when the period began. Its last interval is the one under way.
func (p Period) Start(now time.Time) time.Time {
	return now.UTC().Truncate(p.Interval).Add(-time.Duration(p.Intervals-1) * p.Interval)
}

// Waits are the limits by which waits for a reviewer are told apart.
var Waits = []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour}

// maxRule keeps a class short enough to be a key in any database.
const maxRule = 256

// Class is what actions that are counted together share. Each action is in one.
type Class struct {
	Handling Handling `json:"handling"`
	// The cause, unless nothing stood in its way.
	Verdict  string          `json:"verdict,omitzero"`
	Rule     string          `json:"rule,omitzero"`
	Category action.Category `json:"category,omitzero"`
	Code     action.Code     `json:"code,omitzero"`

	Answer Answer `json:"answer,omitzero"`
	Wait   int    `json:"wait,omitzero"` // how many of [Waits] its answer exceeded
}

// Class returns what the action is now counted as.
func (t *Trail) Class() Class {
	c := Class{Handling: t.Handling, Answer: t.Answer}
	if t.Handling != Unattended {
		c.Verdict, c.Rule, c.Category = t.Verdict, fmt.Sprintf("%.*s", maxRule, t.Rule), t.Category
	}
	if t.Handling == Refused {
		c.Code = t.Code
	}
	waited, _ := t.Waited()
	c.Wait, _ = slices.BinarySearch(Waits, waited)
	return c
}

// Tally counts the actions of one class that began in one interval.
type Tally struct {
	Start time.Time
	Class
	Actions int64
	Waited  int64 // all together, in milliseconds
}
