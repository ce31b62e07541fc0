package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

// trust is the last head that this process signed or checked.
type trust struct {
	ledger.Checkpoint
	signed    []byte
	key       *ledger.Key // that signed it
	edge      []byte      // its last peak, which the row of its last entry has too
	recovered instant
}

func (t *tx) trust(signed []byte) trust {
	peaks := t.tree.Peaks()
	return trust{t.tree.Checkpoint(), signed, t.key, peaks[max(len(peaks)-tlog.HashSize, 0):], t.standing.recovered}
}

func (t *trust) mark() kept.Mark {
	return kept.Mark{Checkpoint: t.Checkpoint, Signed: string(t.signed), Key: t.key.String(), Recovered: int64(t.recovered)}
}

// loadHead refuses a head that this ledger's key did not sign. Otherwise the
// next write would put a good signature on a rewritten history. It bars one that
// does not go on from the last that this process saw, as after a restore or a
// failover that lost commits: a cut may be among them.
//
// It returns the head's checkpoint.
func (w *writer) loadHead(t *tx) (signed []byte, err error) {
	var h head
	var hashes []byte
	if !t.row(`SELECT size, peaks, checkpoint, (SELECT hashes FROM ledger WHERE idx = $1), `+standingColumns+` FROM head`,
		args{w.trusted.Size - 1}, append([]any{&h.size, &h.peaks, &h.signed, &hashes}, t.standing.fields()...)...) {
		return nil, cmp.Or(t.err, errors.New("the ledger's head is missing"))
	}
	if err := t.standing.checkMoved(); err != nil {
		return nil, err
	}
	switch t.tree, err = ledger.NewTree(h.size, h.peaks); {
	case err == nil && t.tree.Checkpoint() == w.trusted.Checkpoint:
		t.key = w.trusted.key
		return h.signed, nil
	case err == nil && h.size == 0:
		err = t.chooseFirstKey()
	default:
		t.key, err = w.signer(h)
	}
	if err != nil {
		return nil, err
	}
	if w.trusted.Size > 0 && (h.size <= w.trusted.Size || !bytes.HasSuffix(hashes, w.trusted.edge)) {
		t.lose(w.trusted.mark()) // which it goes on trusting until the bar is durable
	} else {
		w.trusted = t.trust(h.signed)
	}
	return h.signed, nil
}

// signer returns the key with which to go on from a head.
func (w *writer) signer(h head) (*ledger.Key, error) {
	if key := w.trusted.key; key != nil {
		if _, err := h.open(key.PublicKey); err == nil {
			return key, nil
		}
	}
	if heir := w.heir.Load(); heir != nil {
		if _, err := h.open(heir.of); err == nil {
			return heir.key, nil
		}
	}
	key, err := w.store.keys.Signer(h.signed) // another process may have rotated it
	if err == nil {
		if _, err = h.open(key.PublicKey); err == nil {
			return key, nil
		}
	} else if _, flawed := errors.AsType[*ledger.FlawError](err); !flawed {
		return nil, err // there is no key to judge it by
	}
	if retired, _ := w.store.keys.Retired(); len(retired) > 0 {
		if _, err := h.open(retired...); err == nil {
			return nil, fmt.Errorf("%w: its head is signed by a key that has since been retired; if you know how that came about, run `proviso state recover`", ErrRolledBack)
		}
	}
	return nil, fmt.Errorf("the ledger's head cannot be trusted: %w; run `proviso ledger verify`", err)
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
