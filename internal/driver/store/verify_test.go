package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// elevenEntries is a grant and five payments, each an intent and an outcome.
func elevenEntries(t *testing.T) (*world, *store.Store) {
	w := newWorld(t)
	s := w.open()
	m := w.grant(s, "")
	for i := range 5 {
		must(pay(s, m, fmt.Sprintf(`{"amount":%d}`, i)))
	}
	return w, s
}

func wantFlaw(t *testing.T, err error, index int64, words string) {
	t.Helper()
	flaw, ok := errors.AsType[*ledger.FlawError](err)
	if !ok || flaw.Index != index || !strings.Contains(flaw.Problem, words) {
		t.Fatalf("got %#v; want a flaw at entry %d that says %q", err, index, words)
	}
}

func TestVerifyNamesTheEntry(t *testing.T) {
	for name, test := range map[string]struct {
		tamper string
		index  int64
		words  string
	}{
		"flipped":          {`UPDATE ledger SET entry = replace(entry, 'applied', 'rejected') WHERE idx = 4`, 4, "entry 4 was changed"},
		"garbled":          {`UPDATE ledger SET entry = x'ff00' WHERE idx = 4`, 4, "entry 4 was changed"},
		"hash flipped":     {`UPDATE ledger SET hashes = zeroblob(32) WHERE idx = 6`, 6, "entry 6 was changed"},
		"hash cut":         {`UPDATE ledger SET hashes = substr(hashes, 1, 32) WHERE idx = 7`, 6, "entries 6 to 7"},
		"dropped":          {`DELETE FROM ledger WHERE idx = 5`, 5, "entry 5 is missing"},
		"first dropped":    {`DELETE FROM ledger WHERE idx = 0`, 0, "entry 0 is missing"},
		"last dropped":     {`DELETE FROM ledger WHERE idx = 10`, 10, "entry 10 is missing"},
		"all dropped":      {`DELETE FROM ledger`, 0, "entry 0 is missing"},
		"gap closed":       {`DELETE FROM ledger WHERE idx = 5; UPDATE ledger SET idx = idx - 1 WHERE idx > 5`, 5, "entry 5 is out of order"},
		"reordered":        {`UPDATE ledger SET idx = 99 WHERE idx = 3; UPDATE ledger SET idx = 3 WHERE idx = 8; UPDATE ledger SET idx = 8 WHERE idx = 99`, 3, "entry 3 is out of order"},
		"put before":       {`INSERT INTO ledger SELECT -1, action, entry, hashes FROM ledger WHERE idx = 1`, 0, "index -1"},
		"filed elsewhere":  {`UPDATE ledger SET action = 'act_other' WHERE idx = 2`, 2, "entry 2 was changed"},
		"payload changed":  {`UPDATE payloads SET data = CAST('{"amount":9}' AS BLOB) WHERE part / 1000000 = 3 AND name = 'args'`, 3, "entry 3 has a changed payload"},
		"payload added":    {`INSERT INTO payloads VALUES (999, 'note', zeroblob(16), x'41')`, 0, "entry 0 has a changed payload"},
		"payload dropped":  {`DELETE FROM payloads WHERE part / 1000000 = 3`, 3, "entry 3 has lost a payload"},
		"mandate widened":  {`UPDATE mandates SET mandate = replace(mandate, '"tools":[', '"tools":["other/*",')`, 0, "on other terms"},
		"head forged":      {`UPDATE head SET checkpoint = replace(checkpoint, char(10) || '11', char(10) || '10'), size = 10`, 0, "checkpoint cannot be trusted"},
		"head wiped":       {`UPDATE head SET checkpoint = '', size = 0, peaks = x''`, 0, "not covered by a signed checkpoint"},
		"head dropped":     {`DELETE FROM head`, 0, "head is missing"},
		"head's size off":  {`UPDATE head SET size = 9`, 0, "checkpoint cannot be trusted"},
		"head's peaks off": {`UPDATE head SET peaks = zeroblob(96)`, 0, "checkpoint cannot be trusted"},
	} {
		t.Run(name, func(t *testing.T) {
			w, s := elevenEntries(t)
			if summary, err := s.Verify(t.Context(), nil); err != nil || summary.Entries != 11 {
				t.Fatalf("before tampering: %v, %v", summary, err)
			}
			w.exec(test.tamper)
			_, err := s.Verify(t.Context(), nil)
			wantFlaw(t, err, test.index, test.words)
		})
	}
}

func TestVerifyFindsAnUndoneCut(t *testing.T) {
	w, s := elevenEntries(t)
	must(s.Revoke(t.Context(), must(s.MandatePage(t.Context(), "", 1))[0], "operator", ""))
	w.exec(`UPDATE mandates SET cut = NULL`)
	_, err := s.Verify(t.Context(), nil)
	wantFlaw(t, err, 11, "no longer has that cut")
}

// Someone with the database but not the key can make every hash fit.
func TestARewrittenHistoryIsNeverSigned(t *testing.T) {
	w, s := elevenEntries(t)
	var tree ledger.Tree
	for _, e := range must(s.Entries(t.Context(), 0, 100)) {
		if e.Index == 4 {
			e.Outcome = "rejected"
		}
		encoded := must(e.Encode())
		w.exec(`UPDATE ledger SET entry = ?, hashes = ? WHERE idx = ?`, string(encoded), tree.Append(encoded), e.Index)
	}
	_, err := s.Verify(t.Context(), nil)
	wantFlaw(t, err, 0, "entries 0 to 10 do not match the signed checkpoint")

	other := w.open()
	w.exec(`UPDATE head SET peaks = ?`, tree.Peaks())
	for name, s := range map[string]*store.Store{"busy": s, "idle": other} {
		if err := s.RecordPolicy("v2", []byte("x"), nil, false); !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("the %s store wrote on top of it: %v", name, err)
		}
	}
	restarted := store.Open(must(w.database()), w.keys, w.now)
	if err := restarted.Enlist(); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a new process wrote on top of it: %v", err)
	}
	w.ok(restarted.Close())
}

func TestOnlyAKeptCheckpointShowsARollback(t *testing.T) {
	w, s := elevenEntries(t)
	w.exec(`CREATE TABLE old_head AS SELECT * FROM head`)
	m := w.grant(s, "")
	must(s.Revoke(t.Context(), m.ID, "test", ""))
	kept := must(s.Checkpoint(t.Context()))
	w.exec(`DELETE FROM ledger WHERE idx > 10; DELETE FROM head; INSERT INTO head SELECT * FROM old_head`)

	if _, err := s.Verify(t.Context(), nil); err != nil {
		t.Fatalf("the old state is valid in itself, yet: %v", err)
	}
	_, err := s.Verify(t.Context(), nil, kept)
	wantFlaw(t, err, 11, "entry 11 is missing")
	if err := s.Ready(t.Context()); !errors.Is(err, store.ErrRolledBack) {
		t.Errorf("the process that saw the longer ledger goes on: %v", err)
	}

	// Nor does it help to grow the ledger back to its length.
	restarted := w.open()
	w.ok(restarted.RecordPolicy("v2", []byte("x"), nil, false))
	w.ok(restarted.RecordPolicy("v3", []byte("x"), nil, false))
	_, err = restarted.Verify(t.Context(), nil, kept)
	wantFlaw(t, err, 0, "do not match the signed checkpoint")
}
