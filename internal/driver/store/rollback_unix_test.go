//go:build unix

package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAKeptFolderThatHangsStopsNoCut(t *testing.T) {
	t.Parallel()
	w, folder := newWorld(t), t.TempDir()
	m := w.grant(w.open(), "")
	path := filepath.Join(folder, "checkpoint.json")
	w.ok(syscall.Mkfifo(path, 0o600)) // whose reader waits, as on a mount that is gone
	s := w.command(w.keys, folder)
	if _, err := s.Revoke(t.Context(), m.ID, "test", ""); err != nil {
		t.Errorf("Revoke: %v", err)
	}
	writer := must(os.OpenFile(path, os.O_RDWR, 0))
	w.ok(errors.Join(os.Remove(path), writer.Close()))
}
