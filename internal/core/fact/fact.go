// Package fact holds what the gateway remembers of tools' results. A policy
// says how facts are read and which of them count; the store keeps them.
package fact

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Subject is what an observation is about: a declared fact and one key.
type Subject struct {
	Fact string
	Key  string // canonical JSON, so that keys match by type and exact value
}

// UnknownKey is the key of an unreadable result whose own key could not be
// read either. It may have been about any key, so it hides every older
// observation of that fact from that tool.
const UnknownKey = "?"

// Caller stands for the tool of a fact that a caller stated. Having no server, it
// is no tool's name.
const Caller tool.Name = "caller"

// Observation is one tool's answer about one subject.
type Observation struct {
	Subject
	Tool tool.Name // or [Caller]
	// Shape is a digest of how the fact was declared. It keeps a changed
	// policy from taking old values to mean something new.
	Shape   string
	Values  jsontext.Value // the fields as an object; nil if the result was unreadable
	Problem string         // why it was unreadable
	Failed  bool           // the look-up gave an error or no answer, and so nothing to read

	// The store sets the rest.
	Index int64     // the look-up's intent in the ledger
	At    time.Time // when that intent was committed
	Spent bool
	// InDoubt means that a spender may yet take effect, so a new look-up would be spent too.
	InDoubt bool
}

// Used is an observation that a decision rested on, as reviewers and the
// ledger get it.
type Used struct {
	Name   string         `json:"name"` // what the rules call it
	Fact   string         `json:"fact"`
	Key    jsontext.Value `json:"key,omitzero"`
	Tool   tool.Name      `json:"tool"`
	Values jsontext.Value `json:"values"`
	Index  int64          `json:"index"`
	At     time.Time      `json:"at"`
}
