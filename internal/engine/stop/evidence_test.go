package stop_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
	"github.com/proviso-gate/proviso/verify"
)

// attested stops a child mandate whose report quotes a note.
func (w *world) attested(note string) (*mandate.Mandate, *report.Report) {
	m := w.grant(w.grant("").ID)
	check(w.Store.Resolve(w.settle(w.start(m), action.Uncertain), action.Applied, "grace", note))
	return m, w.stop(m, report.Stopped)
}

func (w *world) behindTheStore(query string, args ...any) {
	db := must(sqlite.Open(w.Context(), w.dir))
	must(db.Pool().ExecContext(w.Context(), query, args...))
	check(db.Close())
}

// changes visits the data with each byte changed in turn, and then with one more and one less.
func changes(data []byte, visit func(at int, changed []byte)) {
	changed := bytes.Clone(data)
	for i := range data {
		changed[i] ^= 1 << (i % 8)
		visit(i, changed)
		changed[i] = data[i]
	}
	visit(len(data), append(changed, '0'))
	visit(-1, data[:len(data)-2])
}

func TestEveryByteOfAReportCounts(t *testing.T) {
	w := newWorld(t)
	w.answer(holding("cancelled"))
	m, _ := w.attested("seen")
	files, key := w.evidence(m, 0), w.key()
	invalid := func(files fstest.MapFS) bool {
		_, err := verify.Report(files, key)
		return errors.Is(err, verify.ErrInvalid)
	}
	if len(files) != 7 {
		t.Fatalf("there are %d files", len(files))
	}
	for name, file := range files {
		other := maps.Clone(files)
		if delete(other, name); !invalid(other) {
			t.Errorf("it is valid without %s", name)
		}
		changes(file.Data, func(at int, changed []byte) {
			if other[name] = (&fstest.MapFile{Data: changed}); !invalid(other) {
				t.Fatalf("it is valid with byte %d of %s changed", at, name)
			}
		})
	}
	for name, matters := range map[string]bool{"sources/jobs.scan-3.json": true, "summary.html": true, "sources/.DS_Store": false} {
		other := maps.Clone(files)
		if other[name] = (&fstest.MapFile{}); invalid(other) != matters {
			t.Errorf("with %s added, invalid is %v", name, !matters)
		}
	}
}

func TestEveryByteOfAnExportCounts(t *testing.T) {
	w := newWorld(t)
	w.attested("seen")
	data, key := w.export(true), w.key()
	if r, err := verify.Export(bytes.NewReader(data), key); err != nil || r.Entries != int64(bytes.Count(data, []byte("\n"))-1) {
		t.Fatalf("got %+v, %v", r, err)
	}
	changes(data, func(at int, changed []byte) {
		if _, err := verify.Export(bytes.NewReader(changed), key); err == nil {
			t.Fatalf("it is valid with byte %d changed", at)
		}
	})
	if !bytes.Contains(data, []byte("private")) || bytes.Contains(w.export(false), []byte("private")) {
		t.Error("arguments are to be there only on request")
	}
}

func TestRotationAndErasureLeaveEvidenceValid(t *testing.T) {
	w := newWorld(t)
	m, first := w.attested("account 4711")
	old, oldExport, oldKey := w.evidence(m, 0), w.export(true), w.key()
	if _, _, err := w.Store.Rotate("ada"); err != nil || must(w.Store.EraseBefore(t.Context(), time.Now().Add(time.Hour), "ada")) == 0 {
		t.Fatal("nothing was rotated or erased: ", err)
	}
	must(verify.Report(old, w.key(), oldKey))
	must(verify.Export(bytes.NewReader(oldExport), oldKey))
	must(verify.Export(bytes.NewReader(w.export(true)), w.key()))
	if _, err := verify.Report(old, w.key()); !errors.Is(err, verify.ErrInvalid) {
		t.Errorf("with only the new key: %v", err)
	}
	if a := w.stop(m, report.Stopped).Items[0].Attestation; a.By != "grace" || !a.Erased {
		t.Errorf("got %+v", a)
	}
	again := w.evidence(m, first.Entry)
	must(verify.Report(again, w.key()))
	for name, file := range again {
		if bytes.Contains(file.Data, []byte("account 4711")) || bytes.Contains(old[name].Data, []byte("private")) {
			t.Errorf("%s has the erased note, or had arguments", name)
		}
	}
}

func TestClosedBundleIsNotEnough(t *testing.T) {
	w := newWorld(t)
	root := w.grant("")
	child := w.grant(root.ID)
	cut := must(w.Store.Revoke(t.Context(), root.ID, "ada", "")).Cut
	w.behindTheStore(`UPDATE mandates SET cut = NULL`)
	w.settle(w.start(child), action.Applied)
	w.behindTheStore(`UPDATE mandates SET cut = ? WHERE id = ?`, cut, string(root.ID))

	data := string(must(w.Stop(t.Context(), store.StopRequest{Mandate: root.ID, By: "ada"}, 0)))
	for _, want := range []string{`"status": "incomplete"`, `"started_after_cut": 1,`, `"passed": false`, string(closure.Closed)} {
		if !strings.Contains(data, want) {
			t.Errorf("no %s in %s", want, data)
		}
	}
	_, ofReport := verify.Report(w.evidence(root, 0), w.key())
	_, ofExport := verify.Export(bytes.NewReader(w.export(false)), w.key())
	for _, err := range []error{ofReport, ofExport} {
		if !errors.Is(err, verify.ErrInvalid) || !strings.Contains(err.Error(), "after its cut") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRewrittenLedgerGetsNoReportOrSignature(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	w.settle(w.start(m), action.Uncertain)
	w.stop(m, report.Undecided)
	w.behindTheStore(`UPDATE ledger SET entry = replace(entry, 'uncertain', 'not_sent')`)
	if _, err := w.Stop(t.Context(), store.StopRequest{Mandate: m.ID, By: "ada"}, 0); err == nil || !strings.Contains(err.Error(), "cannot be trusted") {
		t.Errorf("got %v", err)
	}
	if must(w.Evidence(t.Context(), m.ID, 0))(io.Discard) == nil {
		t.Error("its evidence was signed")
	}
}

func TestTextStaysTextOnThePage(t *testing.T) {
	w := newWorld(t)
	const text = "<script>alert(1)</script>\u202e"
	w.Exclusions = []string{text}
	w.answer(strings.Replace(holding("gone"), "job", text, 1))
	m, _ := w.attested(text)
	page := string(w.evidence(m, 0)["report.html"].Data)
	if strings.Contains(page, "<script") || strings.Count(page, `&lt;script&gt;alert(1)&lt;/script&gt;\u202e`) != 3 {
		t.Errorf("got %s", page)
	}
}
