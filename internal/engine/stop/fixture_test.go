package stop_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/export"
	"github.com/proviso-gate/proviso/internal/engine/stop"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/verify"
)

// world is a real state, in which the test plays the gateway.
type world struct {
	*testing.T
	*stop.Stopper
	dir     string
	sources []source.Source
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	state := must(gateway.OpenState(t.Context(), &gateway.Config{State: w.dir}))
	t.Cleanup(func() { check(state.Close()) })
	check(state.Enlist())
	w.Stopper = &stop.Stopper{Store: state.Store, Sources: func() []source.Source {
		for i := range w.sources {
			w.sources[i].Log = slog.New(slog.DiscardHandler)
		}
		return w.sources
	}}
	return w
}

func (w *world) grant(parent mandate.ID) *mandate.Mandate {
	m, _, err := w.Store.Grant(mandate.Terms{Name: "agent", Parent: parent, Tools: must(tool.ParseGlobs("*"))}, "ada")
	check(err)
	return &m
}

func proposal(m *mandate.Mandate) *store.Proposal {
	n := rand.Uint64()
	ref := strconv.FormatUint(n, 10)
	return &store.Proposal{
		Action: action.NewID(time.Now(), n), Mandate: m, Tool: "bank/pay",
		Args: []byte(`{"private":"` + ref + `"}`), Fingerprint: action.NewFingerprint("bank/pay", map[string]any{"private": ref}),
		Grounds: action.Grounds{Decision: action.Decision{Verdict: action.Allow}}, Withdrawn: func() bool { return false },
	}
}

// start commits a call. It has no permit if that is refused.
func (w *world) start(m *mandate.Mandate) *store.Permit {
	return must(w.Store.Commit(proposal(m))).Permit
}

func (w *world) settle(p *store.Permit, outcome action.Outcome) action.ID {
	check(w.Store.Settle(p, action.Answer{Outcome: outcome}, nil))
	return p.Action
}

func (w *world) enqueue(m *mandate.Mandate) action.ID {
	p := proposal(m)
	return must(w.Store.Enqueue(store.Order{
		Action: p.Action, Mandate: m, Tool: p.Tool, Args: p.Args, Fingerprint: p.Fingerprint, Deadline: time.Now().Add(time.Hour), Tries: 3,
	})).Action
}

// stop requires a status, of the report and of its evidence as verify sees it.
func (w *world) stop(m *mandate.Mandate, want report.Status) *report.Report {
	w.Helper()
	data := must(w.Stop(w.Context(), store.StopRequest{Mandate: m.ID, By: "ada"}, 0))
	r := new(report.Report)
	check(json.Unmarshal(data, r))
	if r.Status != want || (len(r.Gaps) == 0) && want != report.Stopped {
		w.Fatalf("want %s, with a gap unless that is stopped: %s", want, data)
	}
	files := w.evidence(m, r.Entry)
	if result, err := verify.Report(files, w.key()); err != nil || result.Status != string(want) || !bytes.Equal(files["report.json"].Data, data) {
		w.Fatalf("its evidence gives %+v, %v", result, err)
	}
	return r
}

func (w *world) key() string {
	key, _, err := w.Store.Key(w.Context())
	check(err)
	return key.String()
}

func (w *world) evidence(m *mandate.Mandate, entry int64) fstest.MapFS {
	var data bytes.Buffer
	check(must(w.Evidence(w.Context(), m.ID, entry))(&data))
	archive, files := must(zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))), fstest.MapFS{}
	for _, file := range archive.File {
		files[file.Name] = &fstest.MapFile{Data: must(fs.ReadFile(archive, file.Name))}
	}
	return files
}

func (w *world) export(payloads bool) []byte {
	var data bytes.Buffer
	check(must(export.Ledger(w.Context(), w.Store, payloads))(&data))
	return data.Bytes()
}

// want requires exactly these items, and returns them.
func (w *world) want(r *report.Report, want map[action.ID]report.Disposition) map[action.ID]report.Item {
	w.Helper()
	items := map[action.ID]report.Item{}
	for _, it := range r.Items {
		if items[it.Action] = it; it.Disposition != want[it.Action] {
			w.Errorf("%+v: want %q", it, want[it.Action])
		}
	}
	if len(items) != len(want) {
		w.Errorf("there are %d items, want %d", len(items), len(want))
	}
	return items
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
