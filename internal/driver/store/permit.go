package store

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fence"
)

// SendWithin is how long a permit lasts. It narrows the window in which a
// process that was paused after its commit can still send. It cannot close it:
// the pause may come after the check. Only a fenced server can.
const SendWithin = 5 * time.Second

// Permit lets one request be sent. Only a durable ledger entry makes one.
type Permit struct {
	Action action.ID
	Intent int64          // that entry
	Key    string         // the idempotency key, which is the same for every attempt
	Meta   jsontext.Value // what may go with the arguments
	Claims *fence.Permit  // what is signed for a fenced server

	args   jsontext.Value
	call   []byte // as the action's row has it
	issued time.Time
	used   atomic.Bool
}

// Why a permit cannot be used.
var (
	ErrPermitUsed    = errors.New("the permit had been used already")
	ErrPermitExpired = errors.New("the gateway was held up after the commit, so it did not send")
)

// Use returns the arguments that were judged, the first time that it is called.
func (p *Permit) Use() (jsontext.Value, error) {
	switch {
	case p.issued.IsZero() || p.used.Swap(true):
		return nil, ErrPermitUsed
	case time.Since(p.issued) > SendWithin:
		return nil, ErrPermitExpired
	}
	return p.args, nil
}
