package store_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

func TestErasureLeavesNothingOnDiskAndSparesOpenWork(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	first := must(pay(s, m, `{"name":"first secret"}`)).Action
	must(pay(s, m, `{"name":"second secret"}`))
	open := w.enqueue(s, m, `{"name":"third secret"}`, 1)
	onDisk := func(text string) (found bool) {
		if onPostgres { // which promises nothing of its files
			w.ok(w.sql().QueryRowContext(t.Context(), `SELECT EXISTS (SELECT FROM payloads WHERE position($1 IN data) > 0)`, []byte(text)).Scan(&found))
			return found
		}
		for _, suffix := range []string{"", "-wal"} {
			found = found || bytes.Contains(must(os.ReadFile(filepath.Join(w.dir, sqlite.FileName+suffix))), []byte(text))
		}
		return found
	}

	if n := must(s.EraseAction(t.Context(), first, "test")); n != 2 || onDisk("first secret") || !onDisk("second secret") {
		t.Errorf("erasing one action erased %d entries, and not just its own text", n)
	}
	if _, err := s.EraseAction(t.Context(), open, "test"); err == nil {
		t.Error("open work was erased")
	}
	if must(s.EraseBefore(t.Context(), time.Now().Add(time.Hour), "test")); onDisk("second secret") {
		t.Error("erasing by time left text behind")
	}
	w.ok(s.Settle(w.try(s, open).Permit, applied, nil))
	w.want(s, open, action.Done)
	if summary := must(s.Verify(t.Context(), nil)); summary.Erased != 6 {
		t.Errorf("Verify = %+v", summary)
	}
}

func TestRotationKeepsOldCheckpointsAndRetiresTheKey(t *testing.T) {
	w := newWorld(t)
	s, other := w.open(), w.node(w.keys, t.TempDir())
	m := w.grant(other, "")
	kept := must(s.Checkpoint(t.Context()))
	w.exec(`CREATE TABLE old_head AS SELECT * FROM head`)

	old, next, err := s.Rotate("test")
	w.ok(err)
	must(pay(other, m, `{}`)) // a process that started with the old key
	must(s.Verify(t.Context(), nil, kept))
	must(s.Verify(t.Context(), []ledger.PublicKey{next, old}, kept))
	if _, err := s.Verify(t.Context(), []ledger.PublicKey{old}); err == nil {
		t.Error("the old key still signs")
	}

	w.exec(`DELETE FROM ledger WHERE idx > 0; DELETE FROM head; INSERT INTO head SELECT * FROM old_head`)
	if _, err := s.Verify(t.Context(), nil); err == nil {
		t.Error("a head under the retired key verifies")
	}
	restarted := store.Open(must(w.database()), w.keys, w.now)
	if err := restarted.Enlist(); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a new process wrote on top of it: %v", err)
	}
	w.ok(restarted.Close())
}
