// Package ledger defines the append-only Merkle log, whose index is the one
// order of all events. The tree is that of RFC 6962 and its checkpoints are
// signed notes, so transparency-log witnesses can read them.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Kind is the event that an entry records.
type Kind string

// The kinds of entry.
const (
	Policy       Kind = "policy"       // a gateway started with a policy not seen before
	Grant        Kind = "grant"        // a mandate was granted
	Cut          Kind = "cut"          // a mandate was revoked, and its subtree with it
	Refusal      Kind = "refusal"      // a call was turned away
	Request      Kind = "request"      // an action was put to reviewers
	Approval     Kind = "approval"     // a reviewer approved it
	Rejection    Kind = "rejection"    // a reviewer rejected it
	Expiry       Kind = "expiry"       // its request ran out
	Cancellation Kind = "cancellation" // its request was withdrawn
	Intent       Kind = "intent"       // an attempt may be sent from here on
	Outcome      Kind = "outcome"      // how that attempt ended
	Resolution   Kind = "resolution"   // a person's statement on an uncertain outcome
)

// Entry is one event. It holds nothing that an agent or a server wrote, beyond
// a tool's name: that goes into payloads, which can be erased.
type Entry struct {
	Index    int64           `json:"index"`
	Time     time.Time       `json:"time"`
	Kind     Kind            `json:"kind"`
	Mandate  mandate.ID      `json:"mandate,omitzero"`
	Terms    *mandate.Terms  `json:"terms,omitzero"`
	Action   action.ID       `json:"action,omitzero"`
	Tool     tool.Name       `json:"tool,omitzero"`
	Verdict  *action.Verdict `json:"verdict,omitzero"`
	Category action.Category `json:"category,omitzero"`
	Rule     string          `json:"rule,omitzero"`
	Policy   string          `json:"policy,omitzero"`
	Code     action.Code     `json:"code,omitzero"`
	Outcome  action.Outcome  `json:"outcome,omitzero"`
	Expires  time.Time       `json:"expires,omitzero"`
	Process  string          `json:"process,omitzero"` // the gateway process that may send
	By       string          `json:"by,omitzero"`      // the operator who acted
	// Digests binds each payload, by its name.
	Digests map[PayloadName]string `json:"digests,omitempty"`
}

// Encode returns the bytes that the tree hashes. They are stored as they are
// and never made again from the fields, so Entry can gain fields freely.
func (e *Entry) Encode() ([]byte, error) { return json.Marshal(e, json.Deterministic(true)) }

// Decode reads an entry's bytes.
func Decode(data []byte) (Entry, error) {
	var e Entry
	err := json.Unmarshal(data, &e)
	return e, err
}

// PayloadName says what a payload holds.
type PayloadName string

// The payloads. Note and Source are text; the rest are JSON.
const (
	Args    PayloadName = "args"    // the arguments, byte for byte
	Grounds PayloadName = "grounds" // an [action.Grounds]
	Result  PayloadName = "result"  // the server's result
	Error   PayloadName = "error"   // the server's JSON-RPC error
	Note    PayloadName = "note"    // an operator's words, or what went wrong
	Source  PayloadName = "source"  // a policy file
)

// Payload is data that lies beside an entry.
type Payload struct {
	Name PayloadName
	// Salt is erased with the data. Without it, a short payload could be
	// guessed from its digest.
	Salt [16]byte
	Data []byte
}

// Digest returns SHA-256 of the salt followed by the data, in hexadecimal.
func (p Payload) Digest() string {
	h := sha256.New()
	h.Write(p.Salt[:])
	h.Write(p.Data)
	return hex.EncodeToString(h.Sum(nil))
}
