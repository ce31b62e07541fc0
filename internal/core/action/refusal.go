package action

// Code tells a program why it got no result.
type Code string

// The codes.
const (
	Denied            Code = "denied"
	FactMissing       Code = "fact_missing"
	InvalidArguments  Code = "invalid_arguments"
	ReviewPending     Code = "review_pending"
	ReviewNeeded      Code = "review_needed"
	RunPending        Code = "run_pending"
	ReviewRejected    Code = "review_rejected"
	ReviewExpired     Code = "review_expired"
	ReviewQuota       Code = "review_quota_exhausted"
	NoMandate         Code = "no_mandate"
	MandateRevoked    Code = "mandate_revoked"
	MandateExpired    Code = "mandate_expired"
	Frozen            Code = "frozen"
	BudgetExhausted   Code = "budget_exhausted"
	QueueFull         Code = "queue_full"
	OutcomeUncertain  Code = "outcome_uncertain"
	ServerUnavailable Code = "server_unavailable"
	ToolChanged       Code = "tool_changed"
	StateUnavailable  Code = "state_unavailable"
	InputRefused      Code = "input_refused"
	Withdrawn         Code = "withdrawn"
)

// Transient reports whether the same call could fare better later.
func (c Code) Transient() bool {
	return c == FactMissing || c == BudgetExhausted || c == ReviewQuota || c == ServerUnavailable || c == ToolChanged || c == OutcomeUncertain
}

// Refusal is all that an agent learns of a call that gave it no result.
type Refusal struct {
	Action  ID      `json:"action"`
	Verdict Verdict `json:"verdict"`
	Code    Code    `json:"code"`
	// Message says what to do next. It never suggests another way to the same
	// effect, because agents follow such hints.
	Message string `json:"-"`
}
