package store_test

import (
	"crypto/rsa"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// overtaken is a ring on which another process makes the key in the meantime.
type overtaken struct {
	keys.Ring
	by func()
}

func (o overtaken) AddSigning(purpose string) (string, error) {
	o.by()
	return o.Ring.AddSigning(purpose)
}

func TestNodesShareOneSigningKeyOrRefuse(t *testing.T) {
	w := newWorld(t)
	slow := store.Open(must(w.database()), overtaken{w.keys, func() { must(w.open().SigningKey(t.Context(), keys.Fence)) }}, w.now)
	must(slow.SigningKey(t.Context(), keys.Fence))
	w.ok(slow.Close())
	files := func() []string { return must(filepath.Glob(filepath.Join(string(w.keys), "fence-*"))) }
	running := w.open()
	first := must(running.SigningKey(t.Context(), keys.Fence))
	if len(files()) != 1 || must(running.Size(t.Context())) != 1 {
		t.Fatalf("they made %v", files())
	}

	refuses := func(why string) {
		t.Helper()
		if _, err := w.open().SigningKey(t.Context(), keys.Fence); err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "proviso key replace fence") {
			t.Errorf("got %v, want that it %s", err, why)
		}
	}
	w.ok(os.WriteFile(files()[0], must(os.ReadFile(filepath.Join(string(w.keys), "ledger.pem"))), 0o600))
	refuses("is not the one")
	w.ok(os.Remove(files()[0]))
	refuses("is missing")

	must(w.open().ReplaceSigningKey(keys.Fence, "test"))
	if next := must(running.SigningKey(t.Context(), keys.Fence)); reflect.DeepEqual(next, first) || len(files()) != 1 {
		t.Errorf("a running node keeps the old key, or there are %v", files())
	}
	if _, ok := must(running.SigningKey(t.Context(), keys.Signals)).(*rsa.PrivateKey); !ok {
		t.Error("the key for signals is not RSA")
	}
}
