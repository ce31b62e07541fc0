package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ErrNoRun means that no action of that ID has begun a run.
var ErrNoRun = errors.New("no such run")

// Run is where a run stands. Its action's mandate is its caller's.
type Run struct {
	Action
	Own      *mandate.Mandate
	Tier     plan.Tier    // the weakest, of its own steps and those of the runs below it
	Began    ledger.Entry // has the certificate
	Intent   int64        // the entry that has the input
	Steps    int
	LastStep int64     // that entry
	Last     Performed // the last directive that it took up since
	Problem  string    // why it is put off
}

// IsRun reports whether the action has begun a run, which may have ended.
func (a Action) IsRun() bool { return a.Attempts > 0 && a.Tool.Server() == tool.Executors }

// Running reports whether the action is a run that has not ended.
func (a Action) Running() bool { return a.IsRun() && a.State == action.Unfinished }

// Performed is a directive that was taken up.
type Performed struct {
	Action action.ID // of a call
	Until  time.Time // of a wait
}

// Run returns one run, or [ErrNoRun].
func (s *Store) Run(ctx context.Context, id action.ID) (run Run, err error) {
	err = s.read(ctx, func(q *session) error {
		n := q.run(id)
		if n == nil {
			return fmt.Errorf("%w: %.80q", ErrNoRun, id)
		}
		r, err := q.load(id)
		if err != nil {
			return err
		}
		run = Run{
			Action: q.view(r), Own: q.mandate(n.mandate), Tier: n.tier, Intent: r.intent, Steps: n.steps, LastStep: n.lastStep, Problem: n.problem,
		}
		run.Last, _ = q.lastDirective(n)
		run.Began, err = q.entry(n.entry)
		return err
	})
	return run, err
}

// RunWith returns the run whose own mandate that is, or [ErrNoRun].
func (s *Store) RunWith(ctx context.Context, own mandate.ID) (Run, error) {
	var id action.ID
	if err := s.read(ctx, func(q *session) error {
		id = q.runWith(own)
		return nil
	}); err != nil {
		return Run{}, err
	}
	return s.Run(ctx, id)
}

// runWith returns nothing if the mandate is no run's own.
func (q *session) runWith(own mandate.ID) (id action.ID) {
	q.row(`SELECT id FROM runs WHERE mandate = $1`, args{string(own)}, &id)
	return id
}

func (q *session) lastDirective(n *runRow) (last Performed, found bool) {
	var until instant
	found = q.row(`SELECT action, until FROM directives WHERE run = $1 AND step = $2 AND position = $3`,
		args{string(n.id), n.steps - 1, n.performed - 1}, &last.Action, &until)
	last.Until = until.time()
	return last, found
}

// Performed returns those directives of a step that were taken up, in order.
func (s *Store) Performed(ctx context.Context, id action.ID, step int) (performed []Performed, err error) {
	err = s.read(ctx, func(q *session) error {
		var call action.ID
		var until instant
		q.each(`SELECT action, until FROM directives WHERE run = $1 AND step = $2 ORDER BY position`, args{string(id), step},
			[]any{&call, &until}, func() { performed = append(performed, Performed{call, until.time()}) })
		return nil
	})
	return performed, err
}

// RunPage returns the IDs of up to limit runs, oldest first.
func (s *Store) RunPage(ctx context.Context, after action.ID, limit int) ([]action.ID, error) {
	return s.runIDs(ctx, `SELECT id FROM runs WHERE id > $1 ORDER BY id LIMIT $2`, string(after), limit)
}

// RunsUnder returns the runs whose own mandates lie in a subtree, oldest first.
func (s *Store) RunsUnder(ctx context.Context, top mandate.ID) ([]action.ID, error) {
	return s.runIDs(ctx, subtree+`SELECT id FROM runs WHERE mandate IN (SELECT id FROM subtree) ORDER BY entry`, string(top))
}

func (s *Store) runIDs(ctx context.Context, query string, params ...any) (ids []action.ID, err error) {
	err = s.read(ctx, func(q *session) error {
		var id action.ID
		q.each(query, params, []any{&id}, func() { ids = append(ids, id) })
		return nil
	})
	return ids, err
}

// KeepModule stores a module under its hash, so that runs can go on with it,
// and be replayed, after its file has changed.
func (s *Store) KeepModule(ctx context.Context, hash string, module []byte) error {
	var kept bool
	err := s.read(ctx, func(q *session) error {
		q.row(`SELECT TRUE FROM modules WHERE hash = $1`, args{hash}, &kept)
		return nil
	})
	if kept || err != nil {
		return err
	}
	return s.write(func(t *tx) error {
		t.exec(`INSERT INTO modules (hash, module) VALUES ($1, $2) ON CONFLICT DO NOTHING`, hash, module)
		return nil
	})
}

// Module returns what was kept under a hash, which the caller must check.
func (s *Store) Module(ctx context.Context, hash string) (module []byte, err error) {
	err = s.read(ctx, func(q *session) error {
		if !q.row(`SELECT module FROM modules WHERE hash = $1`, args{hash}, &module) {
			return fmt.Errorf("the state has no module with the SHA-256 %s", hash)
		}
		return nil
	})
	return module, err
}

// Standing returns the root under which operators start an executor's runs, and
// grants one if there is none or it was revoked. Runs that share a tree share
// their memory, and cannot repeat each other's uncertain calls.
func (s *Store) Standing(executor string, terms mandate.Terms, by string) (m mandate.Mandate, err error) {
	err = s.write(func(t *tx) error {
		var id mandate.ID
		if t.row(`SELECT mandate FROM standing WHERE executor = $1`, args{executor}, &id) && t.chain(id).Cut() == nil {
			m = *t.mandate(id)
			return nil
		}
		if m, err = mandate.New(newMandateID(), terms, nil, t.now); err != nil {
			return err
		}
		t.grant(m, by)
		t.exec(`INSERT INTO standing (executor, mandate) VALUES ($1, $2) ON CONFLICT (executor) DO UPDATE SET mandate = $2`, executor, string(m.ID))
		return nil
	})
	return m, err
}
