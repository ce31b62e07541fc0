// Package report accounts for a stop. A report is a function of the ledger up
// to the stop's own entry, so `stop` makes it and `verify` makes it again.
//
// That takes in its wording: verify compares bytes. Once a version is released,
// a change to what this package writes needs a new [Version] beside the old.
package report

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Version is that of the report's JSON, and of how it is made.
const Version = 1

// These bound a report by the work that was open, however long its history.
const (
	MaxEarlier  = 1000 // actions listed that ended before the cut
	MaxRefusals = 100  // refusals listed
)

// Status is the answer of a stop. In each, the mandate is cut.
type Status string

// The statuses.
const (
	Stopped    Status = "stopped"    // nothing in scope is open, and the audit passed
	Incomplete Status = "incomplete" // something is known to be open, or to have followed the cut
	Undecided  Status = "unknown"    // the evidence is too weak to say
)

// Disposition is what became of an action.
type Disposition string

// The dispositions.
const (
	Pending           Disposition = "pending"             // under way, or accepted and unfinished
	Unknown           Disposition = "unknown"             // it may or may not have taken effect
	CompletedAfterCut Disposition = "completed_after_cut" // the server's answer was recorded after the cut
	Attested          Disposition = "attested"            // a person says how it ended
	Transferred       Disposition = "transferred"
	Prevented         Disposition = "prevented"
	CompletedEarlier  Disposition = "completed_earlier"
)

// In the order in which a reader needs them.
var dispositions = []Disposition{Pending, Unknown, CompletedAfterCut, Attested, Transferred, Prevented, CompletedEarlier}

// Report is the account of one run of a stop. Every number called an entry is a ledger index.
type Report struct {
	Version   int        `json:"version"`
	Status    Status     `json:"status"`
	Statement string     `json:"statement"`
	Mandate   mandate.ID `json:"mandate"`
	Incident  string     `json:"incident"`
	Entry     int64      `json:"entry"` // the report's own
	Cut       Event      `json:"cut"`
	Requests  []Event    `json:"requests"` // of this incident, oldest first

	StartedAfterCut int `json:"started_after_cut"`
	OpenAtCut       int `json:"open_at_cut"` // committed before it, with no certain outcome then
	Applied         int `json:"applied"`     // of those; on which side of the cut is not known
	StillUncertain  int `json:"still_uncertain"`
	Observed        int `json:"observed,omitzero"` // attempts, since the grant, in observe mode

	Gaps       []Gap     `json:"gaps"`
	Owner      string    `json:"owner"`
	NextReview time.Time `json:"next_review,omitzero"`

	Window     Window          `json:"window"`
	Audit      Audit           `json:"audit"`
	Verdict    closure.Verdict `json:"verdict,omitzero"` // none if the bundle is rejected
	Scans      int             `json:"scans"`
	Sources    []Source        `json:"sources"`
	Exclusions []string        `json:"exclusions"`
	Processes  []Process       `json:"processes"`
	Ancestors  []mandate.ID    `json:"ancestors"` // nearest first
	Tree       []Mandate       `json:"tree"`      // each is followed by its descendants

	Counts      map[Disposition]int `json:"counts"`   // of the items
	Unlisted    int                 `json:"unlisted"` // actions that ended before the cut and are not items
	Items       []Item              `json:"items"`
	Runs        []Hosted            `json:"runs,omitempty"`
	Performers  []Performer         `json:"performers,omitempty"`
	Leases      []Lease             `json:"leases,omitempty"`
	Receivers   []Receiver          `json:"receivers,omitempty"`
	Outside     []Outside           `json:"outside"`
	Refused     int                 `json:"refused_after_cut"`
	Refusals    []Event             `json:"refusals"` // the first of those
	LateAnswers []Event             `json:"late_answers"`
}

// Marshal returns the bytes of report.json.
func (r *Report) Marshal() ([]byte, error) {
	data, err := json.Marshal(r, json.Deterministic(true), jsontext.WithIndent(" "))
	return append(data, '\n'), err
}

// Event is a ledger entry, in brief.
type Event struct {
	Entry   int64          `json:"entry"`
	Time    time.Time      `json:"time"`
	Mandate mandate.ID     `json:"mandate"`
	Action  action.ID      `json:"action,omitzero"`
	Tool    tool.Name      `json:"tool,omitzero"`
	Code    action.Code    `json:"code,omitzero"`
	Outcome action.Outcome `json:"outcome,omitzero"`
	By      string         `json:"by,omitzero"`
	Note    string         `json:"note,omitzero"`
	Erased  bool           `json:"note_erased,omitzero"`
}

// Mandate is part of the authority that was withdrawn.
type Mandate struct {
	ID mandate.ID `json:"id"`
	mandate.Terms
	Depth int   `json:"depth"` // below the mandate that was stopped
	Grant int64 `json:"grant"`
	Cut   int64 `json:"cut"` // the first that bound it
}

// Item is one action.
type Item struct {
	Action      action.ID    `json:"action"`
	Disposition Disposition  `json:"disposition"`
	Mandate     mandate.ID   `json:"mandate"`
	Tool        tool.Name    `json:"tool"`
	State       action.State `json:"state"`
	Code        action.Code  `json:"code,omitzero"`
	Door        action.Door  `json:"door,omitzero"`   // if someone else performs it
	Entry       int64        `json:"entry,omitzero"`  // that gave it its state
	Intent      int64        `json:"intent,omitzero"` // of its last attempt
	// KnownBy is how its outcome was learnt: answer, late answer, look-up, retry, report or statement.
	KnownBy         string     `json:"known_by,omitzero"`
	FencedAt        time.Time  `json:"fenced_at,omitzero"` // the deadline, if its outcome rests on a fence
	Attestation     *Event     `json:"attestation,omitzero"`
	Successor       mandate.ID `json:"successor,omitzero"`
	SuccessorAction action.ID  `json:"successor_action,omitzero"`
	FollowUps       []FollowUp `json:"follow_ups,omitempty"`
	Conflict        int64      `json:"conflict,omitzero"`          // the entry that contradicts an earlier outcome
	StartedAfterCut int64      `json:"started_after_cut,omitzero"` // the intent that should not exist
}

// FollowUp is who answers for an effect, and the action that reversed it, if one did.
type FollowUp struct {
	Event
	Owner    string    `json:"owner,omitzero"`
	Reversal action.ID `json:"reversal,omitzero"`
}

// Outside is something that a source has listed, in its own words.
type Outside struct {
	Source string `json:"source"`
	Listed
	WasActive bool `json:"active_after_cut,omitzero"` // in any scan of this or an earlier run
}

// Gap is something that the report cannot vouch for.
type Gap struct {
	Kind  string `json:"kind"`
	Text  string `json:"text"`
	Owner string `json:"owner"`
}

// Window is the time that the report speaks of. No claim of order rests on it.
type Window struct {
	Granted time.Time `json:"granted"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Waited  int64     `json:"waited_ms"`
	// Skew is the most that an entry since the cut is dated before an earlier one.
	Skew   int64  `json:"skew_seen_ms"`
	Clocks string `json:"clocks"`
}

// Audit is the check of every entry from the mandate's grant to the report's own.
type Audit struct {
	Passed  bool      `json:"passed"`
	From    int64     `json:"from"`
	Root    tlog.Hash `json:"root"` // of the ledger that ends with the report's entry
	Problem string    `json:"problem,omitzero"`
}
