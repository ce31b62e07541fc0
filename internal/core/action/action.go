// Package action is the vocabulary of one proposed tool call, from proposal to
// outcome.
package action

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"time"

	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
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
	Queued      State = "queued"      // waits for its time, or for its next attempt
	Pending     State = "pending"     // waits for a reviewer
	Approved    State = "approved"    // waits for its agent, or the queue, to use the approval
	Started     State = "started"     // its intent is in the ledger
	Declined    State = "declined"    // a reviewer rejected it
	Refused     State = "refused"     // it was queued, and then turned away for good
	Expired     State = "expired"     // its time ran out, which is not a rejection
	Cancelled   State = "cancelled"   // its mandate was revoked, or it was withdrawn or overtaken
	Transferred State = "transferred" // another mandate took it over, as a new action
	Rehearsed   State = "dry_run"     // it was only judged

	Done       = State(Applied)
	Unfinished = State(Accepted)  // until the server's work is known to have ended
	Unresolved = State(Uncertain) // until a late answer, a look-up or a person says more
)

// UnderReview reports whether the action is a request that may still be sent.
func (s State) UnderReview() bool { return s == Pending || s == Approved }

// Waiting reports whether the action may still be sent, and is not being sent now.
func (s State) Waiting() bool { return s == Queued || s.UnderReview() }

// InDoubt reports whether the action was committed and has no certain outcome.
func (s State) InDoubt() bool { return s == Started || s == Unfinished || s == Unresolved }

// Fingerprint is equal for calls of one tool whose arguments have the same
// value, however they are spelt.
type Fingerprint [sha256.Size]byte

// NewFingerprint takes the arguments as strictjson gives them.
func NewFingerprint(name tool.Name, args map[string]any) Fingerprint {
	return sha256.Sum256(strictjson.AppendCanonical(nil, []any{string(name), args}))
}
