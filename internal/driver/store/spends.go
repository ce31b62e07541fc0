package store

import (
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
)

// A spend is open from its attempt's intent to its outcome, and only a look-up
// that begins after that counts. An uncertain attempt may take effect at any
// time, so its spend is doubted until the action's outcome is known. Otherwise an
// agent could cancel a payment, look up the old balance, and pay again.

func (t *tx) spend(r *row, subjects []fact.Subject) {
	for _, subject := range subjects {
		t.exec(`INSERT INTO spends (subject, intent, action) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			subjectID(subject), r.intent, string(r.id))
	}
	if r.is(outside) { // in doubt from the start, and no call is its retry
		t.exec(`UPDATE spends SET doubted = $2 WHERE action = $1`, string(r.id), []byte(r.id))
	}
}

// settleSpends ends the latest attempt's spending at the ledger's present size,
// or undoes it if the attempt was not sent.
func (t *tx) settleSpends(r *row, outcome action.Outcome) {
	switch {
	case !r.is(spending):
	case outcome == action.NotSent:
		t.exec(`DELETE FROM spends WHERE action = $1 AND outcome IS NULL`, string(r.id))
	case outcome == action.Uncertain:
		r.set(doubtedSpend, true)
		t.exec(`UPDATE spends SET outcome = $2, doubted = $3 WHERE action = $1 AND outcome IS NULL`, string(r.id), t.tree.Size(), r.call)
	default:
		// The spender that ended last covers all that ended before it.
		t.exec(`DELETE FROM spends WHERE subject IN (SELECT subject FROM spends WHERE action = $1 AND outcome IS NULL)
			AND outcome IS NOT NULL AND doubted IS NULL`, string(r.id))
		t.exec(`UPDATE spends SET outcome = $2 WHERE action = $1 AND outcome IS NULL`, string(r.id), t.tree.Size())
	}
}

// undoubtSpends ends an action's doubted spending, once nothing about it is in doubt.
func (t *tx) undoubtSpends(r *row) {
	if r.is(doubtedSpend) && (r.state == action.Done || r.doubts == 0 && !r.state.InDoubt()) {
		r.set(doubtedSpend, false)
		t.exec(`UPDATE spends SET outcome = $2, doubted = NULL WHERE action = $1 AND doubted IS NOT NULL`, string(r.id), t.tree.Size())
	}
}
