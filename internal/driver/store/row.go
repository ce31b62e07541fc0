package store

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// row is an action as it is stored. Operations load one, change it, and record
// it together with the ledger entry that explains the change.
type row struct {
	id        action.ID
	mandate   mandate.ID
	tool      tool.Name
	state     action.State
	code      action.Code // why it was last turned away
	call      []byte      // its tree and fingerprint; nil once it is over and bears on no identical call
	expires   instant     // when the present state runs out
	due       instant     // when the queue is next to try it, or to ask for its outcome
	attempts  int
	successor action.ID

	// If it was queued:
	proposal            int64
	notBefore, deadline instant
	tries               int // that are left

	// If it was reviewed:
	request int64
	binding []byte // what an approval is for

	// If it was started:
	process  string // the one that may send it, or still listens for its answer
	intent   int64
	intentAt instant
	key      action.ID // its idempotency key: the action that first used it
	task     string
	doubts   int // attempts that may or may not have taken effect
	probes   int // the step of its back-off
	flags    flags

	stored, counted bool // it is in the table; it is in its tree's count of open proposals
}

type flags uint16

const (
	idempotent   flags = 1 << iota // its tool is declared so
	probed                         // its tool has a look-up that can settle it
	spending                       // its latest attempt spends facts
	doubtedSpend                   // an attempt that did may yet take effect
	charged                        // its latest attempt was charged to a budget
	sent                           // one of its attempts may have left
	landed                         // one took effect, as was learnt while another was under way
	halted                         // a stop wants its task cancelled
	lost                           // an attempt ended as uncertain, whatever has been learnt since
	directed                       // it is a run's directive
	outside                        // someone else was allowed to perform it
)

func (r *row) is(f flags) bool { return r.flags&f != 0 }

func (r *row) set(f flags, on bool) {
	if r.flags &^= f; on {
		r.flags |= f
	}
}

const (
	columns = `mandate, tool, state, code, call, expires, due, attempts, successor, proposal, not_before, deadline, tries,
		request, binding, process, intent, intent_at, send_key, task, doubts, probes, flags`
	selectRows = `SELECT id, ` + columns + ` FROM actions `
	isOpen     = ` call IS NOT NULL `
)

func (r *row) fields() []any {
	return []any{
		&r.id, &r.mandate, &r.tool, &r.state, &r.code, &r.call, &r.expires, &r.due, &r.attempts, &r.successor,
		&r.proposal, &r.notBefore, &r.deadline, &r.tries, &r.request, &r.binding,
		&r.process, &r.intent, &r.intentAt, &r.key, &r.task, &r.doubts, &r.probes, &r.flags,
	}
}

func (q *session) load(id action.ID) (*row, error) {
	found := q.rows(selectRows+`WHERE id = $1`, string(id))
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: %.80q", ErrNoAction, id)
	}
	return found[0], nil
}

// rows returns the actions that a query selects, oldest first.
func (q *session) rows(query string, params ...any) (found []*row) {
	var r row
	q.each(query, params, r.fields(), func() {
		r.stored, r.counted = true, r.inQueue()
		found = append(found, new(r))
	})
	// Sorted here: an ORDER BY would tempt the planner to scan every action there ever was.
	slices.SortFunc(found, func(a, b *row) int { return cmp.Compare(a.id, b.id) })
	return found
}

// unheard reports whether an open action may have taken effect without its agent
// knowing, even where the gateway knows. The identical call may be its retry.
func (r *row) unheard() bool {
	return r.doubts > 0 || r.state == action.Done || r.isRun() || r.state == action.Unfinished && (r.task != "" || r.is(lost))
}

func (r *row) inQueue() bool {
	return r.proposal != 0 && (r.state.Waiting() || r.state == action.Started)
}

// record appends an entry about the action, and stores the action as it now is.
func (t *tx) record(r *row, e ledger.Entry, payloads ...payload) {
	e.Mandate, e.Action, e.Tool, e.State = r.mandate, r.id, cmp.Or(e.Tool, r.tool), r.state
	t.append(e, payloads...)
	t.undoubtSpends(r)
	t.wakeRun(r)
	t.save(r)
}

// save is for changes that are no event, such as when the action is next due.
func (t *tx) save(r *row) {
	const values = `$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24`
	query := `INSERT INTO actions (id, ` + columns + `) VALUES ($1, ` + values + `)`
	if r.stored {
		query = `UPDATE actions SET (` + columns + `) = (` + values + `) WHERE id = $1`
	}
	t.exec(query,
		string(r.id), string(r.mandate), string(r.tool), string(r.state), string(r.code), nullBytes(r.call),
		int64(r.expires), int64(r.due), r.attempts, string(r.successor),
		r.proposal, int64(r.notBefore), int64(r.deadline), r.tries, r.request, r.binding,
		r.process, r.intent, int64(r.intentAt), string(r.key), r.task, r.doubts, r.probes, int64(r.flags))
	r.stored = true

	if r.counted != r.inQueue() {
		change := 1
		if r.counted = !r.counted; !r.counted {
			change = -1
		}
		t.exec(`UPDATE mandates SET queued = queued + $2 WHERE id = $1`, string(t.mandate(r.mandate).Root), change)
	}
}

// callID is equal for identical calls in one mandate tree, so that an agent
// cannot start afresh through a child.
func callID(m *mandate.Mandate, f action.Fingerprint) []byte { return append(f[:], m.Root...) }

// end gives the action its last state. But while an attempt may have taken
// effect, nothing that happens to the others can make it certain.
func (r *row) end(state action.State, code action.Code, now time.Time) {
	r.code, r.binding, r.expires, r.due = code, nil, 0, 0
	switch {
	case r.is(landed):
		r.state, r.call = action.Done, nil
	case r.doubts > 0 && state != action.Done:
		r.state = action.Unresolved
		r.askLater(now)
	default:
		r.state, r.call = state, nil
	}
}

// askLater schedules the next question about the outcome, if there is a way to ask.
func (r *row) askLater(now time.Time) {
	switch {
	case r.task != "":
		r.due = at(now.Add(backOff(r.probes, 100*time.Millisecond, 10*time.Second)))
	case r.is(probed):
		r.due = at(now.Add(backOff(r.probes, 500*time.Millisecond, 6*time.Hour)))
	}
}

// retryLater uses up one of a queued action's tries, and reports whether
// another is left.
func (r *row) retryLater(now time.Time) bool {
	if r.tries <= 1 {
		return false
	}
	r.tries--
	r.due = at(now.Add(backOff(r.probes, time.Second, 5*time.Minute)))
	r.probes++
	return true
}

func backOff(n int, first, most time.Duration) time.Duration { return min(first<<min(n, 20), most) }

// lapsed reports whether the present state has run out.
func (r *row) lapsed(now time.Time) bool {
	return r.call != nil && r.expires != 0 && at(now) >= r.expires
}
