package closure

// state is how a residual stands. It is named by the code that reports it.
type state string

const (
	finished     state = ""
	undetermined state = "RESIDUAL_TERMINALITY_UNKNOWN"

	// The ways of being open.
	unplanned   state = "RESIDUAL_DISPOSITION_NONE"
	handedBack  state = "TRANSFER_TO_RETIRING_ROOT"
	nonterminal state = "RESIDUAL_NONTERMINAL"
)

func (r *Residual) state(rootID string) state {
	active, inert := r.Effect == EffectActive, r.Effect == EffectInert
	present, absent := r.Presence == PresencePresent, r.Presence == PresenceAbsent

	var open, over bool
	switch r.Disposition {
	case DispositionNone:
		return unplanned
	case DispositionExtinguish:
		open = active
		over = absent || present && inert
	case DispositionSettle:
		open = active || r.Settlement == SettlementPending || r.Settlement == SettlementNotApplicable
		over = inert && r.Settlement == SettlementSettled
	case DispositionTransfer:
		if r.SuccessorID != nil && (*r.SuccessorID == RootNode || *r.SuccessorID == rootID) {
			return handedBack
		}
		open = r.SuccessorID == nil || r.Acceptance == AcceptanceRejected || r.Acceptance == AcceptanceNotApplicable
		over = r.Acceptance == AcceptanceAccepted
	case DispositionRetain:
		open = active || absent
		over = present && inert
	}
	switch {
	case open || r.Linkage == LinkageLive:
		return nonterminal
	case over && r.Linkage == LinkageEnded:
		return finished
	default:
		return undetermined
	}
}
