package closure

// Domain is a kind of residual.
type Domain string

// Authority says whether the root can still start anything.
type Authority string

// Status says whether a domain can hold residuals at all.
type Status string

// Stability is the type of a [Contract].
type Stability string

// Coverage says how much of a source an observation takes in.
type Coverage string

// Disposition is how a residual is meant to end.
type Disposition string

// Presence says whether a residual exists.
type Presence string

// Effect says whether a residual can still cause something.
type Effect string

// Linkage says whether a residual still rests on the root's authority.
type Linkage string

// Settlement says whether a commitment has reached its outcome.
type Settlement string

// Acceptance is a successor's answer to a transfer.
type Acceptance string

// Reported is the outcome in a [Report].
type Reported string

// EdgeType is the type of an [Edge].
type EdgeType string

// The words that a bundle may hold.
const (
	DomainAuthority        Domain = "AUTHORITY"
	DomainExecution        Domain = "EXECUTION"
	DomainCommitment       Domain = "COMMITMENT"
	DomainOperationalState Domain = "OPERATIONAL_STATE"

	AuthorityBlocked Authority = "BLOCKED"
	AuthorityActive  Authority = "ACTIVE"
	AuthorityUnknown Authority = "UNKNOWN"

	StatusCovered       Status = "COVERED"
	StatusNotApplicable Status = "NOT_APPLICABLE"

	MonotonicBarrier Stability = "MONOTONIC_BARRIER"
	BoundedLag       Stability = "BOUNDED_LAG"
	Unbounded        Stability = "UNBOUNDED"

	CoverageComplete    Coverage = "COMPLETE"
	CoveragePartial     Coverage = "PARTIAL"
	CoverageUnavailable Coverage = "UNAVAILABLE"

	DispositionNone       Disposition = "NONE"
	DispositionExtinguish Disposition = "EXTINGUISH"
	DispositionSettle     Disposition = "SETTLE"
	DispositionTransfer   Disposition = "TRANSFER"
	DispositionRetain     Disposition = "RETAIN"

	PresencePresent Presence = "PRESENT"
	PresenceAbsent  Presence = "ABSENT"
	PresenceUnknown Presence = "UNKNOWN"

	EffectActive  Effect = "ACTIVE"
	EffectInert   Effect = "INERT"
	EffectUnknown Effect = "UNKNOWN"

	LinkageLive    Linkage = "LIVE"
	LinkageEnded   Linkage = "ENDED"
	LinkageUnknown Linkage = "UNKNOWN"

	SettlementPending       Settlement = "PENDING"
	SettlementSettled       Settlement = "SETTLED"
	SettlementNotApplicable Settlement = "NOT_APPLICABLE"
	SettlementUnknown       Settlement = "UNKNOWN"

	AcceptanceAccepted      Acceptance = "ACCEPTED"
	AcceptanceRejected      Acceptance = "REJECTED"
	AcceptanceNotApplicable Acceptance = "NOT_APPLICABLE"
	AcceptanceUnknown       Acceptance = "UNKNOWN"

	ReportedSuccess Reported = "SUCCESS"
	ReportedFailure Reported = "FAILURE"
	ReportedUnknown Reported = "UNKNOWN"

	DerivedFrom EdgeType = "DERIVED_FROM"
)

var domains = []Domain{DomainAuthority, DomainExecution, DomainCommitment, DomainOperationalState}
