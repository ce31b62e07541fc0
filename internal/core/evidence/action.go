package evidence

import (
	"bytes"
	"io"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// ActionHeader is [Header] for the proof of one action.
func ActionHeader(checkpoint []byte) []byte { return firstLine(actionFormat, checkpoint) }

// IsActionProof reports whether a file that starts so claims to be such a proof.
func IsActionProof(start []byte) bool {
	return bytes.Contains(start, []byte(`{"format":"`+actionFormat+`"`))
}

// Inclusion is what the proof of an action shows, besides its entries.
type Inclusion struct {
	ledger.Checkpoint
	Signer ledger.PublicKey
	Action action.ID
	Hashes int // that stand for all other entries
}

// CheckAction checks that the entries in a proof are about one action, and in a
// ledger that one of the keys signed. What it visits holds only if it returns no error.
func CheckAction(from io.Reader, keys []ledger.PublicKey, visit func(*ledger.Entry)) (Inclusion, error) {
	r, err := newReader(actionFormat, from, keys)
	if err != nil {
		return Inclusion{}, err
	}
	in, proof := Inclusion{Checkpoint: r.Checkpoint, Signer: r.Signer}, NewProof(r.Checkpoint)
	err = r.Each(func(line Line) error {
		switch e, err := proof.Add(line); {
		case err != nil:
			return err
		case e == nil:
			in.Hashes++
		case e.Action == "" || in.Action != "" && e.Action != in.Action:
			return Flaw("entry %d is not about the action", e.Index)
		default:
			in.Action = e.Action
			visit(e)
		}
		return nil
	})
	if err == nil {
		err = proof.Finish()
	}
	if err == nil && in.Action == "" {
		err = Flaw("it has no entry, and so proves nothing")
	}
	return in, err
}
