// Package action is the vocabulary of one proposed tool call, from proposal to
// outcome.
package action

import (
	"encoding/base32"
	"encoding/binary"
	"time"
)

// ID names an action. IDs sort by time, which keeps the store's indexes
// appending instead of scattering.
type ID string

var idAlphabet = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID makes an ID from the time and random bits.
func NewID(now time.Time, random uint64) ID {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(now.UnixMilli())<<20)
	binary.BigEndian.PutUint64(raw[6:], random)
	return ID("act_" + idAlphabet.EncodeToString(raw[:12]))
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	Applied   Outcome = "applied"   // the server did it
	Rejected  Outcome = "rejected"  // the server's final answer was no
	NotSent   Outcome = "not_sent"  // no byte of it left the gateway
	Uncertain Outcome = "uncertain" // it was sent, and may or may not have taken effect
	Accepted  Outcome = "accepted"  // the server took it on and has yet to finish, so it stays open
)

// State is where an action stands. A settled action's state is its [Outcome].
type State string

// The states before an outcome, and those that end an action without one.
const (
	Pending   State = "pending"   // waits for a reviewer
	Approved  State = "approved"  // waits for the agent to use the approval
	Started   State = "started"   // its intent is in the ledger
	Declined  State = "declined"  // a reviewer rejected it
	Expired   State = "expired"   // its request ran out, which is not a rejection
	Cancelled State = "cancelled" // its mandate was revoked, or its request overtaken

	Unresolved = State(Uncertain) // until a person says what became of it
)

// Waiting reports whether the action is a request that may still be sent.
func (s State) Waiting() bool { return s == Pending || s == Approved }
