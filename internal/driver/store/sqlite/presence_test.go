//go:build unix

package sqlite

import (
	"os"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestDeletingTheLocksMakesNoProcessPassForGone(t *testing.T) {
	dir := t.TempDir()
	open := func() *Database {
		db, err := Open(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		return db
	}
	gateway, watcher := open(), open()
	defer func() { _ = watcher.Close() }()
	if err := gateway.Enlist("a"); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(gateway.lockPath("")); err != nil {
		t.Fatal(err)
	}

	if found, err := watcher.Presence(t.Context(), nil, "a"); err != nil || found["a"] != store.Present {
		t.Errorf("the gateway is %v: %v", found["a"], err)
	}
	_, errList := watcher.Presence(t.Context(), nil, "")
	_, errOpen := Open(t.Context(), dir)
	for what, err := range map[string]error{"listing": errList, "opening": errOpen} {
		if err == nil || !strings.Contains(err.Error(), "end them all") {
			t.Errorf("%s: %v", what, err)
		}
	}

	if err := gateway.Close(); err != nil {
		t.Fatal(err)
	}
	later := open()
	defer func() { _ = later.Close() }()
	if found, err := later.Presence(t.Context(), nil, ""); err != nil || len(found) > 0 {
		t.Errorf("once it has ended there are %v: %v", found, err)
	}
}
