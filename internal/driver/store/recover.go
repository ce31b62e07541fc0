package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

// ErrWhole means that nothing shows the database to have lost anything.
var ErrWhole = errors.New("there is nothing to recover from")

var errHandedIn = errors.New("another node has just handed in more revocations: recover again")

// RecoverRequest is what a recovery is told.
type RecoverRequest struct {
	From     []kept.Folder // those of nodes that no longer run
	Restored bool          // it has gone back, although nothing shows that
	By, Note string
}

// Recovery is what a recovery did.
type Recovery struct {
	Entry int64 `json:"entry"`
	ledger.Loss
	Revoked   []mandate.ID `json:"revoked"`
	Frozen    []Scope      `json:"frozen"`
	Removed   []string     `json:"removed"`   // operators
	Uncertain []action.ID  `json:"uncertain"` // were open, and may have been sent since
	Cancelled []action.ID  `json:"cancelled"` // were not yet due, but may have been withdrawn since
	Ended     []action.ID  `json:"ended"`     // runs
	Rules     []string     `json:"rules"`     // whose monitors are tripped, or whose error budgets are spent
	Damaged   int          `json:"damaged"`   // kept lines that could not be read
	NewKey    string       `json:"new_key,omitzero"`
}

// Recover lifts the bar from a database that has gone back. It applies again each
// withdrawal of which a copy was kept, and takes the worst for granted of all that
// none was kept of. After an error the bar stays, and calling again is safe.
func (s *Store) Recover(ctx context.Context, request RecoverRequest) (*Recovery, error) {
	r := &recovery{Store: s, ctx: ctx, by: request.By}
	for _, step := range []func() error{
		r.regainKey, func() error { return r.gather(request) }, r.reapply, r.doubtWork, r.doubtFacts, r.freezeUnknown,
		func() error { return r.catchUpAndFinish(request.Note) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	_ = s.KeepNow(ctx) // KeepProblem has it
	return &r.did, nil
}

type recovery struct {
	*Store
	did    Recovery
	ctx    context.Context
	by     string
	copies []jsontext.Value // that were applied
}

// whileBarred is [writeEach] while the bar stands. Another recovery may have lifted it, and
// what has begun since is in no doubt.
func whileBarred[T any](r *recovery, items []T, run func(*tx, T)) error {
	return writeEach(r.Store, items, func(t *tx, item T) {
		if t.standing.barred {
			run(t, item)
		}
	})
}

// regainKey is for a head from before a rotation, whose key is destroyed.
func (r *recovery) regainKey() error {
	_, signed, missing := r.Key(r.ctx)
	if missing == nil {
		return nil
	}
	retired, err := r.keys.Retired()
	i := slices.IndexFunc(retired, func(k ledger.PublicKey) bool { _, err := k.Open(signed); return err == nil })
	if err != nil || i < 0 {
		return cmp.Or(err, missing)
	}
	if _, err := r.Verify(r.ctx, retired[i:i+1]); err != nil {
		return err
	}
	mark, _ := r.keeper.folder.Mark()
	key, err := r.nextKey(mark.Key)
	if err != nil {
		return err
	}
	r.writer.heir.Store(&heir{retired[i], key})
	defer r.writer.heir.Store(nil)
	return r.write(func(t *tx) error {
		t.bar()
		t.rotate(retired[i], key, r.by)
		return nil
	})
}

func (r *recovery) nextKey(public string) (*ledger.Key, error) {
	key, made, err := r.keyOrNew(public)
	if made {
		r.did.NewKey = key.String()
	}
	return key, err
}

func (r *recovery) gather(request RecoverRequest) error {
	for _, folder := range append(slices.Clone(request.From), r.keeper.folder) {
		if folder == "" {
			continue
		}
		mark, err := folder.Mark()
		if err != nil {
			return fmt.Errorf("%w; delete it, and recover with --restored by the rest of that folder", err)
		}
		damaged, err := r.handIn(r.ctx, folder, mark)
		if err != nil {
			return err
		}
		r.did.Damaged += damaged
	}
	return r.write(func(t *tx) error {
		if !t.standing.barred && !request.Restored {
			return ErrWhole
		}
		t.bar()
		return nil
	})
}

// reapply leaves out what gave authority back, such as a thaw: no copy is kept of that.
func (r *recovery) reapply() error {
	type lost struct {
		ledger.Entry
		digest []byte
	}
	var all []lost
	err := r.scan(r.ctx, func(q *session) error {
		var digest, encoded []byte
		q.each(`SELECT digest, entry FROM lost_entries WHERE NOT applied`, nil, []any{&digest, &encoded}, func() {
			e, err := ledger.Decode(encoded)
			q.fail(err)
			all, r.copies = append(all, lost{e, digest}), append(r.copies, encoded)
		})
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b lost) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Index, b.Index)) })
	if err := whileBarred(r, all, func(t *tx, l lost) { r.withdraw(t, l.Entry) }); err != nil {
		return err
	}
	var rotation ledger.Entry
	for _, l := range all {
		switch l.Kind {
		case ledger.Rotation:
			rotation = l.Entry
		case ledger.Erasure:
			err = errors.Join(err, r.eraseAgain(l.Entry))
		default:
		}
	}
	if err == nil && rotation.Kind != "" {
		err = r.rotateAgain(rotation)
	}
	if err != nil {
		return err
	}
	return whileBarred(r, all, func(t *tx, l lost) { t.exec(`UPDATE lost_entries SET applied = TRUE WHERE digest = $1`, l.digest) })
}

func (r *recovery) withdraw(t *tx, e ledger.Entry) {
	note := sealNote(fmt.Sprintf("applied again after a rollback: it was entry %d, made by %s at %s", e.Index, e.By, e.Time.Format("2006-01-02 15:04:05Z")))
	switch e.Kind {
	case ledger.Cut: // a mandate whose grant was lost too has no token any more
		if chain := t.chain(e.Mandate); chain != nil && chain.Cut() == nil {
			t.cut(e.Mandate, r.by, note)
			r.did.Revoked = append(r.did.Revoked, e.Mandate)
		}
	case ledger.Freeze:
		r.freeze(t, Scope{e.Mandate, e.Server}, note)
	case ledger.Credential:
		if t.hasOperator(e.ID) {
			t.append(ledger.Entry{Kind: ledger.Credential, ID: e.ID, By: r.by}, note)
			t.exec(`DELETE FROM operators WHERE name = $1`, e.ID)
			r.did.Removed = append(r.did.Removed, e.ID)
		}
	case ledger.Trip:
		if m, _ := t.monitor(e.Rule); !m.State.Tripped {
			m.State.Tripped = true
			t.saveMonitor(&m)
			t.append(ledger.Entry{Kind: ledger.Trip, Rule: e.Rule, By: r.by}, note)
			r.did.Rules = append(r.did.Rules, e.Rule)
		}
	case ledger.SigningKey:
		t.append(ledger.Entry{Kind: ledger.SigningKey, ID: e.ID, Key: e.Key, By: r.by}, note)
		t.exec(`INSERT INTO signing_keys (purpose, public_key) VALUES ($1, $2) ON CONFLICT (purpose) DO UPDATE SET public_key = $2`, e.ID, e.Key)
	default:
	}
}

func (r *recovery) freeze(t *tx, scope Scope, note payload) {
	if changed, _ := t.freeze(scope, true, r.by, note); changed {
		r.did.Frozen = append(r.did.Frozen, scope)
	}
}

// eraseAgain passes over what is unknown here, or is open again.
func (r *recovery) eraseAgain(e ledger.Entry) (err error) {
	if e.Action == "" {
		_, err = r.EraseBefore(r.ctx, e.Due, r.by)
	} else if _, err = r.EraseAction(r.ctx, e.Action, r.by); !errors.Is(err, ErrUnavailable) {
		return nil
	}
	return err
}

// rotateAgain is for a key that came back with the backup. It may have been retired for a leak.
func (r *recovery) rotateAgain(last ledger.Entry) error {
	current, _, err := r.Key(r.ctx)
	if err != nil || current.String() == last.Key || r.did.NewKey != "" {
		return err
	}
	key, err := r.nextKey(last.Key)
	if err != nil {
		return err
	}
	return r.succeed(current.PublicKey, key, r.by)
}

// doubtWork sees to it that nothing which was open is sent, since it may have been.
func (r *recovery) doubtWork() error {
	var work, runs []action.ID
	err := r.scan(r.ctx, func(q *session) error {
		for _, open := range q.open("") {
			if open.running() {
				runs = append(runs, open.id)
			} else {
				work = append(work, open.id)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	const why = "the database was restored, and what became of this action since is lost"
	return whileBarred(r, append(work, runs...), func(t *tx, id action.ID) {
		open, err := t.load(id)
		if err != nil {
			return
		}
		switch open.tries = 0; {
		case open.running():
			t.endRun(open, t.run(id), "", plan.RunFailed(why), nil)
			r.did.Ended = append(r.did.Ended, id)
		case open.state == action.Started && t.gone(open.process):
			t.settle(open, action.Answer{Outcome: action.Uncertain}, sealNote(why))
			r.did.Uncertain = append(r.did.Uncertain, id)
		case open.state == action.Started:
			t.leaveBehind(open, why)
			r.did.Uncertain = append(r.did.Uncertain, id)
		case open.state.Waiting() && open.notBefore > at(t.now):
			t.cancel(open, action.Withdrawn, why)
			r.did.Cancelled = append(r.did.Cancelled, id)
		case open.state.Waiting():
			// No look-up may settle it: the process that sent it is unknown, and may yet.
			open.doubts, open.key = open.doubts+1, cmp.Or(open.key, id)
			open.set(sent|lost, true)
			open.set(probed, false)
			open.end(action.Unresolved, "", t.now)
			t.record(open, ledger.Entry{Kind: ledger.Lost}, sealNote(why))
			r.did.Uncertain = append(r.did.Uncertain, id)
		default:
			t.save(open)
		}
	})
}

// doubtFacts makes each unreadable, since it may have been spent or overtaken.
func (r *recovery) doubtFacts() error {
	size, err := r.Size(r.ctx)
	if err != nil {
		return err
	}
	return r.blankFacts(r.ctx, size, "the database was restored since")
}

// freezeUnknown freezes each mandate whose spending is lost. If nothing was kept
// of the lost ledger, any may have been revoked, so it freezes every tree.
func (r *recovery) freezeUnknown() error {
	var ids []mandate.ID
	err := r.scan(r.ctx, func(q *session) error {
		var id mandate.ID
		q.each(`SELECT id FROM mandates WHERE cut IS NULL AND NOT frozen ORDER BY entry`, nil, []any{&id}, func() { ids = append(ids, id) })
		return nil
	})
	if err != nil {
		return err
	}
	return whileBarred(r, ids, func(t *tx, id mandate.ID) {
		switch chain := t.chain(id); {
		case chain == nil || chain.Cut() != nil || !chain[0].Expires.IsZero() && !chain[0].Expires.After(t.now):
		case len(chain[0].Budgets) > 0:
			r.freeze(t, Scope{Mandate: id}, sealNote("the database was restored, and what this mandate has spent since is lost"))
		case len(chain) == 1 && t.standing.lost == 0:
			r.freeze(t, Scope{Mandate: id}, sealNote("the database was restored, and no copy shows whether this tree was revoked since"))
		}
	})
}

// catchUpAndFinish allows for nodes that notice the loss while the recovery runs.
func (r *recovery) catchUpAndFinish(note string) error {
	err := r.finish(note)
	for tries := 0; tries < 5 && errors.Is(err, errHandedIn); tries++ {
		if err = r.reapply(); err == nil {
			err = r.finish(note)
		}
	}
	return err
}

func (r *recovery) finish(note string) error {
	monitors, err := r.Monitors(r.ctx)
	if err == nil {
		err = r.Sweep(r.ctx)
	}
	if err != nil {
		return err
	}
	words := sealNote(note)
	return r.write(func(t *tx) error {
		switch {
		case !t.standing.barred:
			return errors.New("another recovery has finished meanwhile")
		case t.row(`SELECT TRUE FROM lost_entries WHERE NOT applied`, nil, new(bool)):
			return errHandedIn
		}
		var checkpoint string
		t.row(`SELECT lost_checkpoint FROM head`, nil, &checkpoint)
		copies, err := json.Marshal(map[string]any{"checkpoint": checkpoint, "entries": r.copies}, json.Deterministic(true))
		if err != nil {
			return err
		}
		for _, each := range monitors {
			if m, _ := t.monitor(each.Rule); m.Budget.Each > 0 && m.Budget.Left(m.Spent) > 0 {
				m.Spent = m.Budget.Total
				t.saveMonitor(&m)
				t.append(ledger.Entry{Kind: ledger.Exhaustion, Rule: m.Rule, By: r.by})
				r.did.Rules = append(r.did.Rules, m.Rule)
			}
		}
		for _, open := range t.sessions(`TRUE ORDER BY id`) {
			t.endSession(open, r.by)
		}
		r.did.Loss = ledger.Loss{Found: t.standing.found, Reached: t.standing.lost}
		r.did.Entry = t.append(ledger.Entry{Kind: ledger.Recovery, Loss: &r.did.Loss, By: r.by}, words, seal(ledger.Kept, copies))
		// Later than the last, whatever the clocks say.
		t.standing = standing{recovered: max(at(t.now), t.standing.recovered+1), covered: t.standing.lost}
		t.exec(`UPDATE head SET barred = FALSE, found = 0, lost = 0, lost_checkpoint = '', recovered = $1, covered = $2`,
			int64(t.standing.recovered), t.standing.covered)
		return nil
	})
}
