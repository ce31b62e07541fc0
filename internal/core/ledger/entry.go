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
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Kind is the event that an entry records.
type Kind string

// The entries about authority.
const (
	Policy     Kind = "policy"     // a gateway put another policy in force, or changed whether it only Observes
	Grant      Kind = "grant"      // Mandate was granted, on Terms
	Cut        Kind = "cut"        // Mandate was revoked, and its subtree with it
	Freeze     Kind = "freeze"     // Mandate's subtree was paused, or Server, or with neither, everything
	Thaw       Kind = "thaw"       // that pause ended
	Offer      Kind = "offer"      // the open work under Mandate was offered to Successor, as ID
	Acceptance Kind = "acceptance" // Mandate's holder accepted the offer ID
	Incident   Kind = "incident"   // a stop of Mandate was asked for, as ID, with Owner and a next review Due
	Report     Kind = "report"     // that stop made its scans; its report is a function of the ledger up to here
)

// The entries about an action. For a fetch, Related in a refusal, request or
// intent is the action that needed the fact.
const (
	Proposal     Kind = "proposal"     // it was queued to run when Due; Related is the action that it takes over
	Refusal      Kind = "refusal"      // a call was turned away
	DryRun       Kind = "dry_run"      // a call was judged, and nothing else; Code is why it would not pass
	Request      Kind = "request"      // it was put to reviewers
	Approval     Kind = "approval"     // a reviewer approved it; State says whether that was enough
	Rejection    Kind = "rejection"    // a reviewer rejected it
	Expiry       Kind = "expiry"       // its time ran out
	Cancellation Kind = "cancellation" // it was withdrawn
	Transfer     Kind = "transfer"     // Successor took it over, as the action Related
	Intent       Kind = "intent"       // an attempt may be sent from here on, or a further round of the attempt Intent
	Outcome      Kind = "outcome"      // how that attempt ended
	Late         Kind = "late"         // the answer to the attempt Intent came after it was given up
	Lookup       Kind = "lookup"       // the gateway may send the read-only Tool to learn its outcome
	// Resolution is an outcome learnt otherwise than from the attempt's answer:
	// By a person's statement, from the retry Related, or from the look-up Intent.
	Resolution Kind = "resolution"
	FollowUp   Kind = "follow_up" // Owner answers for its effect, which the action Related may have reversed
)

// The entries about an outside enforcer of Mandate.
const (
	Lease   Kind = "lease"   // By was first told that it is active; renewals make no entry
	Lapse   Kind = "lapse"   // after the cut, the lease of ID ran out, having been renewed until Expires
	Release Kind = "release" // after the cut, By confirmed that it refuses the subtree and has no call in flight
)

// The entries about ID, a receiver of signals.
const (
	Signal          Kind = "signal"          // the cut of Mandate was queued for it; Owner is its enforcer
	Acknowledgement Kind = "acknowledgement" // it has taken all of that cut's signals
)

// The entries about a run, whose action is Action and whose own mandate is Mandate.
const (
	Run  Kind = "run"  // it began, with Executor
	Step Kind = "step" // Executor planned its Step, on Fuel
)

// The entries about a learned Rule.
const (
	Truth      Kind = "truth"      // its allow of the action Related proved to be "good" or "bad", which is ID
	Trip       Kind = "trip"       // its monitor tripped
	Reset      Kind = "reset"      // its monitor was started afresh
	Exhaustion Kind = "exhaustion" // its error budget ran out
	Renewal    Kind = "renewal"    // that budget was started afresh
)

// The entries about a session, which is ID.
const (
	SignIn  Kind = "sign_in"  // it began, with Role, until it Expires; without a Subject, by a link
	SignOut Kind = "sign_out" // it was ended; it was Owner's
)

// The entries about the gateway itself.
const (
	Credential Kind = "credential"  // the operator ID was given Role, or without one, removed
	Change     Kind = "change"      // Tool's definition became ID, which is not its pin; without an ID, it changed back
	Pin        Kind = "pin"         // the change ID of Tool was accepted
	Rotation   Kind = "rotation"    // Key signs from here on, in place of the key ID
	SigningKey Kind = "signing_key" // Key signs for the purpose ID from here on
	Erasure    Kind = "erasure"     // the payloads of Action, or of all that ended before Due, were erased
)

// The entries about a database that was restored or rolled back.
const (
	Rollback Kind = "rollback" // no recovery has been made by the report that follows
	Lost     Kind = "lost"     // what became of Action may be among what was lost
	Recovery Kind = "recovery" // the kept withdrawals are in force again; Loss is what is known of the rest
)

// Loss is how far a ledger went back.
type Loss struct {
	Found   int64 `json:"found"`            // its size when that was noticed
	Reached int64 `json:"reached,omitzero"` // the largest size that it is known to have had, if any is
}

// Entry is one event. It holds nothing that a server wrote, and of an agent's
// words only a tool's name and the terms of a delegation. The rest goes into
// payloads, which can be erased.
type Entry struct {
	Index   int64          `json:"index"`
	Time    time.Time      `json:"time"`
	Kind    Kind           `json:"kind"`
	Mandate mandate.ID     `json:"mandate,omitzero"`
	Terms   *mandate.Terms `json:"terms,omitzero"`
	Action  action.ID      `json:"action,omitzero"`
	Tool    tool.Name      `json:"tool,omitzero"`
	// State is where Action stands after this entry. An entry without one, such
	// as the refusal of a direct call, moves no action.
	State action.State `json:"state,omitzero"`

	Verdict  *action.Verdict `json:"verdict,omitzero"`
	Category action.Category `json:"category,omitzero"`
	Rule     string          `json:"rule,omitzero"`
	Policy   string          `json:"policy,omitzero"`
	Observe  bool            `json:"observe,omitzero"` // the verdict was only recorded, and held nothing back
	Code     action.Code     `json:"code,omitzero"`
	Outcome  action.Outcome  `json:"outcome,omitzero"`
	Conflict bool            `json:"conflict,omitzero"` // Outcome contradicts one recorded earlier
	Intent   int64           `json:"intent,omitzero"`
	Due      time.Time       `json:"due,omitzero"`
	Expires  time.Time       `json:"expires,omitzero"`
	SendBy   time.Time       `json:"send_by,omitzero"` // from then on, a fenced server refuses the attempt
	Process  string          `json:"process,omitzero"` // the gateway process that may send

	Reviewers int `json:"reviewers,omitzero"` // how many must approve a request, if more than one

	// Door is set if someone else performs the action. By is then who asked or
	// reported, and Supplied names the facts that it stated.
	Door     action.Door `json:"door,omitzero"`
	Supplied []string    `json:"supplied,omitempty"`

	Executor *plan.Code `json:"executor,omitzero"`
	Step     *int       `json:"step,omitzero"`
	Fuel     int64      `json:"fuel,omitzero"`

	ID        string       `json:"id,omitzero"`
	Server    string       `json:"server,omitzero"`
	Successor mandate.ID   `json:"successor,omitzero"`
	Related   action.ID    `json:"related,omitzero"`
	Role      mandate.Role `json:"role,omitzero"`
	Key       string       `json:"key,omitzero"`
	Owner     string       `json:"owner,omitzero"`
	By        string       `json:"by,omitzero"` // the operator who acted, or the mandate whose holder did

	Subject mandate.Subject `json:"subject,omitzero"`
	Loss    *Loss           `json:"loss,omitzero"`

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
	Meta    PayloadName = "meta"    // the _meta that was sent with them
	Input   PayloadName = "input"   // what a further round gives the server, or a step its executor
	Grounds PayloadName = "grounds" // an [action.Grounds]
	Result  PayloadName = "result"  // the server's result
	Error   PayloadName = "error"   // the server's JSON-RPC error
	Note    PayloadName = "note"    // an operator's words, or what went wrong
	Source  PayloadName = "source"  // a policy file, a tool's definition, or an executor's certificate
	Files   PayloadName = "files"   // the text of each file that a policy names, by its path
	Scans   PayloadName = "scans"   // what a stop saw outside the ledger; each source's answer is a payload too
	Kept    PayloadName = "kept"    // what a recovery had of the ledger that was lost
)

// The payloads of a step, besides its Input. One that failed has a Note in their place.
const (
	Output     PayloadName = "output"
	Directives PayloadName = "directives"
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
