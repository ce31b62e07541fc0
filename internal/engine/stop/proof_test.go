package stop_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/export"
	"github.com/proviso-gate/proviso/verify"
)

func (w *world) proof(id action.ID, payloads bool) []byte {
	var proof bytes.Buffer
	check(must(export.Action(w.Context(), w.Store, id, payloads))(&proof))
	return proof.Bytes()
}

func TestEveryByteOfAnActionsProofCounts(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	var ids []action.ID
	for range 6 {
		first, second := w.start(m), w.start(m)
		ids = append(ids, w.settle(first, action.Applied), w.settle(second, action.Applied))
	}
	key := w.key()
	for _, id := range ids {
		history := must(w.Store.History(t.Context(), id))
		r, err := verify.Action(bytes.NewReader(w.proof(id, false)), key)
		if err != nil || r.Action != string(id) || !slices.Equal(r.Proven, []int64{history[0].Index, history[1].Index}) {
			t.Fatalf("got %+v, %v", r, err)
		}
	}
	data := w.proof(ids[4], true)
	changes(data, func(at int, changed []byte) {
		if _, err := verify.Action(bytes.NewReader(changed), key); err == nil {
			t.Fatalf("it is valid with byte %d changed", at)
		}
	})
	if !bytes.Contains(data, []byte("private")) || bytes.Contains(w.proof(ids[4], false), []byte("private")) || bytes.Contains(data, []byte(ids[5])) {
		t.Error("it is to have arguments only on request, and nothing of another action")
	}
	if _, err := export.Action(t.Context(), w.Store, "act_none", false); !errors.Is(err, store.ErrNoAction) {
		t.Errorf("for no action: %v", err)
	}
}

func TestAProofAndAnExportDoNotPassForEachOther(t *testing.T) {
	w := newWorld(t)
	proof, export := w.proof(w.settle(w.start(w.grant("")), action.Applied), false), w.export(false)
	_, asExport := verify.Export(bytes.NewReader(proof), w.key())
	_, asProof := verify.Action(bytes.NewReader(export), w.key())
	_, renamed := verify.Action(strings.NewReader(strings.Replace(string(export), "proviso-ledger", "proviso-action", 1)), w.key())
	for i, err := range []error{asExport, asProof, renamed} {
		if !errors.Is(err, verify.ErrInvalid) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}
