package kept

import (
	"crypto/ed25519"
	"os"
	"slices"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func markOf(t *testing.T, size int64) Mark {
	key, err := ledger.NewKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	ok(t, err)
	signed, err := key.Sign(ledger.Checkpoint{Size: size})
	ok(t, err)
	return Mark{Checkpoint: ledger.Checkpoint{Size: size}, Signed: string(signed), Key: key.String()}
}

func TestAPowerCutLosesOnlyWhatWasNotSynced(t *testing.T) {
	f := Folder(t.TempDir())
	first, second := markOf(t, 1), markOf(t, 2)
	for i, step := range [][2]Mark{{{}, first}, {first, second}, {first, markOf(t, 3)}} {
		if replaced, err := f.Advance(step[0], step[1], false); err != nil || replaced != (i < 2) {
			t.Fatalf("step %d: %v, %v", i, replaced, err)
		}
	}
	for _, want := range []Mark{second, first} {
		if got, err := f.Mark(); err != nil || got != want {
			t.Errorf("the mark has %d entries, want %d: %v", got.Size, want.Size, err)
		}
		ok(t, os.Truncate(f.path(draftFile), 9))
	}
}

func TestALineThatWasCutShortCostsNoOther(t *testing.T) {
	f := Folder(t.TempDir())
	ok(t, os.WriteFile(f.path(entriesFile), []byte("\uFEFF"+`{"index":1,"kind":"cut"}`+"\r\n"+`{"index":2,"ki`), 0o600))
	ok(t, f.Add([][]byte{[]byte(`{"index":3,"kind":"cut"}`)}))
	var found []int64
	damaged, err := f.Each(func(e ledger.Entry, _ []byte) error {
		found = append(found, e.Index)
		return nil
	})
	if err != nil || damaged != 1 || !slices.Equal(found, []int64{1, 3}) {
		t.Errorf("found %v, and %d damaged: %v", found, damaged, err)
	}
}
