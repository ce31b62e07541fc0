package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// ErrNotStarted means that the permit's attempt is not under way.
var ErrNotStarted = errors.New("the action is not under way")

// ErrTakenOver means that another process had found this one silent, and made its
// attempt uncertain. The answer has been recorded as a late one.
var ErrTakenOver = errors.New("the attempt was taken over while this process was silent")

// heldFor is how long the identical call is held back once an attempt is known
// to have taken effect, if its agent was told that the outcome was uncertain.
const heldFor = 24 * time.Hour

func sealAnswer(answer action.Answer) []payload {
	return []payload{seal(ledger.Result, answer.Result), seal(ledger.Error, answer.Error), sealNote(answer.Problem)}
}

// Settle records how an attempt ended, with the facts read from its result.
func (s *Store) Settle(permit *Permit, answer action.Answer, observed []fact.Observation) error {
	return s.settler(permit, answer, observed)()
}

// SettleFirmly is [Store.Settle] for an attempt whose agent waits. It outwaits a short
// loss of the database. An agent that was told "uncertain" meanwhile could retry at
// another node, which knows of no such doubt: there the attempt is under way as any
// other, or over, if only the commit's answer was lost.
func (s *Store) SettleFirmly(ctx context.Context, permit *Permit, answer action.Answer, observed []fact.Observation) error {
	settle := s.settler(permit, answer, observed)
	patience := time.Now().Add(4 * s.db.Timeout()) // less than MCP clients wait
	for tries := 0; ; tries++ {
		err := settle()
		if !errors.Is(err, ErrUnavailable) || errors.Is(err, errClosed) || ctx.Err() != nil || !time.Now().Before(patience) {
			return err
		}
		time.Sleep(backOff(tries, 20*time.Millisecond, 250*time.Millisecond))
	}
}

// settler returns a write that may be repeated after it has failed.
func (s *Store) settler(permit *Permit, answer action.Answer, observed []fact.Observation) func() error {
	payloads := sealAnswer(answer)
	var written, late bool // by the last try that got so far
	return func() error {
		err := s.write(func(t *tx) error {
			switch r, err := t.load(permit.Action); {
			case err != nil:
				return ErrNotStarted
			case r.state == action.Started && r.intent == permit.Intent && r.process == s.process:
				t.settle(r, answer, payloads...)
				t.observe(r, observed)
				written, late = true, false
			case t.strayed(permit):
				if written, late = true, true; !answer.Listening {
					t.late(r, permit, answer, payloads)
				}
			case answer.Outcome == action.Uncertain && t.answered(permit, action.Applied, action.Accepted):
				t.holdBack(r, permit)
			case !written: // else that try was committed after all
				return ErrNotStarted
			}
			return nil
		})
		if late && err == nil {
			return ErrTakenOver
		}
		return err
	}
}

// answered reports whether one of some outcomes is on record for a permit's attempt.
// A write that seemed to fail, and is made again, may have gone through.
func (t *tx) answered(permit *Permit, outcomes ...action.Outcome) (found bool) {
	var encoded []byte
	var settled bool // any further outcome is another attempt's, or a task's
	t.each(`SELECT entry FROM ledger WHERE action = $1 AND idx > $2 ORDER BY idx`, args{string(permit.Action), permit.Intent}, []any{&encoded}, func() {
		e, err := ledger.Decode(encoded)
		if t.fail(err); e.Kind == ledger.Outcome && !settled || e.Kind == ledger.Late && e.Intent == permit.Intent {
			settled, found = true, found || slices.Contains(outcomes, e.Outcome)
		}
	})
	return found
}

// holdBack is for an effect that is on record, but whose caller was told that it is
// uncertain. The identical call may be its retry.
func (t *tx) holdBack(r *row, permit *Permit) {
	if r.set(lost, true); r.state == action.Done && r.proposal == 0 && r.call == nil {
		r.call, r.expires = permit.call, at(t.now.Add(heldFor))
	}
	t.save(r)
}

// disown records that an attempt was not sent, if its commit went through although
// it seemed to fail. If it did not, another attempt may have its index by now, but
// not its time.
func (s *Store) disown(permit *Permit, committed instant) {
	answer := action.Answer{Outcome: action.NotSent, Problem: "the gateway could not tell whether its intent was recorded, so it did not send"}
	payloads := sealAnswer(answer)
	for ; ; time.Sleep(200 * time.Millisecond) {
		err := s.write(func(t *tx) error {
			switch r, _ := t.load(permit.Action); {
			case r == nil || r.intent != permit.Intent || r.intentAt != committed || r.process != s.process:
			case r.state == action.Started:
				t.settle(r, answer, payloads...)
			case t.strayed(permit):
				t.late(r, permit, answer, payloads)
			}
			return nil
		})
		if err == nil || errors.Is(err, errClosed) {
			return
		}
	}
}

func (t *tx) settle(r *row, answer action.Answer, payloads ...payload) {
	outcome := answer.Outcome
	if !answer.Listening {
		r.process = ""
	}
	if outcome != action.NotSent {
		r.set(sent, true)
	}
	if outcome == action.Uncertain {
		r.set(lost, true)
		r.doubts++
	}
	again := outcome == action.NotSent || outcome == action.Rejected && answer.Transient || outcome == action.Uncertain && r.is(idempotent)
	switch {
	case outcome == action.Accepted && !r.is(landed):
		r.accept(answer.Task, t.now)
	case again && t.requeue(r):
	default:
		r.probes = 0
		r.end(action.State(outcome), "", t.now)
	}
	if r.state != action.Unfinished {
		t.settleSpends(r, outcome)
	}
	t.record(r, ledger.Entry{Kind: ledger.Outcome, Outcome: outcome}, payloads...)

	if r.is(charged) {
		t.settleCharges(r, answer)
	}
	if outcome == action.Applied && r.key != r.id && r.proposal == 0 {
		t.resolveRetried(r)
	}
}

// requeue gives a queued action another try, if it has one left. Never after the
// cut, even with the same key: if the first copy was lost, the second would cause
// the effect.
func (t *tx) requeue(r *row) bool {
	if r.proposal == 0 || r.is(landed) || t.chain(r.mandate).Cut() != nil || !r.retryLater(t.now) {
		return false
	}
	r.state, r.expires = action.Queued, r.deadline
	return true
}

// accept leaves the action open, to be asked about.
func (r *row) accept(task string, now time.Time) {
	r.state, r.task, r.probes, r.expires, r.due = action.Unfinished, task, 0, 0, 0
	r.askLater(now)
}

// resolveRetried ends the direct calls that r retried under the same key: their
// one effect is now in place, and their agent has heard so.
func (t *tx) resolveRetried(r *row) {
	for _, earlier := range t.rows(selectOpen+`AND send_key = $1 AND state IN ('uncertain', 'applied')`, string(r.key)) {
		doubtful := earlier.state == action.Unresolved
		if earlier.end(action.Done, "", t.now); doubtful {
			t.record(earlier, ledger.Entry{Kind: ledger.Resolution, Outcome: action.Applied, Related: r.id})
		} else {
			t.save(earlier)
		}
	}
}

// Late records the answer to an attempt that was settled as uncertain. It gives
// no fact and permits nothing. An uncertain one only says that none will come.
func (s *Store) Late(permit *Permit, answer action.Answer) error {
	payloads := sealAnswer(answer)
	return s.write(func(t *tx) error {
		r, err := t.load(permit.Action)
		if err == nil && (answer.Outcome == action.Uncertain || !t.answered(permit, answer.Outcome)) {
			t.late(r, permit, answer, payloads)
		}
		return err
	})
}

func (t *tx) late(r *row, permit *Permit, answer action.Answer, payloads []payload) {
	t.exec(`DELETE FROM strays WHERE action = $1 AND intent = $2`, string(r.id), permit.Intent)
	if r.intent == permit.Intent {
		r.process = ""
	}
	if answer.Outcome == action.Uncertain && answer.Error == nil {
		t.save(r)
		return
	}
	e := ledger.Entry{Kind: ledger.Late, Intent: permit.Intent, Outcome: answer.Outcome}
	switch outcome := answer.Outcome; {
	case outcome == action.Applied && r.state == action.Started:
		r.set(landed, true)
	case outcome == action.Applied && r.state != action.Done:
		e.Conflict = r.state == action.State(action.Rejected)
		t.conclude(r, outcome)
	case outcome == action.Accepted && r.state == action.Unresolved:
		r.doubts--
		r.accept(answer.Task, t.now)
	case outcome == action.Rejected && r.state == action.Done:
		e.Conflict = r.attempts == 1 && r.key == r.id && !r.is(idempotent)
	case outcome == action.Rejected && r.doubts > 0:
		if r.doubts--; r.doubts == 0 && r.state == action.Unresolved {
			t.conclude(r, outcome)
		}
	case outcome == action.NotSent && r.doubts > 0: // its process has woken, too late to send
		if r.doubts--; r.doubts == 0 && r.state == action.Unresolved && !t.requeue(r) {
			t.conclude(r, outcome)
		}
	}
	t.record(r, e, payloads...)
}

// conclude gives an action in doubt the outcome that the gateway has learnt.
// A direct caller has not, so its retry stays held back.
func (t *tx) conclude(r *row, outcome action.Outcome) {
	unheard := r.proposal == 0 && outcome == action.Applied && r.call != nil && r.unheard()
	call := r.call
	r.doubts, r.task = 0, ""
	if r.end(action.State(outcome), "", t.now); unheard {
		r.call, r.expires = call, at(t.now.Add(heldFor))
	}
	if r.is(outside) {
		t.closeOutside(r, outcome)
	}
	t.settleSpends(r, outcome)
}

// Heard notes that an action's caller has been given its outcome after all, so
// the identical call is a new one.
func (s *Store) Heard(id action.ID) error {
	return s.update([]action.ID{id}, func(t *tx, r *row) {
		if r.state == action.Done || r.isRun() && !r.running() {
			r.end(r.state, "", t.now)
			t.save(r)
		}
	})
}
