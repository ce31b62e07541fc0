package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Rotate gives the ledger a new key, and destroys the private half of the old one.
// What that signed stays valid.
//
// A node without the key could write nothing, not even a cut. So while one that is
// present lacks it, the key only waits, and Rotate says who needs it.
func (s *Store) Rotate(by string) (old, next ledger.PublicKey, err error) {
	h, err := s.readHead(context.Background())
	if err != nil {
		return old, next, err
	}
	key, _, err := s.keyOrNew(h.nextKey)
	if err != nil {
		return old, next, unavailable(err)
	}
	for deadline := time.Now().Add(4 * KeepEvery); ; time.Sleep(KeepEvery / 5) {
		var lacking []string
		err = s.write(func(t *tx) error {
			if t.key.String() == key.String() { // to go on would destroy it
				return errors.New("another rotation has just put the same key in use")
			}
			if lacking = t.lacking(key); lacking == nil {
				old = t.rotate(t.key.PublicKey, key, by)
			} else {
				t.exec(`UPDATE head SET next_key = $1`, key.String())
			}
			return nil
		})
		switch {
		case err != nil:
			return old, next, err
		case lacking == nil:
			return old, key.PublicKey, s.retire(old)
		case time.Now().After(deadline):
			return old, next, fmt.Errorf("the new key is made, but signs only once every node has it: copy this node's folder keys to %s, and rotate again",
				strings.Join(lacking, ", "))
		}
	}
}

// keyOrNew prefers a key that other nodes may have too.
func (s *Store) keyOrNew(public string) (key *ledger.Key, made bool, err error) {
	if key, err = s.keys.Find(public); key != nil || err != nil {
		return key, false, err
	}
	key, err = s.keys.Add()
	return key, err == nil, err
}

// lacking names the other processes that have not said that they have a key.
func (t *tx) lacking(key *ledger.Key) (names []string) {
	if !t.db.Remote() {
		return nil
	}
	for process, presence := range t.roll("") {
		var host string
		var pid int
		if presence == Present && process != t.process &&
			t.row(`SELECT host, pid FROM processes WHERE id = $1 AND next_key <> $2`, args{process, key.String()}, &host, &pid) {
			names = append(names, fmt.Sprintf("%s (process %d)", host, pid))
		}
	}
	slices.Sort(names)
	return names
}

// showNextKey tells a rotation that this process has the key that it waits with.
func (s *Store) showNextKey(public string) {
	if public == "" || public == s.keeper.nextKey {
		return
	}
	if key, _ := s.keys.Find(public); key != nil && s.write(func(t *tx) error {
		t.exec(`UPDATE processes SET next_key = $2 WHERE id = $1`, t.process, public)
		return nil
	}) == nil {
		s.keeper.nextKey = public
	}
}

func (t *tx) rotate(old ledger.PublicKey, key *ledger.Key, by string) ledger.PublicKey {
	t.append(ledger.Entry{Kind: ledger.Rotation, ID: old.String(), Key: key.String(), By: by})
	t.exec(`UPDATE head SET next_key = ''`)
	t.key = key
	return old
}

func (s *Store) retire(old ledger.PublicKey) error {
	if err := s.keys.Retire(old); err != nil {
		return unavailable(fmt.Errorf("the new key is in use, but the old one is still on disk: %w", err))
	}
	return nil
}

// retireRotated destroys this node's copy of each key that some entries replace.
func (s *Store) retireRotated(entries [][]byte) error {
	for _, encoded := range entries {
		e, _ := ledger.Decode(encoded)
		if old, err := ledger.ParsePublicKey(e.ID); err == nil && e.Kind == ledger.Rotation {
			// An entry alone, which anyone with the database could forge, destroys nothing.
			if current, _, err := s.Key(context.Background()); err == nil && current.String() != e.ID && e.Key == current.String() {
				return s.keys.Retire(old)
			}
		}
	}
	return nil
}

// heir is a key that may go on from a head which another signed.
type heir struct {
	of  ledger.PublicKey
	key *ledger.Key
}

// Rekey gives a new key to a ledger whose own is lost. Its head must be signed by
// the key that is given, or without one, by that of the kept checkpoint.
func (s *Store) Rekey(ctx context.Context, lost, by string) (old, next ledger.PublicKey, err error) {
	if _, _, err := s.Key(ctx); err == nil {
		return old, next, errors.New("the ledger's key is here: to replace it, run `proviso ledger rotate`")
	}
	if lost == "" {
		mark, _ := s.keeper.folder.Mark()
		if lost = mark.Key; lost == "" {
			return old, next, errors.New("no kept checkpoint names the lost key: give its public half with --lost, from a report or from those who check your evidence")
		}
	}
	if old, err = ledger.ParsePublicKey(lost); err != nil {
		return old, next, err
	}
	if _, err := s.Verify(ctx, []ledger.PublicKey{old}); err != nil {
		return old, next, fmt.Errorf("the ledger does not verify by the key %s, so no new key will vouch for it: %w", old.Name(), err)
	}
	key, err := s.keys.Add()
	if err != nil {
		return old, next, err
	}
	return old, key.PublicKey, s.succeed(old, key, by)
}

// succeed rotates from a key whose private half need not be at hand.
func (s *Store) succeed(old ledger.PublicKey, key *ledger.Key, by string) error {
	s.writer.heir.Store(&heir{old, key})
	defer s.writer.heir.Store(nil)
	if err := s.write(func(t *tx) error { t.rotate(old, key, by); return nil }); err != nil {
		return err
	}
	return s.retire(old)
}
