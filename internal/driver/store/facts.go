package store

import (
	"context"
	"crypto/sha256"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Observations returns each tool's newest answer about each subject within a
// mandate tree, and those about the same facts whose key is unknown.
func (s *Store) Observations(ctx context.Context, root mandate.ID, subjects []fact.Subject) (found []fact.Observation, err error) {
	err = s.read(ctx, func(q *session) error {
		found = q.observations(root, subjects)
		return nil
	})
	return found, err
}

func (q *session) observations(root mandate.ID, subjects []fact.Subject) (found []fact.Observation) {
	// Spends are not by tree: a payment changes the world for everyone.
	const query = `SELECT subject = $1, tool, shape, fields, problem, intent, intent_at,
			EXISTS (SELECT 1 FROM spends WHERE spends.subject = o.subject AND (outcome IS NULL OR outcome > o.intent))
		FROM observations o WHERE subject IN ($1, $2) AND root = $3`
	for _, subject := range subjects {
		unknown := fact.Subject{Fact: subject.Fact, Key: fact.UnknownKey}
		var o fact.Observation
		var known bool
		var values []byte
		var committed instant
		q.each(query, args{subjectID(subject), subjectID(unknown), string(root)},
			[]any{&known, &o.Tool, &o.Shape, &values, &o.Problem, &o.Index, &committed, &o.Spent}, func() {
				o.Subject, o.Values, o.At = subject, values, committed.time()
				if !known {
					o.Subject = unknown
				}
				found = append(found, o)
			})
	}
	return found
}

// subjectID has a fixed size, however long a key an agent asks about.
func subjectID(s fact.Subject) []byte {
	id := sha256.Sum256([]byte(s.Fact + "\x00" + s.Key))
	return id[:]
}

// observe keeps what a look-up found, unless one that was committed later has
// answered already. A slow old answer must not replace a quick new one.
func (t *tx) observe(lookup *row, observed []fact.Observation) {
	for _, o := range observed {
		var values any
		if o.Values != nil {
			values = []byte(o.Values)
		}
		t.exec(`INSERT INTO observations (subject, root, tool, shape, fields, problem, intent, intent_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (subject, root, tool) DO UPDATE SET shape = excluded.shape, fields = excluded.fields,
				problem = excluded.problem, intent = excluded.intent, intent_at = excluded.intent_at
			WHERE excluded.intent >= observations.intent`,
			subjectID(o.Subject), string(t.mandate(lookup.mandate).Root), string(lookup.tool),
			o.Shape, values, o.Problem, lookup.intent, int64(lookup.intentAt))
	}
}

func (t *tx) spend(intent int64, subjects []fact.Subject) {
	for _, subject := range subjects {
		t.exec(`INSERT INTO spends (subject, intent) VALUES ($1, $2) ON CONFLICT DO NOTHING`, subjectID(subject), intent)
	}
}

// settleSpends ends an attempt's spending at the ledger's present size, or
// undoes it if the attempt was not sent.
func (t *tx) settleSpends(intent int64, outcome action.Outcome) {
	var subjects [][]byte
	var subject []byte
	t.each(`SELECT subject FROM spends WHERE intent = $1 AND outcome IS NULL`, args{intent}, []any{&subject},
		func() { subjects = append(subjects, subject) })
	for _, subject := range subjects {
		if outcome == action.NotSent {
			t.exec(`DELETE FROM spends WHERE subject = $1 AND intent = $2`, subject, intent)
			continue
		}
		// The spender that ended last covers all that ended before it.
		t.exec(`DELETE FROM spends WHERE subject = $1 AND outcome IS NOT NULL`, subject)
		t.exec(`UPDATE spends SET outcome = $3 WHERE subject = $1 AND intent = $2`, subject, intent, t.tree.Size())
	}
}
