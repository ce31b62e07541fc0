// Package notice says what a gateway tells receivers, and words it for each kind.
//
// A notice holds only what is in the ledger's entries: no argument, fact, reason
// or note. Those can be erased, and could show an agent the policy's boundary.
package notice

import (
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Kind is the form in which a receiver is told.
type Kind string

// The kinds of receiver.
const (
	Webhook Kind = "webhook"
	Slack   Kind = "slack"
	Signals Kind = "signals"
)

// Event is what happened.
type Event string

// The events.
const (
	ReviewRequested Event = "review.requested"
	MandateRevoked  Event = "mandate.revoked"
	StopReported    Event = "stop.reported"
	// SessionRevoked is for receivers of signals, once for each mandate under a cut.
	SessionRevoked Event = "session.revoked"
	Test           Event = "test"
)

// Events are those that a webhook or Slack can ask for.
var Events = []Event{ReviewRequested, MandateRevoked, StopReported}

// Receiver is what may be known of one without its address and secrets.
type Receiver struct {
	Name   string
	Kind   Kind
	Events []Event
	// Enforcer is the operator whose release says that a receiver of signals has acted.
	Enforcer string
}

// Notice is one message.
type Notice struct {
	ID    string    `json:"-"` // the same on each attempt
	Event Event     `json:"type"`
	Time  time.Time `json:"timestamp"` // of the event
	Data  `json:"data"`
}

// Data is what a notice says of its event.
type Data struct {
	URL         string     `json:"url"` // the console's page
	Entry       int64      `json:"entry,omitzero"`
	Mandate     mandate.ID `json:"mandate,omitzero"`
	MandateName string     `json:"mandate_name,omitzero"`
	By          string     `json:"by,omitzero"`

	Action    action.ID `json:"action,omitzero"`
	Tool      tool.Name `json:"tool,omitzero"`
	Rule      string    `json:"rule,omitzero"`
	Reviewers int       `json:"reviewers,omitzero"`
	Expires   time.Time `json:"expires,omitzero"`

	Incident string `json:"incident,omitzero"`
	Status   string `json:"status,omitzero"`

	Subject mandate.Subject `json:"-"` // the mandate's, for a signal
}
