package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

// ErrRolledBack means that the database has lost entries, or may have. A cut may be
// among them, so nothing starts until [Store.Recover]. Reading and revoking work.
var ErrRolledBack = errors.New("the database was restored, rolled back or forked, and may have lost revocations")

// standing is what the head says of the database itself. The schema explains it.
type standing struct {
	barred               bool
	found, lost, covered int64
	recovered            instant
	moved, nextKey       string
}

const standingColumns = `barred, found, lost, covered, recovered, moved, next_key`

func (s *standing) fields() []any {
	return []any{&s.barred, &s.found, &s.lost, &s.covered, &s.recovered, &s.moved, &s.nextKey}
}

// covers reports whether a recovery has answered for the loss of a mark.
func (s *standing) covers(m kept.Mark) bool {
	return m.Recovered < int64(s.recovered) && m.Size <= s.covered
}

// checkMoved is for every write: a cut in the old database would bind nobody.
func (s *standing) checkMoved() error {
	if s.moved == "" {
		return nil
	}
	return fmt.Errorf("this ledger has moved to %s: name that with `database` in the configuration, and start this process again", s.moved)
}

// checkWhole says why this process cannot rely on the ledger to have every cut.
func (s *Store) checkWhole(head *standing) error {
	if head.barred || s.keeper.owing.Load() {
		return unavailable(fmt.Errorf("%w: nothing starts until `proviso state recover` has been run", ErrRolledBack))
	}
	if err := s.keeper.unreadable.Load(); err != nil {
		return unavailable(fmt.Errorf("%w; without it a rollback would go unnoticed, so mend it, or delete it if none has happened", *err))
	}
	return nil
}

// mayGive is for what gives authority. Whoever asks may have lost theirs in an
// entry that is gone, and what they gave would outlast the recovery.
func (t *tx) mayGive() error { return t.checkWhole(&t.standing) }

// mayStart is for what starts an effect. A cut or an outcome is recorded whatever
// the time, and whatever was lost.
func (t *tx) mayStart() error {
	if err := t.mayGive(); err != nil {
		return err
	}
	return t.checkClock()
}

// mayAnswer is for what decides on work that waits. That may have been sent in the
// entries that are gone, so it is left as it is for the recovery.
func (t *tx) mayAnswer() error {
	if !t.standing.barred {
		return nil
	}
	return t.mayGive()
}

// bar stops every process from starting anything.
func (t *tx) bar() {
	if !t.standing.barred {
		t.standing.barred, t.standing.found = true, t.tree.Size()
		t.exec(`UPDATE head SET barred = TRUE, found = $1`, t.standing.found)
	}
}

// miss takes note of a mark that the ledger lacks.
func (t *tx) miss(m kept.Mark) {
	if !t.standing.covers(m) {
		t.bar()
		t.noteLost(m)
	}
}

func (t *tx) noteLost(m kept.Mark) {
	if m.Size > t.standing.lost {
		t.standing.lost = m.Size
		t.exec(`UPDATE head SET lost = $1, lost_checkpoint = $2`, m.Size, m.Signed)
	}
}

// holds reports whether the ledger begins with the entries of a checkpoint.
func (q *session) holds(c ledger.Checkpoint) bool {
	var peaks []byte
	for end := int64(0); end < c.Size; {
		level := bits.Len64(uint64(c.Size-end)) - 1
		end += 1 << level
		var hashes []byte
		if q.row(`SELECT hashes FROM ledger WHERE idx = $1`, args{end - 1}, &hashes); len(hashes) < (level+1)*tlog.HashSize {
			return false
		}
		peaks = append(peaks, hashes[level*tlog.HashSize:][:tlog.HashSize]...)
	}
	tree, err := ledger.NewTree(c.Size, peaks)
	return c.Size == 0 || err == nil && tree.Checkpoint() == c
}

// headView is the head as a reader finds it.
type headView struct {
	head
	standing
}

func (s *Store) readHead(ctx context.Context) (h headView, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(`SELECT size, peaks, checkpoint, `+standingColumns+` FROM head`, nil, append([]any{&h.size, &h.peaks, &h.signed}, h.fields()...)...)
		return nil
	})
	return h, err
}

// handIn gives the database a folder's copies of the entries that it has lost, so that
// any node can recover. It returns how many of the folder's lines are damaged.
func (s *Store) handIn(ctx context.Context, folder kept.Folder, mark kept.Mark) (damaged int, err error) {
	var held bool
	// First, so that other nodes stop at once.
	err = s.writeFirst(func(t *tx) error {
		if held = t.holds(mark.Checkpoint); !held {
			t.miss(mark)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var lost [][]byte
	damaged, err = folder.Each(func(e ledger.Entry, encoded []byte) error {
		return s.read(ctx, func(q *session) error {
			var stored string
			if q.row(`SELECT entry FROM ledger WHERE idx = $1`, args{e.Index}, &stored); stored != string(encoded) {
				lost = append(lost, encoded)
			}
			return nil
		})
	})
	if err != nil {
		return damaged, err
	}
	return damaged, writeEach(s, lost, func(t *tx, encoded []byte) {
		if digest := sha256.Sum256(encoded); !t.row(`SELECT TRUE FROM lost_entries WHERE digest = $1`, args{digest[:]}, new(bool)) {
			t.exec(`INSERT INTO lost_entries (digest, entry, applied) VALUES ($1, $2, FALSE)`, digest[:], string(encoded))
			if t.bar(); !held {
				t.noteLost(mark) // even if a recovery had covered it
			}
		}
	})
}

// Seal ends all writing, by any process, since the ledger is to go on in another place.
func (s *Store) Seal(place string) error {
	return s.write(func(t *tx) error {
		if t.tree.Size() == 0 {
			return errors.New("the ledger is empty, so there is nothing to move: delete its file")
		}
		if running := len(t.roll("")); running > 0 { // they could not record what they have under way
			return fmt.Errorf("gateway processes are using the state (%d, counting those that clients start): stop them, and move again", running)
		}
		t.standing.moved = place
		t.exec(`UPDATE head SET moved = $1`, place)
		return nil
	})
}

// Moved returns the place that [Store.Seal] was given, if any.
func (s *Store) Moved(ctx context.Context) (place string, err error) {
	h, err := s.readHead(ctx)
	return h.moved, err
}
