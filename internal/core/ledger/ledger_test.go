package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func TestTreeAgreesWithTlog(t *testing.T) {
	var tree ledger.Tree
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n := range int64(300) {
		if root, _ := tlog.TreeHash(n, reader); tree.Checkpoint() != (ledger.Checkpoint{Size: n, Root: root}) {
			t.Fatalf("the root of %d entries is %v, want %v", n, tree.Checkpoint(), root)
		}
		entry := fmt.Append(nil, "entry ", n)
		want, _ := tlog.StoredHashes(n, entry, reader)
		for hash := range slices.Chunk(tree.Append(entry), tlog.HashSize) {
			stored = append(stored, tlog.Hash(hash))
		}
		if got := stored[tlog.StoredHashIndex(0, n):]; !slices.Equal(got, want) {
			t.Fatalf("entry %d is kept with %v, want %v", n, got, want)
		}
		var err error
		if tree, err = ledger.NewTree(tree.Size(), tree.Peaks()); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := ledger.NewTree(7, tree.Peaks()); err == nil {
		t.Error("peaks were accepted for a size that they do not fit")
	}
}

func key(t testing.TB, seed byte) *ledger.Key {
	k, err := ledger.NewKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestOnlyASignedCheckpointOpens(t *testing.T) {
	want := ledger.Checkpoint{Size: 42, Root: tlog.RecordHash([]byte("x"))}
	signed, err := key(t, 1).Sign(want)
	if err != nil {
		t.Fatal(err)
	}
	public, err := ledger.ParsePublicKey(key(t, 1).String())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := public.Open(signed); got != want || err != nil {
		t.Fatalf("Open = %v, %v; want %v", got, err, want)
	}
	if _, err := key(t, 2).Open(signed); err == nil {
		t.Error("another key opened it")
	}
	for i := range bytes.Index(signed, []byte("\n\n")) {
		changed := bytes.Clone(signed)
		changed[i] ^= 1
		if _, err := public.Open(changed); err == nil {
			t.Errorf("it opened with byte %d changed", i)
		}
	}
}

func FuzzOpenCheckpoint(f *testing.F) {
	k, only := key(f, 1), ledger.Checkpoint{Size: 3}
	signed, _ := k.Sign(only)
	f.Add(signed)
	f.Fuzz(func(t *testing.T, note []byte) {
		if got, err := k.Open(note); err == nil && got != only {
			t.Fatalf("%q opened as %v, which was never signed", note, got)
		}
	})
}

func TestAuditFindsAnAttemptAfterItsCut(t *testing.T) {
	grant := func(id, parent mandate.ID) ledger.Entry {
		return ledger.Entry{Kind: ledger.Grant, Mandate: id, Terms: &mandate.Terms{Parent: parent}}
	}
	cut := func(id mandate.ID) ledger.Entry { return ledger.Entry{Kind: ledger.Cut, Mandate: id} }
	intent := func(id mandate.ID) ledger.Entry { return ledger.Entry{Kind: ledger.Intent, Mandate: id} }
	family := []ledger.Entry{grant("root", ""), grant("child", "root"), grant("sibling", "root")}

	for name, test := range map[string]struct {
		then []ledger.Entry
		flaw int64 // -1 for none
	}{
		"before the cut":         {[]ledger.Entry{intent("child"), cut("root")}, -1},
		"beside the cut":         {[]ledger.Entry{cut("child"), intent("sibling"), intent("root")}, -1},
		"after its own cut":      {[]ledger.Entry{cut("child"), intent("child")}, 4},
		"after an ancestor's":    {[]ledger.Entry{cut("root"), intent("child")}, 4},
		"a grant after the cut":  {[]ledger.Entry{cut("root"), grant("late", "child")}, 4},
		"never granted":          {[]ledger.Entry{intent("stranger")}, 3},
		"granted anew, unlinked": {[]ledger.Entry{cut("root"), grant("child", "")}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			var tree ledger.Tree
			var rows []ledger.Row
			for _, e := range slices.Concat(family, test.then) {
				e.Index = tree.Size()
				encoded, err := e.Encode()
				if err != nil {
					t.Fatal(err)
				}
				rows = append(rows, ledger.Row{Index: e.Index, Entry: encoded, Hashes: tree.Append(encoded)})
			}
			audit, got := ledger.NewAudit(tree.Checkpoint()), int64(-1)
			for _, row := range rows {
				if flaw, ok := errors.AsType[*ledger.FlawError](audit.Add(row)); ok {
					got = flaw.Index
					break
				}
			}
			if got != test.flaw {
				t.Errorf("the flaw is at %d, want %d", got, test.flaw)
			}
		})
	}
}
