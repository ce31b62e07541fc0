// Package verify checks Proviso's evidence offline: the folder of a stop's
// report, an export of a ledger, or the proof of one action.
//
// It trusts only the keys that it is given, in the form that `proviso ledger key`
// prints, and never one that the evidence names. It uses no network and no clock.
//
// It also has [Fence], with which a server refuses a request that the gateway did
// not permit, or that comes late. Only that reads the clock.
package verify

import (
	"errors"
	"fmt"
	"io"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// ErrInvalid is wrapped by the error for evidence that is not what one of the
// keys signed, claims what its ledger does not show, or shows an attempt after
// a cut. Any other error means that the check could not be made.
var ErrInvalid = errors.New("the evidence is NOT valid")

// Result is what valid evidence shows.
type Result struct {
	Key     string `json:"key"`     // the one that signed it
	Entries int64  `json:"entries"` // in the signed ledger

	// These are set for a report. Valid evidence may well show that a stop was
	// "incomplete" or "unknown": only "stopped" means that.
	Mandate   string `json:"mandate,omitzero"`
	Status    string `json:"status,omitzero"`
	Statement string `json:"statement,omitzero"`
	// Entry is the report's own. It says nothing of what the ledger learnt later.
	Entry int64 `json:"entry,omitzero"`

	// These are set for the proof of an action.
	Action string  `json:"action,omitzero"`
	Proven []int64 `json:"proven,omitempty"` // its entries, by index
}

// Export checks that a whole ledger is the one that was signed, that each
// payload in it is the one recorded, and that nothing acts under a mandate
// before its grant, while it is frozen, or after its cut.
func Export(export io.Reader, keys ...string) (Result, error) {
	return check(keys, func(trusted []ledger.PublicKey) (Result, error) {
		r, err := evidence.NewReader(export, trusted...)
		if err != nil {
			return Result{}, err
		}
		proof, audit := evidence.NewProof(r.Checkpoint), ledger.NewAudit()
		err = r.Each(func(line evidence.Line) error {
			e, err := proof.Add(line)
			switch {
			case err != nil:
				return err
			case e == nil:
				return evidence.Flaw("it leaves out entries; if it is part of a report, check that report's folder")
			}
			return audit.Order(*e)
		})
		if err == nil {
			err = proof.Finish()
		}
		return Result{Key: r.Signer.String(), Entries: r.Checkpoint.Size}, err
	})
}

// Action checks that the entries about one action, and any payloads with them, are
// in the ledger that was signed. That the ledger has no others about it, only an
// export can show.
func Action(proof io.Reader, keys ...string) (Result, error) {
	return check(keys, func(trusted []ledger.PublicKey) (r Result, _ error) {
		in, err := evidence.CheckAction(proof, trusted, func(e *ledger.Entry) { r.Proven = append(r.Proven, e.Index) })
		r.Key, r.Entries, r.Action = in.Signer.String(), in.Size, string(in.Action)
		return r, err
	})
}

func check(keys []string, with func([]ledger.PublicKey) (Result, error)) (_ Result, err error) {
	if len(keys) == 0 {
		return Result{}, errors.New("there is no key to check with: `proviso ledger key` prints it")
	}
	trusted := make([]ledger.PublicKey, len(keys))
	for i, key := range keys {
		if trusted[i], err = ledger.ParsePublicKey(key); err != nil {
			return Result{}, err
		}
	}
	result, err := with(trusted)
	if _, flawed := errors.AsType[*ledger.FlawError](err); flawed {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}
