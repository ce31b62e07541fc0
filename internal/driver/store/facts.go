package store

import (
	"context"
	"crypto/sha256"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Observations returns each tool's newest answer about each subject within a
// mandate's tree, and those about the same facts whose key is unknown, as they
// stand for one call.
func (s *Store) Observations(ctx context.Context, m *mandate.Mandate, call action.Fingerprint, subjects []fact.Subject) (found []fact.Observation, err error) {
	err = s.read(ctx, func(q *session) error {
		found = q.observations(m, call, subjects)
		return nil
	})
	return found, err
}

func (q *session) observations(m *mandate.Mandate, call action.Fingerprint, subjects []fact.Subject) (found []fact.Observation) {
	// Spends are not by tree: a payment changes the world for everyone. One that is
	// in doubt does not stand in the way of its own retry.
	const about = `SELECT subject = $1, tool, shape, fields, problem, failed, intent, intent_at,
			EXISTS (SELECT 1 FROM spends WHERE spends.subject = o.subject AND (outcome IS NULL OR outcome > o.intent)),
			EXISTS (SELECT 1 FROM spends WHERE spends.subject = o.subject AND doubted <> $4)
		FROM observations o WHERE root = $3 AND subject = `
	const query = about + `$1 UNION ALL ` + about + `$2 AND $1 <> $2` // for IN, SQLite would build a table each time
	for _, subject := range subjects {
		unknown := fact.Subject{Fact: subject.Fact, Key: fact.UnknownKey}
		var o fact.Observation
		var known bool
		var values []byte
		var committed instant
		q.each(query, args{subjectID(subject), subjectID(unknown), string(m.Root), callID(m, call)},
			[]any{&known, &o.Tool, &o.Shape, &values, &o.Problem, &o.Failed, &o.Index, &committed, &o.Spent, &o.InDoubt}, func() {
				o.Spent = o.Spent || o.InDoubt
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
		t.exec(`INSERT INTO observations (subject, root, tool, shape, fields, problem, failed, intent, intent_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (subject, root, tool) DO UPDATE SET shape = excluded.shape, fields = excluded.fields,
				problem = excluded.problem, failed = excluded.failed, intent = excluded.intent, intent_at = excluded.intent_at
			WHERE excluded.intent >= observations.intent`,
			subjectID(o.Subject), string(t.mandate(lookup.mandate).Root), string(lookup.tool),
			o.Shape, values, o.Problem, o.Failed, lookup.intent, int64(lookup.intentAt))
	}
}
