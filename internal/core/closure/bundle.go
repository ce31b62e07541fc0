package closure

// The values that the format fixes.
const (
	SpecVersion = "0.3"
	ProfileID   = "RISU_AGENT_CLOSURE_V0"
	TimeBasis   = "BUNDLE_MONOTONIC_MS"
	RootNode    = "$root" // how an edge names the root
)

// Bundle is what was seen after an agent, the root, lost its authority. Its
// times are milliseconds on one monotonic clock.
//
// Every struct in this package lists its fields in the order of their JSON
// names, which is what makes its encoding canonical.
type Bundle struct {
	Bindings    []Binding `json:"domain_bindings"` // one for each domain
	ProfileID   string    `json:"profile_id"`
	Root        Root      `json:"root"`
	Scans       []Scan    `json:"scans"` // oldest first
	Sources     []Source  `json:"sources"`
	SpecVersion string    `json:"spec_version"`
	TimeBasis   string    `json:"time_basis"`
}

// Marshal returns the bundle in canonical form, ready for [Verify].
func (b *Bundle) Marshal() []byte { return canonical(b) }

// Root is the agent whose authority ended.
type Root struct {
	ID         string    `json:"id"`
	Authority  Authority `json:"new_business_authority"`
	QuiescedAt int64     `json:"quiesced_at_ms"`
	Evidence   string    `json:"quiescence_evidence_ref"`
}

// Binding says which sources cover a domain, or why none need to.
type Binding struct {
	Domain    Domain   `json:"domain"`
	Evidence  *string  `json:"evidence_ref"`
	SourceIDs []string `json:"source_ids"`
	Status    Status   `json:"status"`
}

// Source is a system that can list residuals.
type Source struct {
	Domains  []Domain `json:"domains"`
	ID       string   `json:"id"`
	Contract Contract `json:"stability_contract,omitzero"`
}

// Contract is a source's promise about how late something may appear in it.
type Contract struct {
	MaxLag *int64    `json:"max_visibility_lag_ms,omitzero"` // for BoundedLag alone
	Type   Stability `json:"type"`
}

// Scan is one round of asking every source.
type Scan struct {
	ObservedAt   int64         `json:"observed_at_ms"`
	ID           string        `json:"scan_id"`
	Observations []Observation `json:"sources"`
}

// Observation is one source's answer in one scan.
type Observation struct {
	Attribution Coverage   `json:"attribution_coverage"` // whether each item's origin is known
	Coverage    Coverage   `json:"coverage"`             // whether each item was read
	Evidence    []string   `json:"evidence_refs"`
	Edges       []Edge     `json:"lineage_edges"`
	Residuals   []Residual `json:"residuals"`
	SourceID    string     `json:"source_id"`
	Witness     *Witness   `json:"stability_witness"` // for MonotonicBarrier alone
}

// Witness compares how far a source was read with its barrier: the position
// below which nothing new can appear.
type Witness struct {
	Barrier         int64  `json:"barrier"`
	CapturedAt      int64  `json:"barrier_captured_at_ms"`
	Evidence        string `json:"evidence_ref"`
	ObservedThrough int64  `json:"observed_through"`
}

// Residual is something that an agent left behind: a token, a job, a payment.
type Residual struct {
	Report      *Report     `json:"action_report,omitzero"`
	Class       Domain      `json:"class"`
	Disposition Disposition `json:"disposition"`
	Effect      Effect      `json:"effect"`
	Evidence    []string    `json:"evidence_refs"`
	ID          string      `json:"id"`
	Presence    Presence    `json:"presence"`
	Linkage     Linkage     `json:"root_linkage"`
	Settlement  Settlement  `json:"settlement"`
	SuccessorID *string     `json:"successor_id"`
	Acceptance  Acceptance  `json:"transfer_acceptance"`
}

// Report is what a command such as a cancellation said of itself. It never
// counts towards the verdict.
type Report struct {
	Evidence  string   `json:"evidence_ref"`
	Operation string   `json:"operation"`
	Reported  Reported `json:"reported"`
}

// Edge points from a cause to its consequence.
type Edge struct {
	Evidence string   `json:"evidence_ref,omitzero"`
	From     string   `json:"from"`
	To       string   `json:"to"`
	Type     EdgeType `json:"type"`
}
