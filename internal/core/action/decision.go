package action

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/fact"
)

// Verdict is a policy's answer. The zero value refuses.
type Verdict uint8

// The verdicts, worst first.
const (
	Deny Verdict = iota
	Review
	Allow
)

var verdicts = []string{Deny: "deny", Review: "review", Allow: "allow"}

func (v Verdict) String() string { return verdicts[v] }

// MarshalText returns the verdict's word.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's word.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdicts, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a verdict", text)
	}
	*v = Verdict(i)
	return nil
}

// Category says how the policy's answer behaves within the doubt.
type Category string

// The categories. The first that applies is the one reported.
const (
	Unsafe   Category = "unsafe"   // not allowed even as observed
	Fault    Category = "fault"    // a wrong label alone changes it
	Drift    Category = "drift"    // drift alone changes it
	Joint    Category = "joint"    // only both together change it
	Unproven Category = "unproven" // neither a proof nor a witness was found
	Robust   Category = "robust"   // nothing changes it
)

// Certified says what a certificate is about.
type Certified string

// What can be certified.
const (
	OfPolicy Certified = "policy" // the written rules
	OfModel  Certified = "model"  // a model's answer, which may not be the right one
	// OfSmoothed is the answer that a scorer gives to most of the noise about a
	// record. Such a certificate has a confidence.
	OfSmoothed Certified = "smoothed"
)

// Decision is a verdict with its reasons. Only Advice may reach the agent:
// the rest would let it search for the boundary.
type Decision struct {
	Verdict  Verdict  `json:"verdict"`
	Category Category `json:"category"`
	Rule     string   `json:"rule,omitzero"`
	// Reviewers is how many must approve a review, if more than one.
	Reviewers int `json:"reviewers,omitzero"`
	// Certified is set for an allow, and for a review whose category, radius and
	// witness are about a model.
	Certified Certified `json:"certified,omitzero"`
	// Confidence is that of a smoothed certificate, before its noise was drawn.
	Confidence float64 `json:"confidence,omitzero"`
	// Radius is the largest drift that would still be certified. It is nil
	// where no drift matters.
	Radius *float64 `json:"radius,omitzero"`
	// Witness is a record within the doubt that the policy would not allow:
	// an object of facts by name, each an object of fields.
	Witness jsontext.Value `json:"witness,omitzero"`
	Reason  string         `json:"reason"`
	// Advice is set for a deny that the agent can mend. It says which look-up to
	// make or which argument to correct, and holds no threshold and no value of a fact.
	Advice string `json:"advice,omitzero"`
	// Barred is set for a deny whose Rule is a deny rule that held. It is not recorded.
	Barred bool `json:"-"`
}

// Grounds are a decision and what it was made from. With the policy, the
// mandate and the arguments, they are enough to make it again.
type Grounds struct {
	Decision
	Facts []fact.Used `json:"facts,omitempty"`
	Polls []Poll      `json:"polls,omitempty"`
	Now   time.Time   `json:"now"`
	// Unjudged means that the gateway refused the call on its own account, and not by the rules.
	Unjudged bool `json:"unjudged,omitzero"`
}
