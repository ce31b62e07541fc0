// Package closure verifies a bundle of evidence that what an agent left behind
// has ended.
//
// The format is version 0.3 of Bounded Agent Closure, by Moon Lee of the RISU
// Institute. Results are a function of the bundle's bytes alone, and agree with
// other verifiers of that format down to the digests.
package closure

import (
	"errors"
	"fmt"
)

// The format has no limits; these are ours.
const (
	MaxSize     = 256 << 20 // bytes in a bundle, and in the problems of its result
	MaxScans    = 10_000
	MaxProblems = 1_000_000
	MaxDepth    = 10_000 // of the JSON, as jsontext has it; lineage may be of any depth
)

// ErrMalformed is the error for input that is not one JSON value.
var ErrMalformed = errors.New("the bundle is not valid JSON")

// Verify checks a bundle's structure, then its consistency, and then evaluates
// it. An error is either [ErrMalformed] or a [RejectedError].
func Verify(data []byte) (*Result, error) {
	if len(data) > MaxSize {
		return nil, pastLimit("the bundle is larger than %d MiB; report on fewer residuals or scans at once", MaxSize>>20)
	}
	if err := checkSyntax(data); err != nil {
		return nil, err
	}
	var faults problems
	bundle := readBundle(value{raw: skipSpace(data), faults: &faults})
	if err := faults.rejection(); err != nil {
		return nil, err
	}
	if len(bundle.Scans) > MaxScans {
		return nil, pastLimit("the bundle has more than %d scans; begin a new bundle", MaxScans)
	}
	checkConsistency(bundle, &faults)
	if err := faults.rejection(); err != nil {
		return nil, err
	}
	return evaluate(bundle)
}

// Verdict is what the evidence shows.
type Verdict string

// The verdicts.
const (
	Closed     Verdict = "CLOSED"     // two scans agree that nothing reported is open
	Incomplete Verdict = "INCOMPLETE" // something is known to be open
	Unknown    Verdict = "UNKNOWN"    // the evidence is too weak to say
)

// Result is the verdict on a bundle, with its reasons.
type Result struct {
	Blockers     []Problem    `json:"blockers"`
	Certificate  *Certificate `json:"certificate"` // nil unless Closed
	LatestScanID string       `json:"latest_scan_id"`
	Passes       []Pass       `json:"passes"`
	Unknowns     []Problem    `json:"unknowns"`
	Verdict      Verdict      `json:"verdict"`

	// Bundle is what was judged. Another JSON parser might read the same bytes
	// differently.
	Bundle *Bundle `json:"-"`
}

// Marshal returns the result in canonical form.
func (r *Result) Marshal() []byte { return canonical(r) }

// Pass sums up one scan. The cone is all that descends from the root.
type Pass struct {
	ConeNodes int     `json:"closure_cone_nodes"`
	ScanID    string  `json:"scan_id"`
	Signature *string `json:"semantic_signature"` // nil unless Qualified
	Qualified bool    `json:"terminal_qualified"` // it has no blockers and no unknowns
}

// Certificate binds a Closed verdict to its evidence by digests. It is not signed.
type Certificate struct {
	Claim           string            `json:"claim"`
	ConeDigest      string            `json:"closure_cone_digest"`
	ConeNodes       int               `json:"closure_cone_nodes"`
	DomainStatus    map[Domain]Status `json:"domain_status"`
	BundleDigest    string            `json:"evidence_bundle_digest"`
	ProfileID       string            `json:"profile_id"`
	RootID          string            `json:"root_id"`
	ScopeDigest     string            `json:"scope_digest"`
	TerminalScanIDs [2]string         `json:"terminal_scan_ids"`
	UnknownCount    int               `json:"unknown_count"`
}

// RejectedError lists why a bundle gets no verdict.
type RejectedError []Problem

func (e RejectedError) Error() string {
	return fmt.Sprintf("the bundle is rejected: %.500s", canonical(e[:min(len(e), 3)]))
}

// Marshal returns the rejection in canonical form.
func (e RejectedError) Marshal() []byte {
	return canonical(map[string]any{"errors": e, "runner_state": "VALIDATION_ERROR"})
}

func pastLimit(format string, args ...any) error {
	return RejectedError{{"code": "LIMIT_EXCEEDED", "message": fmt.Sprintf(format, args...)}}
}
