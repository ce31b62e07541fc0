package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/testenv"
	"github.com/proviso-gate/proviso/verify"
)

// These tests hold the ledger's key, as a dishonest operator would.
var key = must(ledger.NewKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))

func grant(id, parent mandate.ID) ledger.Entry {
	return ledger.Entry{Kind: ledger.Grant, Mandate: id, Terms: &mandate.Terms{Name: "agent", Parent: parent, Tools: must(tool.ParseGlobs("*"))}}
}

func step(kind ledger.Kind, id action.ID, state action.State) ledger.Entry {
	return ledger.Entry{Kind: kind, Mandate: "man_child", Action: id, Tool: "bank/pay", State: state}
}

// story is the lines of a ledger in which man_a is stopped, with more entries after its cut.
func story(afterCut ...ledger.Entry) (lines []evidence.Line) {
	entries := slices.Concat([]ledger.Entry{
		grant("man_root", ""), grant("man_other", ""), grant("man_a", "man_root"), grant("man_child", "man_a"),
		step(ledger.Proposal, "act_queued", action.Queued), step(ledger.Intent, "act_lost", action.Started), step(ledger.Intent, "act_paid", action.Started),
		{Kind: ledger.Cut, Mandate: "man_a", By: "ada"},
		step(ledger.Cancellation, "act_queued", action.Cancelled), step(ledger.Outcome, "act_lost", action.Unresolved), step(ledger.Outcome, "act_paid", action.Done),
	}, afterCut, []ledger.Entry{{Kind: ledger.Incident, Mandate: "man_a", ID: "inc_1", By: "ada"}, {Kind: ledger.Report, Mandate: "man_a", ID: "inc_1"}})

	jobs := report.Source{Name: "jobs", Contract: closure.Contract{Type: closure.BoundedLag, MaxLag: new(int64(0))}}
	answer := must(report.ParseAnswer([]byte(`{"complete":true,"items":[{"id":"7","state":"cancelled"}]}`), jobs))
	scan := report.Scan{Size: int64(len(entries) - 1), Readings: []report.Reading{{Answer: answer}}}
	seen := must((&report.Run{Version: 1, Sources: []report.Source{jobs}, Scans: []report.Scan{scan, scan}}).Payloads())
	for i, e := range entries {
		var line evidence.Line
		e.Index, e.Time, e.Digests = int64(i), time.Date(2030, 1, 1, 0, 0, i, 0, time.UTC), map[ledger.PayloadName]string{}
		for name, data := range seen {
			if p := (ledger.Payload{Name: name, Data: data}); e.Kind == ledger.Report {
				line.Payloads, e.Digests[name] = append(line.Payloads, p), p.Digest()
			}
		}
		slices.SortFunc(line.Payloads, func(a, b ledger.Payload) int { return strings.Compare(string(a.Name), string(b.Name)) })
		line.Entry = must(e.Encode())
		lines = append(lines, line)
	}
	return lines
}

// export signs the lines, and gives only the hashes of those that are hidden.
func export(lines []evidence.Line, hidden ...int) []byte {
	var tree ledger.Tree
	var body []byte
	for i, line := range lines {
		if tree.Append(line.Entry); slices.Contains(hidden, i) {
			line = evidence.Line{Skip: 1, Hash: tlog.RecordHash(line.Entry)}
		}
		body = line.Append(body)
	}
	return append(evidence.Header(must(key.Sign(tree.Checkpoint()))), body...)
}

// folder signs the report that an export gives, after an edit of its files.
func folder(export []byte, edit func(map[string][]byte)) (fstest.MapFS, error) {
	r := must(evidence.NewReader(bytes.NewReader(export), key.PublicKey))
	manifest := evidence.Manifest{Mandate: "man_a", Entry: r.Checkpoint.Size - 1, Files: map[string][sha256.Size]byte{}}
	fold := report.NewFold(r.Checkpoint, manifest.Mandate, manifest.Entry)
	if err := r.Each(fold.Add); err != nil {
		return nil, err
	}
	_, files, err := fold.Finish()
	if err != nil {
		return nil, err
	}
	if files["ledger.jsonl"] = export; edit != nil {
		edit(files)
	}
	signed := fstest.MapFS{}
	for name, data := range files {
		manifest.Files[name], signed[name] = sha256.Sum256(data), &fstest.MapFile{Data: data}
	}
	signed["manifest.txt"] = &fstest.MapFile{Data: must(key.SignText(manifest.Text()))}
	return signed, nil
}

func invalid(t *testing.T, err error, why string) {
	t.Helper()
	if !errors.Is(err, verify.ErrInvalid) || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want it invalid because %s", err, why)
	}
}

func errorOf(_ verify.Result, err error) error { return err }

func TestSignedFalseClaimIsInvalid(t *testing.T) {
	for _, c := range []struct{ file, truth, lie string }{
		{"report.json", `"status": "unknown"`, `"status": "stopped"`},
		{"report.json", `"disposition": "unknown"`, `"disposition": "prevented"`},
		{"report.json", `"applied": 1`, `"applied": 0`},
		{"report.json", `"verdict": "UNKNOWN"`, `"verdict": "CLOSED"`},
		{"report.json", "is NOT shown", "is shown"},
		{"bundle.json", `"settlement":"UNKNOWN"`, `"settlement":"SETTLED"`},
		{"sources/jobs.scan-2.json", "cancelled", "gone"},
		{"ledger.jsonl", `"state":"uncertain"`, `"state":"not_sent"`},
		{"ledger.jsonl", `cancelled\"`, `gone\"`},
		{"sources/more.scan-1.json", "", "{}"},
	} {
		files := must(folder(export(story()), func(files map[string][]byte) {
			files[c.file] = bytes.Replace(files[c.file], []byte(c.truth), []byte(c.lie), 1)
		}))
		if _, err := verify.Report(files, key.String()); !errors.Is(err, verify.ErrInvalid) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNothingMayFollowTheCut(t *testing.T) {
	for _, e := range []ledger.Entry{step(ledger.Intent, "act_x", action.Started), step(ledger.Proposal, "act_x", action.Queued), grant("man_x", "man_child")} {
		lines := story(e)
		invalid(t, errorOf(verify.Report(must(folder(export(lines), nil)), key.String())), "after its cut, entry 7")
		invalid(t, errorOf(verify.Export(bytes.NewReader(export(lines)), key.String())), "after its cut, entry 7")
	}
}

func TestNoEntryThatMattersCanBeLeftOut(t *testing.T) {
	lines := story(step(ledger.Intent, "act_x", action.Started))
	for hidden, why := range map[int]string{11: "could be hidden", 0: "the parent of man_a, is left out"} {
		// The forger's own fold would refuse, so the other files are of the whole.
		files, err := folder(export(lines, hidden), nil)
		if err != nil {
			files = must(folder(export(lines), func(files map[string][]byte) { files["ledger.jsonl"] = export(lines, hidden) }))
		}
		invalid(t, errorOf(verify.Report(files, key.String())), why)
		invalid(t, errorOf(verify.Export(bytes.NewReader(export(lines, hidden)), key.String())), "leaves out entries")
	}
	must(verify.Report(must(folder(export(story(), 1), nil)), key.String()))

	whole := export(lines)
	short := bytes.Join(bytes.SplitAfter(whole, []byte("\n"))[:12], nil)
	invalid(t, errorOf(verify.Export(bytes.NewReader(short), key.String())), "there are 11 entries, but the signed checkpoint has 14")
}

func TestOnlyTheCheckersKeyCounts(t *testing.T) {
	files := must(folder(export(story()), nil))
	other := must(ledger.NewKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))))
	invalid(t, errorOf(verify.Report(files, other.String())), "not signed by the key "+other.Name())
	invalid(t, errorOf(verify.Export(bytes.NewReader(export(story())), other.String())), "not signed by the key")
	invalid(t, errorOf(verify.Report(files, other.String())), "proviso ledger key --all")
	invalid(t, errorOf(verify.Export(bytes.NewReader(export(story())), other.String())), "proviso ledger key --all")
	for _, keys := range [][]string{nil, {"proviso/x"}} {
		if _, err := verify.Report(files, keys...); err == nil || errors.Is(err, verify.ErrInvalid) {
			t.Errorf("%q: got %v", keys, err)
		}
	}

	signed := files["manifest.txt"].Data
	if _, err := key.Open(signed); err == nil {
		t.Error("a manifest passes for a checkpoint")
	}
	respelt := bytes.Clone(signed)
	respelt[len(respelt)-3]++ // in bits that base64 does not use
	cosigned := must(other.SignText("other\n"))
	for why, manifest := range map[string][]byte{
		"not the manifest":  must(key.Sign(ledger.Checkpoint{})),
		"respelt":           respelt,
		"another was added": slices.Concat(signed, cosigned[len("other\n\n"):]),
	} {
		files["manifest.txt"] = &fstest.MapFile{Data: manifest}
		invalid(t, errorOf(verify.Report(files, key.String())), why)
	}
}

func TestExportAsAnEditorSavesIt(t *testing.T) {
	clean := export(story())
	want := must(verify.Export(bytes.NewReader(clean), key.String()))
	saved := "\uFEFF" + strings.ReplaceAll(string(clean), "\n", "\r\n") + "\r\n"
	if got, err := verify.Export(strings.NewReader(saved), key.String()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestNewerVersionIsNotCalledInvalid(t *testing.T) {
	newer := bytes.Replace(export(story()), []byte(`"version":1`), []byte(`"version":2`), 1)
	if _, err := verify.Export(bytes.NewReader(newer), key.String()); !errors.Is(err, evidence.ErrNewer) || errors.Is(err, verify.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestItStaysSmall(t *testing.T) {
	out := must(exec.CommandContext(t.Context(), testenv.Need(t, "go"), "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output())
	got := strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(string(out)))), " ")
	if want := "github.com/go-json-experiment/json github.com/proviso-gate/proviso golang.org/x/mod"; got != want {
		t.Errorf("it depends on %s, want only %s", got, want)
	}
}

// FuzzSignedLedger signs whatever it is given, so it reaches the fold itself.
func FuzzSignedLedger(f *testing.F) {
	lines := story(step(ledger.Late, "act_lost", action.Done), step(ledger.Transfer, "act_queued", action.Transferred))
	for i, line := range lines {
		f.Add(uint(i), line.Entry, lines[len(lines)-1].Payloads[0].Data)
	}
	f.Fuzz(func(t *testing.T, at uint, entry, scans []byte) {
		changed := slices.Clone(lines)
		last := &changed[len(changed)-1]
		last.Payloads = slices.Clone(last.Payloads)
		before := last.Payloads[0].Digest()
		last.Payloads[0].Data = scans
		last.Entry = bytes.Replace(last.Entry, []byte(before), []byte(last.Payloads[0].Digest()), 1)
		if i := at % uint(len(changed)); len(entry) > 0 && &changed[i] != last {
			changed[i].Entry = entry
		}
		_, _ = verify.Export(bytes.NewReader(export(changed)), key.String())
		if files, err := folder(export(changed), nil); err == nil {
			if _, err := verify.Report(files, key.String()); err != nil && !strings.Contains(err.Error(), "after its cut") {
				t.Errorf("a report was made that does not verify: %v", err)
			}
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
