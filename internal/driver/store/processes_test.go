package store_test

import (
	"testing"

	"github.com/proviso-gate/proviso/internal/driver/store"
)

// A busy process does not note each of its own calls, but a stop waits for it to note the cut.
func TestAProcessNotesACutWithItsNextWrite(t *testing.T) {
	w := newWorld(t)
	busy, other := w.open(), w.open()
	working := w.grant(busy, "")
	for _, revoker := range []*store.Store{other, busy} {
		m := w.grant(busy, "")
		must(pay(busy, working, `{}`))
		cut := must(revoker.Revoke(t.Context(), m.ID, "test", "")).Cut
		must(pay(busy, working, `{}`))
		processes := must(busy.Present(t.Context()))
		if processes[0].Enforced < cut { // busy started first
			t.Errorf("the cut is %d: %+v", cut, processes)
		}
	}
}
