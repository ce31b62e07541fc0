package store

import (
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/action"
)

const selectIdentical = selectRows + `WHERE call = $1 AND` + isOpen +
	`AND (proposal = 0 OR doubts > 0 OR state NOT IN ('queued', 'pending', 'approved')) `

// identical looks at the other actions for the same call, one of which may
// settle the matter.
func (c *commit) identical() (ruling Ruling, settled bool) {
	// This process's own attempts bear on nothing unless they were reviewed, and may be many.
	const query = selectIdentical + `AND (process <> $2 OR request <> 0 OR doubts > 0 OR state <> 'started')`
	for _, r := range c.tx.rows(query, callID(c.Mandate, c.Fingerprint), c.tx.process) {
		if r.id == c.Action {
			continue
		}
		if c.tx.refresh(r); r.call == nil {
			continue
		}
		if c.tooSoon = c.mayRetryLost(r); c.tooSoon {
			return Ruling{}, true
		}
		switch unheard := r.unheard(); {
		case r.isRun() && r.proposal == 0 && !c.Queued && r.mandate == c.Mandate.ID:
			return Ruling{Action: r.id, Wait: true}, true
		case r.running():
			return c.refuse(r.id, action.OutcomeUncertain, fmt.Sprintf("The identical call is still running, as %s.", r.id)), true
		case unheard && !c.Idempotent && r.state == action.Done:
			return c.refuse(r.id, action.OutcomeUncertain, "It has since been learnt that the first call did take effect."), true
		case unheard && !c.Idempotent:
			return c.refuse(r.id, action.OutcomeUncertain, ""), true
		case unheard && !c.Queued: // a proposal is told from a retry by its agent's own key
			c.key = r.key
		case r.state == action.Declined:
			return c.refuse(r.id, action.ReviewRejected, ""), true
		case c.Queued || r.proposal != 0 || r.mandate != c.Mandate.ID:
		case r.state == action.Started && r.request != 0:
			return Ruling{Action: r.id, Wait: true}, true
		case r.state.UnderReview():
			c.own = r
		}
	}
	return Ruling{}, false
}

// mayRetryLost reports whether the call could be the retry of one whose node has just
// died, unnoticed so far. That is clear once the node is heard again, or is silent.
func (c *commit) mayRetryLost(r *row) bool {
	direct := !c.Queued && r.proposal == 0 && r.request == 0
	return direct && !c.Idempotent && r.state == action.Started && !c.tx.heardSince(r.process, c.arrived)
}
