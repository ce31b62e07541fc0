package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// trust is the last head that this process signed or checked.
type trust struct {
	ledger.Checkpoint
	key  *ledger.Key // that signed it
	edge []byte      // its last peak, which the row of its last entry has too
}

func trustIn(tree *ledger.Tree, key *ledger.Key) trust {
	peaks := tree.Peaks()
	return trust{tree.Checkpoint(), key, peaks[max(len(peaks)-tlog.HashSize, 0):]}
}

// loadHead refuses a head that this ledger's key did not sign. Otherwise the
// next write would put a good signature on a rewritten history. It also refuses
// one that does not go on from the last that this process saw, as after a restore
// or a failover that lost commits: a cut may be among them.
func (w *writer) loadHead(t *tx) error {
	var h head
	var hashes []byte
	if !t.row(`SELECT size, peaks, checkpoint, (SELECT hashes FROM ledger WHERE idx = $1) FROM head`,
		args{w.trusted.Size - 1}, &h.size, &h.peaks, &h.signed, &hashes) {
		return cmp.Or(t.err, errors.New("the ledger's head is missing"))
	}
	var err error
	if t.tree, err = ledger.NewTree(h.size, h.peaks); err == nil && t.tree.Checkpoint() == w.trusted.Checkpoint {
		t.key = w.trusted.key
		return nil
	}
	if err == nil && h.size == 0 && w.trusted.Size == 0 {
		return t.chooseFirstKey()
	}
	key := w.trusted.key
	if key != nil {
		_, err = h.open(key.PublicKey)
	}
	if key == nil || err != nil { // another process may have rotated it
		if key, err = t.keys.Signer(h.signed); err == nil {
			_, err = h.open(key.PublicKey)
		} else if _, flawed := errors.AsType[*ledger.FlawError](err); !flawed {
			return err // there is no key to judge it by
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("the ledger's head cannot be trusted: %w; run `proviso ledger verify`", err)
	case h.size <= w.trusted.Size:
		return fmt.Errorf("the ledger was replaced or cut short while in use, from %d entries to %d", w.trusted.Size, h.size)
	case !bytes.HasSuffix(hashes, w.trusted.edge):
		return fmt.Errorf("the ledger was replaced or forked while in use: its entry %d is not the one that this process saw", w.trusted.Size-1)
	}
	t.key, w.trusted = key, trustIn(&t.tree, key)
	return nil
}

// chooseFirstKey lets the first process that writes choose an empty ledger's key,
// and make it if need be. No other then makes one.
func (t *tx) chooseFirstKey() (err error) {
	var chosen string
	if !t.row(`SELECT public_key FROM first_key`, nil, &chosen) {
		if t.err != nil {
			return t.err
		}
		if err := t.keys.Create(); err != nil {
			return err
		}
	}
	switch t.key, err = t.keys.Signer(nil); {
	case err != nil:
		return err
	case chosen == "":
		t.exec(`INSERT INTO first_key (one, public_key) VALUES (1, $1)`, t.key.String())
	case chosen != t.key.String():
		return fmt.Errorf("the ledger's key is %s, and this state has another: copy the folder keys from the node that started first", chosen)
	}
	return nil
}
