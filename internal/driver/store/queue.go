package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// MaxQueued is the most actions that one mandate tree has in the queue.
const MaxQueued = 100_000

// ErrKeyReused means that an idempotency key was first used for another call.
var ErrKeyReused = errors.New("that idempotency key was used for another call")

// Order is an action to be queued. Nothing about it is decided yet.
type Order struct {
	Action      action.ID
	Mandate     *mandate.Mandate
	Tool        tool.Name
	Args        jsontext.Value
	Fingerprint action.Fingerprint
	Key         string // the agent's idempotency key, if it gave one

	NotBefore, Deadline time.Time
	Tries               int
	Code                action.Code // if set, it is refused for this unless the mandate is barred
	Detail              string      // more about Code, which the agent may be told
}

// Enqueue makes an order durable. Repeated under the same key, it returns the
// first one's action. The ruling has either Wait or Code set.
func (s *Store) Enqueue(o Order) (ruling Ruling, err error) {
	arguments, key := seal(ledger.Args, o.Args), sha256.Sum256([]byte(o.Key))
	err = s.write(func(t *tx) error {
		var fingerprint []byte
		if o.Key != "" && t.row(`SELECT action, fingerprint FROM idempotency_keys WHERE mandate = $1 AND key = $2`,
			args{string(o.Mandate.ID), key[:]}, &ruling.Action, &fingerprint) {
			if ruling.Wait = true; !bytes.Equal(fingerprint, o.Fingerprint[:]) {
				return fmt.Errorf("%w, or for one since erased: see how %s ended, and use a new key only for a new call", ErrKeyReused, ruling.Action)
			}
			return nil
		}

		if err := t.mayGive(); err != nil { // the key may be among what was lost
			return err
		}
		ruling = t.order(o, arguments, 0)
		if ruling.Wait && o.Key != "" {
			t.exec(`INSERT INTO idempotency_keys (mandate, key, action, fingerprint) VALUES ($1, $2, $3, $4)`,
				string(o.Mandate.ID), key[:], string(o.Action), o.Fingerprint[:])
		}
		return nil
	})
	if err != nil {
		return Ruling{}, err
	}
	return ruling, nil
}

// order queues an action, or records its refusal.
func (t *tx) order(o Order, arguments payload, f flags) Ruling {
	code, detail := t.barred(t.chain(o.Mandate.ID), o.Tool), ""
	if code == "" || code == action.Frozen && f == directed { // a run waits for the thaw
		code, detail = o.Code, o.Detail
	}
	if code == "" && t.queued(o.Mandate) >= MaxQueued {
		code = action.QueueFull
	}
	if code != "" {
		e := ledger.Entry{Kind: ledger.Refusal, Mandate: o.Mandate.ID, Action: o.Action, Tool: o.Tool, Verdict: new(action.Deny), Code: code}
		t.append(e, refusedArgs(arguments), sealNote(detail))
		return Ruling{Action: o.Action, Code: code, Detail: detail}
	}
	t.enqueue(&row{
		id: o.Action, mandate: o.Mandate.ID, tool: o.Tool, call: callID(o.Mandate, o.Fingerprint),
		notBefore: at(o.NotBefore), deadline: at(o.Deadline), tries: o.Tries, flags: f,
	}, "", arguments)
	return Ruling{Action: o.Action, Wait: true}
}

func (t *tx) enqueue(r *row, takesOver action.ID, arguments payload) {
	r.state, r.proposal, r.expires, r.due = action.Queued, t.tree.Size(), r.deadline, max(r.notBefore, at(t.now))
	t.record(r, ledger.Entry{Kind: ledger.Proposal, Due: r.due.time(), Expires: r.deadline.time(), Related: takesOver}, arguments)
}

func (q *session) queued(m *mandate.Mandate) (n int) {
	q.row(`SELECT queued FROM mandates WHERE id = $1`, args{string(m.Root)}, &n)
	return n
}

// turnAway records the refusal of a queued action, which may get another try.
func (t *tx) turnAway(r *row, refusal ledger.Entry, payloads ...payload) {
	switch r.code = refusal.Code; {
	case r.code == action.Frozen: // costs no try, and waits for the thaw
		r.due = 0
		t.save(r)
		return
	case r.code == action.MandateRevoked:
		r.end(action.Cancelled, r.code, t.now)
	// An executor can act on these. And to wait out an identical call would be to repeat it unawares.
	case r.is(directed) && (r.code == action.FactMissing || r.code == action.BudgetExhausted || r.code == action.OutcomeUncertain),
		!r.code.Transient() || !r.retryLater(t.now):
		r.end(action.Refused, r.code, t.now)
	}
	t.record(r, refusal, payloads...)
}

// Share is the work that a process takes on. Each asks about outcomes. The zero
// share sends nothing else, which suits a process that may end at any moment.
type Share struct {
	All  bool       // every queued action and run
	Runs mandate.ID // else the runs in the tree with this root, and their directives
	Run  action.ID  // or one run, and what it waits for
}

const selectDue = `WITH RECURSIVE awaited (id) AS (
		SELECT id FROM actions WHERE id = $5
		UNION SELECT action FROM awaited JOIN runs USING (id) JOIN directives ON run = runs.id AND step = steps - 1 AND position = performed - 1) ` +
	selectRows + `WHERE due <> 0 AND due <= $1 AND state IN ('started', 'uncertain', 'accepted', 'queued', 'pending', 'approved')
	AND ($2 OR state IN ('started', 'uncertain', 'accepted') AND substr(tool, 1, 10) <> 'executors/'
		OR substr(call, 33) = $3 AND (substr(tool, 1, 10) = 'executors/' OR flags & $4 <> 0) OR id IN (SELECT id FROM awaited)) `

// Due returns up to limit actions of a share, those due longest first. If runs fill
// half of that, it adds up to limit other actions, which those must not hide.
func (s *Store) Due(ctx context.Context, share Share, limit int) (due []Action, err error) {
	params := args{int64(at(s.now())), share.All, []byte(share.Runs), int64(directed), string(share.Run), limit}
	err = s.read(ctx, func(q *session) error {
		rows := q.rows(selectDue+`ORDER BY due LIMIT $6`, params...)
		if runs := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !r.running() }); len(rows) == limit && len(runs) > limit/2 {
			rows = slices.Concat(runs, q.rows(selectDue+`AND (state <> 'accepted' OR substr(tool, 1, 10) <> 'executors/') ORDER BY due LIMIT $6`, params...))
		}
		// Else an old run, which is due again at once, would keep its worker from a newer one.
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.due, b.due) })
		for _, r := range rows {
			due = append(due, q.view(r))
		}
		return nil
	})
	return due, err
}

// Queued returns the mandate and the arguments of a queued action.
func (s *Store) Queued(ctx context.Context, id action.ID) (m *mandate.Mandate, arguments jsontext.Value, err error) {
	err = s.read(ctx, func(q *session) error {
		r, err := q.load(id)
		if err == nil {
			m = q.mandate(r.mandate)
			arguments, err = q.arguments(r)
		}
		return err
	})
	return m, arguments, err
}

// Cancel withdraws an action that is not being sent.
func (s *Store) Cancel(id action.ID, by string) error {
	return s.write(func(t *tx) error {
		r, err := t.load(id)
		if err = cmp.Or(err, t.mayAnswer()); err != nil {
			return err
		}
		if !r.state.Waiting() {
			return fmt.Errorf("%s is %s: only an action that waits can be cancelled", id, r.state)
		}
		r.end(action.Cancelled, action.Withdrawn, t.now)
		t.record(r, ledger.Entry{Kind: ledger.Cancellation, Code: action.Withdrawn, By: by})
		return nil
	})
}
