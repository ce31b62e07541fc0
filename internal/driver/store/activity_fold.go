package store

import (
	"context"
	"crypto/sha256"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/activity"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// The index of activity has no row for each action, so that it costs a call next
// to nothing. A fold reads a batch of entries outside the writer, takes out what
// their actions counted as before, and puts in what they count as now. It then
// writes a few rows, if the cursor is still where it began.

const (
	foldSize  = 1024 // entries
	blockSize = 4096 // entries; their marks fit a page of the database several times
	// longTrail is the number of entries past which an action's trail is kept.
	longTrail = 32
	// foldsPerRead bounds how long a reader waits for the index to catch up.
	foldsPerRead = 16
)

type marks [blockSize / 8]byte

// backward yields the entries of a block that are marked, the last first.
func (m *marks) backward(block int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for n, eight := range slices.Backward(m[:]) {
			for eight != 0 {
				bit := bits.Len8(eight) - 1
				if eight &^= 1 << bit; !yield(block*blockSize + int64(8*n+bit)) {
					return
				}
			}
		}
	}
}

func (m *marks) set(i int64, on bool) {
	if m[i%blockSize/8] &^= 1 << (i % 8); on {
		m[i%blockSize/8] |= 1 << (i % 8)
	}
}

func termKey(term activity.Term) []byte {
	hash := sha256.Sum256([]byte(term.Field + ":" + term.Value))
	return hash[:16]
}

// Fold brings the index of activity to within one batch of the ledger's end, which
// leaves little for a reader to do. No guarantee rests on it.
func (s *Store) Fold(ctx context.Context) error {
	for ctx.Err() == nil {
		if behind, err := s.foldOnce(ctx, foldSize); err != nil || behind < foldSize {
			return err
		}
	}
	return ctx.Err()
}

// catchUp folds for a reader, and returns how many entries the index still lacks.
func (s *Store) catchUp(ctx context.Context) (behind int64, err error) {
	for range foldsPerRead {
		if behind, err = s.foldOnce(ctx, 1); err != nil || behind == 0 {
			break
		}
	}
	return behind, err
}

// foldOnce folds a batch, if at least so many entries wait, and returns how many are left.
func (s *Store) foldOnce(ctx context.Context, least int64) (behind int64, err error) {
	s.folding.Lock() // only to save work: the cursor is what keeps two folds apart
	defer s.folding.Unlock()
	var f *fold
	err = s.read(ctx, func(q *session) error {
		from, size := q.folded(), int64(0)
		q.row(`SELECT size FROM head`, nil, &size)
		if behind = max(size-from, 0); behind >= least {
			f = &fold{from: from, to: min(size, from+foldSize), marks: map[markKey]*marks{}, tallies: map[tallyKey]*activity.Tally{}}
			f.gather(q)
		}
		return nil
	})
	if err != nil || f == nil {
		return behind, err
	}
	if err = s.write(f.save); f.saved {
		behind -= f.to - f.from
	}
	return behind, err
}

func (q *session) folded() (entries int64) {
	q.row(`SELECT folded FROM activity_cursor WHERE one = 1`, nil, &entries)
	return entries
}

// fold is what the entries from one index up to another change.
type fold struct {
	from, to int64
	marks    map[markKey]*marks           // as they are to be
	tallies  map[tallyKey]*activity.Tally // what is to be added
	long     []*activity.Trail
	saved    bool
}

type markKey struct {
	activity.Term
	block int64
}

type tallyKey struct {
	step  time.Duration
	began instant
	class activity.Class
}

func (f *fold) gather(q *session) {
	entries := make([]ledger.Entry, 0, f.to-f.from)
	var index int64
	var encoded []byte
	var known bool
	trails := map[action.ID]*activity.Trail{}
	var begun []action.ID
	q.each(`SELECT idx, entry, EXISTS (SELECT 1 FROM ledger earlier WHERE earlier.action = ledger.action AND earlier.idx < $1)
		FROM ledger WHERE idx >= $1 AND idx < $2 AND action IS NOT NULL ORDER BY idx`, args{f.from, f.to}, []any{&index, &encoded, &known}, func() {
		e := q.decode(index, encoded)
		if entries = append(entries, e); trails[e.Action] == nil {
			if trails[e.Action] = new(activity.Trail); known {
				begun = append(begun, e.Action)
			}
		}
	})
	for _, id := range begun {
		*trails[id] = q.trail(id, f.from)
		f.count(q, trails[id], -1)
	}
	for i := range entries {
		trails[entries[i].Action].Add(&entries[i])
	}
	for _, t := range trails {
		if f.count(q, t, 1); t.Entries > longTrail {
			f.long = append(f.long, t)
		}
	}
}

// count puts an action into the index, or with a sign of -1, takes it out.
func (f *fold) count(q *session, t *activity.Trail, sign int64) {
	if t.State == "" { // its entries moved no action, as a dry run's do not
		return
	}
	for _, term := range t.Terms(q.above(t.Mandate)) {
		key := markKey{term, t.First / blockSize}
		if f.marks[key] == nil {
			var stored []byte
			if f.marks[key] = new(marks); key.block*blockSize < f.from {
				q.row(`SELECT marks FROM activity_marks WHERE term = $1 AND block = $2`, args{termKey(term), key.block}, &stored)
			}
			copy(f.marks[key][:], stored)
		}
		f.marks[key].set(t.First, sign > 0)
	}
	class := t.Class()
	waited, _ := t.Waited()
	for _, period := range activity.Periods {
		key := tallyKey{period.Interval, at(t.Time.Truncate(period.Interval)), class}
		if f.tallies[key] == nil {
			f.tallies[key] = new(activity.Tally)
		}
		f.tallies[key].Actions += sign
		f.tallies[key].Waited += sign * waited.Milliseconds()
	}
}

func (f *fold) save(t *tx) error {
	if f.saved = t.folded() == f.from; !f.saved { // another process was first
		return nil
	}
	if f.from == 0 {
		t.exec(`DELETE FROM activity_marks`)
		t.exec(`DELETE FROM activity_tallies`)
		t.exec(`DELETE FROM activity_trails`)
	}
	t.exec(`INSERT INTO activity_cursor (one, folded) VALUES (1, $1) ON CONFLICT (one) DO UPDATE SET folded = $1`, f.to)
	for key, m := range f.marks {
		if *m == (marks{}) { // or a search for what is no longer true would have to pass it
			t.exec(`DELETE FROM activity_marks WHERE term = $1 AND block = $2`, termKey(key.Term), key.block)
			continue
		}
		t.exec(`INSERT INTO activity_marks (term, block, marks) VALUES ($1, $2, $3) ON CONFLICT (term, block) DO UPDATE SET marks = $3`,
			termKey(key.Term), key.block, m[:])
	}
	for key, change := range f.tallies {
		if change.Actions == 0 && change.Waited == 0 {
			continue
		}
		class, err := json.Marshal(key.class)
		t.fail(err)
		t.exec(`INSERT INTO activity_tallies (step, began, class, actions, waited) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (step, began, class) DO UPDATE SET actions = activity_tallies.actions + $4, waited = activity_tallies.waited + $5`,
			int64(key.step/time.Second), int64(key.began), string(class), change.Actions, change.Waited)
	}
	for _, trail := range f.long {
		encoded, err := json.Marshal(trail)
		t.fail(err)
		t.exec(`INSERT INTO activity_trails (action, trail) VALUES ($1, $2) ON CONFLICT (action) DO UPDATE SET trail = $2`, string(trail.Action), string(encoded))
	}
	return nil
}

// trail sums up an action's entries before an index, which is not behind the cursor.
func (q *session) trail(id action.ID, before int64) (t activity.Trail) {
	add := func(from, limit int64) {
		for _, e := range q.entries(`SELECT idx, entry FROM ledger WHERE action = $1 AND idx >= $2 AND idx < $3 ORDER BY idx LIMIT $4`,
			string(id), from, before, limit) {
			t.Add(&e)
		}
	}
	if add(0, longTrail+1); t.Entries > longTrail {
		var kept []byte
		if q.row(`SELECT trail FROM activity_trails WHERE action = $1`, args{string(id)}, &kept) {
			q.fail(json.Unmarshal(kept, &t))
		}
		add(t.Last+1, foldSize*foldsPerRead)
	}
	return t
}

// above returns a mandate's ancestors, which never change.
func (q *session) above(id mandate.ID) (ancestors []mandate.ID) {
	for id != "" && len(ancestors) <= mandate.MaxDepth {
		if id = q.mandate(id).Parent; id != "" {
			ancestors = append(ancestors, id)
		}
	}
	return ancestors
}
