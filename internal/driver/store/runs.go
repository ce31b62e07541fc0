package store

import (
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// A run is the call of an executor: an action that stays accepted until the run
// ends, and is due whenever the run can move. Each move is one transaction, so
// a crash leaves a run between two moves, and never repeats a directive.

// Launch is what the commit needs to begin a run.
type Launch struct {
	Code        plan.Code
	Certificate []byte
	Terms       mandate.Terms // the most that its mandate may have
}

// runRow is what a run has besides its action.
type runRow struct {
	id        action.ID
	mandate   mandate.ID // its own
	entry     int64      // at which it began
	tier      plan.Tier  // the weakest so far, of its own steps and those of the runs below it
	steps     int
	lastStep  int64 // that entry
	performed int   // how many of that step's directives have been taken up
	problem   string
}

const selectRuns = `SELECT id, mandate, entry, tier, steps, last_step, performed, problem FROM runs `

func (n *runRow) fields() []any {
	return []any{&n.id, &n.mandate, &n.entry, &n.tier, &n.steps, &n.lastStep, &n.performed, &n.problem}
}

// run returns nil if the action has begun no run.
func (q *session) run(id action.ID) *runRow {
	if n := new(runRow); q.row(selectRuns+`WHERE id = $1`, args{string(id)}, n.fields()...) {
		return n
	}
	return nil
}

func (t *tx) saveRun(n *runRow) {
	t.exec(`UPDATE runs SET steps = $2, last_step = $3, performed = $4, problem = $5 WHERE id = $1`,
		string(n.id), n.steps, n.lastStep, n.performed, n.problem)
}

// isRun reports whether the action has begun a run, which may have ended.
func (r *row) isRun() bool { return r.intent != 0 && r.tool.Server() == tool.Executors }

func (r *row) running() bool { return r.isRun() && r.state == action.Unfinished }

// launch takes the place of dispatch and settle. Nothing leaves the gateway, so
// a run begins in the transaction of its intent, and is never in doubt.
func (c *commit) launch(r *row, own mandate.Mandate) {
	t := c.tx
	t.grant(own, string(r.id)) // nobody is given its token
	entry := t.append(ledger.Entry{Kind: ledger.Run, Mandate: own.ID, Action: r.id, Tool: r.tool, Executor: &c.Launch.Code},
		seal(ledger.Source, c.Launch.Certificate))
	t.exec(`INSERT INTO runs (id, mandate, entry) VALUES ($1, $2, $3)`, string(r.id), string(own.ID), entry)
	t.mark(own.ID, c.Launch.Code.Tier)
	t.settle(r, action.Answer{Outcome: action.Accepted, Task: string(own.ID)})
	r.due, r.expires = at(t.now), at(own.Expires)
	t.save(r)
}

// mark rates a run, and each above it, by its weakest step.
func (t *tx) mark(own mandate.ID, tier plan.Tier) {
	if tier == plan.Certified {
		return
	}
	for _, link := range t.chain(own) {
		t.exec(`UPDATE runs SET tier = $2 WHERE mandate = $1 AND tier < $2`, string(link.ID), int(tier))
	}
}

// wakeRun makes a run due once the directive that it waits for is over.
func (t *tx) wakeRun(r *row) {
	if r.is(directed) && !r.state.Waiting() && !r.state.InDoubt() {
		t.exec(`UPDATE actions SET due = $2 WHERE id = (SELECT id FROM runs WHERE mandate = $1) AND state = 'accepted'`,
			string(r.mandate), int64(at(t.now)))
	}
}

// refreshRun ends a run whose mandate has ended. It takes no gateway to do that.
func (t *tx) refreshRun(r *row) {
	n := t.run(r.id)
	switch {
	case n == nil:
	case t.chain(n.mandate).Cut() != nil:
		t.endRun(r, n, action.MandateRevoked, plan.RunFailed("its mandate was revoked"), nil)
	case r.lapsed(t.now):
		t.endRun(r, n, action.MandateExpired, plan.RunFailed("its time ran out"), nil)
	}
}

// endRun is given a code if the run's mandate has ended, and otherwise ends that too.
func (t *tx) endRun(r *row, n *runRow, code action.Code, answer action.Answer, observed []fact.Observation) {
	call := r.call
	t.conclude(r, answer.Outcome)
	// Even a run that failed may have had effects, so the same call made again
	// must get this answer, and not a second run.
	if r.proposal == 0 {
		r.call, r.expires = call, at(t.now.Add(heldFor))
	}
	t.record(r, ledger.Entry{Kind: ledger.Outcome, Outcome: answer.Outcome, Code: code}, sealAnswer(answer)...)
	t.observe(r, observed)
	n.problem = ""
	if t.saveRun(n); code == "" {
		// It needs no copy, since a recovery ends every run.
		cut, _ := t.appendUnkept(ledger.Entry{Kind: ledger.Cut, Mandate: n.mandate, By: string(r.id)})
		t.exec(`UPDATE mandates SET cut = $2, cleared = TRUE WHERE id = $1`, string(n.mandate), cut)
	}
}

// Turn is a run at the point where it can move.
type Turn struct {
	Action    action.ID
	Steps     int // made so far
	Performed int // of the last one's directives
}

// Turn reports whether a run can move now. One that cannot is set aside until it can.
func (s *Store) Turn(id action.ID) (turn Turn, ready bool, err error) {
	err = s.write(func(t *tx) error {
		if err := t.mayGive(); err != nil { // a native executor could act in its step
			return err
		}
		if r, n := t.movable(id); r != nil {
			turn, ready = Turn{id, n.steps, n.performed}, true
		}
		return nil
	})
	return turn, ready && err == nil, err
}

// movable returns nil for a run that has ended, is frozen or waits.
func (t *tx) movable(id action.ID) (*row, *runRow) {
	r, err := t.load(id)
	if err != nil {
		return nil, nil
	}
	if t.refresh(r); !r.running() {
		return nil, nil
	}
	n := t.run(id)
	if n == nil {
		t.fail(fmt.Errorf("the record of the run %s is missing", id))
		return nil, nil
	}
	if r.code = t.barred(t.chain(n.mandate), r.tool); r.code != "" {
		r.due = 0 // until the thaw
	} else if r.due = t.nextMove(n); r.due != 0 && r.due <= at(t.now) {
		return r, n
	}
	t.save(r)
	return nil, nil
}

// nextMove returns zero while a run waits for an action.
func (t *tx) nextMove(n *runRow) instant {
	last, found := t.lastDirective(n)
	if !found {
		return at(t.now)
	}
	if r, err := t.load(last.Action); err == nil {
		if t.refresh(r); r.state.Waiting() || r.state.InDoubt() {
			return 0
		}
	}
	return max(at(last.Until), at(t.now))
}

// Move is what a run does next: it plans, performs one directive, or is put off.
type Move struct {
	// A plan:
	Code  plan.Code
	Input []byte
	Step  *plan.Step

	// The next directive, which is a call or a wait:
	Order *Order
	Until time.Time

	// The end, with a step or without one:
	Answer   *action.Answer
	Observed []fact.Observation

	PutOff string // why it cannot move at present
}

// Move makes a move, unless the run is no longer at that turn: then another
// process has made it, or the run was stopped meanwhile.
func (s *Store) Move(turn Turn, m Move) error {
	var payloads []payload
	switch {
	case m.Step != nil:
		payloads = []payload{
			seal(ledger.Input, m.Input), seal(ledger.Output, m.Step.Output), seal(ledger.Directives, m.Step.Directives), sealNote(m.Step.Problem),
		}
	case m.Order != nil:
		payloads = []payload{seal(ledger.Args, m.Order.Args)}
	}
	return s.write(func(t *tx) error {
		r, n := t.movable(turn.Action)
		if r == nil || n.steps != turn.Steps || n.performed != turn.Performed {
			return nil
		}
		switch n.problem = m.PutOff; {
		case m.Step != nil:
			n.lastStep = t.append(ledger.Entry{
				Kind: ledger.Step, Mandate: n.mandate, Action: r.id, Tool: r.tool, Executor: &m.Code, Step: new(n.steps), Fuel: m.Step.Fuel,
			}, payloads...)
			n.steps, n.performed = n.steps+1, 0
		case m.Order != nil:
			t.order(*m.Order, payloads[0], directed)
			t.perform(n, m.Order.Action, 0)
		case !m.Until.IsZero():
			t.perform(n, "", at(m.Until))
		}
		if m.Answer != nil {
			t.endRun(r, n, "", *m.Answer, m.Observed)
			return nil
		}
		if r.due = t.nextMove(n); m.PutOff != "" {
			r.due = at(t.now.Add(putOffFor))
		}
		t.saveRun(n)
		t.save(r)
		return nil
	})
}

const putOffFor = 2 * time.Second

// PutOff delays a run's queued directive at no cost in tries, and notes why.
// Without a problem, it only takes that note back.
func (s *Store) PutOff(run, directive action.ID, problem string) error {
	return s.update([]action.ID{directive}, func(t *tx, r *row) {
		if !r.state.Waiting() {
			return
		}
		t.exec(`UPDATE runs SET problem = $2 WHERE id = $1`, string(run), problem)
		if problem != "" && r.due != 0 {
			r.due = at(t.now.Add(putOffFor))
			t.save(r)
		}
	})
}

func (t *tx) perform(n *runRow, id action.ID, until instant) {
	t.exec(`INSERT INTO directives (run, step, position, action, until) VALUES ($1, $2, $3, $4, $5)`,
		string(n.id), n.steps-1, n.performed, string(id), int64(until))
	n.performed++
}
