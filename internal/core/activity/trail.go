// Package activity sums up what the ledger says of each action, for people to
// search and to count. All of it is a function of entries, never of payloads, so
// it can be made again at any time and holds nothing that an erasure destroys.
package activity

import (
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Handling is how far an action needed a person. It only ever rises.
type Handling uint8

// The ways of handling. They are stored by number.
const (
	Undecided  Handling = iota // it is queued or a dry run, or ended before it was judged
	Refused                    // it was turned away, and never sent or put to anyone
	Unattended                 // it was committed, and nobody was asked
	Observed                   // the same, but only because the rules were not enforced
	Reviewed                   // it was put to reviewers
)

// Answer is what became of an action's latest request.
type Answer string

// The answers.
const (
	Waiting    Answer = "waiting"
	Approved   Answer = "approved"
	Rejected   Answer = "rejected"
	Unanswered Answer = "unanswered" // it expired, or was cancelled or overtaken
)

// Trail is an action's entries so far, summed up. The zero Trail has none.
type Trail struct {
	First   int64        `json:"first"` // that entry, which is its place among actions
	Last    int64        `json:"last"`
	Entries int          `json:"entries"`
	Time    time.Time    `json:"time"` // of the first
	Action  action.ID    `json:"action"`
	Mandate mandate.ID   `json:"mandate"`
	Tool    tool.Name    `json:"tool"`
	State   action.State `json:"state"`
	Code    action.Code  `json:"code"`

	// The verdict is the latest that led to its handling. So an action that was
	// put to reviewers keeps the rule that held it, whatever came after.
	Handling Handling        `json:"handling"`
	Verdict  string          `json:"verdict"`
	Rule     string          `json:"rule"`
	Category action.Category `json:"category"`

	Requested time.Time `json:"requested"`
	Answered  time.Time `json:"answered"`
	Answer    Answer    `json:"answer"`
}

// Add takes the action's next entry.
func (t *Trail) Add(e *ledger.Entry) {
	state := e.State
	if t.Entries == 0 {
		t.First, t.Time, t.Action, t.Mandate, t.Tool = e.Index, e.Time, e.Action, e.Mandate, e.Tool
		if state == "" && e.Kind == ledger.Refusal {
			state = action.Refused
		} else if e.Kind == ledger.DryRun {
			state = action.Rehearsed
		}
	}
	t.Last = e.Index
	t.Entries++
	if state == "" { // such as the refusal of the same call made again
		return
	}
	t.State, t.Code = state, e.Code
	if h := handling(e); e.Verdict != nil && h >= t.Handling {
		t.Handling, t.Verdict, t.Rule, t.Category = h, e.Verdict.String(), e.Rule, e.Category
	}
	switch {
	case e.Kind == ledger.Request:
		t.Requested, t.Answered, t.Answer = e.Time, time.Time{}, Waiting
	case e.Kind == ledger.Rejection:
		t.answer(Rejected, e.Time)
	case e.Kind == ledger.Approval && state == action.Approved: // the last that it needs
		t.answer(Approved, e.Time)
	case t.Answer == Waiting && state != action.Pending:
		t.Answer = Unanswered
	}
}

func (t *Trail) answer(a Answer, at time.Time) {
	if t.Answer = a; t.Answered.IsZero() { // to take an approval back is no further wait
		t.Answered = at
	}
}

func handling(e *ledger.Entry) Handling {
	switch {
	case e.Kind == ledger.Request:
		return Reviewed
	case e.Kind == ledger.Refusal:
		return Refused
	case e.Kind == ledger.DryRun:
		return Undecided
	case e.Observe && e.Verdict != nil && *e.Verdict != action.Allow:
		return Observed
	}
	return Unattended
}

// Waited returns how long the latest request waited for its answer, if it has one.
func (t *Trail) Waited() (_ time.Duration, answered bool) {
	if t.Answered.IsZero() {
		return 0, false
	}
	return max(t.Answered.Sub(t.Requested), 0), true // two machines' clocks may differ
}
