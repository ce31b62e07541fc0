package console

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// inclusion is what came of checking an action's proof.
type inclusion struct {
	evidence.Inclusion
	Entries int
	Flaw    string
}

// checkInclusion does what `proviso verify` would with the download, and
// requires that the entries on the page are among those that it proves.
func (v *visit) checkInclusion(id string, shown []event) (in inclusion, _ error) {
	proof, err := v.op.Proof(v.ctx, id, client.Contents{})
	if err != nil {
		return in, err
	}
	defer proof.Close()
	keys, err := v.op.Keys(v.ctx) // after the proof, in case of a rotation
	if err != nil {
		return in, err
	}
	var trusted []ledger.PublicKey
	for _, text := range append(keys.Retired, keys.Current) {
		key, err := ledger.ParsePublicKey(text)
		if err != nil {
			return in, err
		}
		trusted = append(trusted, key)
	}

	entries := 0
	in.Inclusion, err = evidence.CheckAction(proof, trusted, func(e *ledger.Entry) {
		if entries++; len(shown) > 0 && sameEntry(e, &shown[0].Entry) {
			shown = shown[1:]
		}
	})
	switch flaw, flawed := errors.AsType[*ledger.FlawError](err); {
	case flawed:
		in.Flaw = sentence(flaw.Problem)
	case err != nil:
		return in, err
	case len(shown) > 0:
		in.Flaw = fmt.Sprintf("Entry %d is not in it as this page shows it.", shown[0].Index)
	}
	in.Entries = entries
	return in, nil
}

func sameEntry(a, b *ledger.Entry) bool {
	first, firstErr := a.Encode()
	second, secondErr := b.Encode()
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
