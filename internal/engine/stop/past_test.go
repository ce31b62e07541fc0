package stop_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/stop"
)

// onlyGap requires one gap, of a kind and with these words.
func (w *world) onlyGap(r *report.Report, kind string, words ...string) {
	w.Helper()
	for _, want := range words {
		if len(r.Gaps) != 1 || r.Gaps[0].Kind != kind || r.Gaps[0].Owner != "platform" || !strings.Contains(r.Gaps[0].Text, want) {
			w.Fatalf("got %+v, want a %s gap with %q", r.Gaps, kind, want)
		}
	}
}

// answerKnown gives a state to each ID that it is asked about.
func (w *world) answerKnown(state string) {
	w.serve(func(out http.ResponseWriter, in *http.Request) {
		var q report.Question
		check(json.UnmarshalRead(in.Body, &q))
		var listed []report.Listed
		for _, id := range q.Known {
			listed = append(listed, report.Listed{ID: id, State: state})
		}
		check(json.MarshalWrite(out, map[string]any{"complete": true, "items": listed}))
	})
}

func TestRemovedSourceStillOwes(t *testing.T) {
	for name, c := range map[string]struct {
		declare func(*world)
		status  report.Status
	}{
		"active":     {func(w *world) { w.answer(holding("active")) }, report.Incomplete},
		"failed":     {func(w *world) { w.answer("") }, report.Undecided},
		"incomplete": {func(w *world) { w.answer(`{"complete":false,"items":[]}`) }, report.Undecided},
		"behind":     {func(w *world) { withBarrier(w.answer(at(7, 6))) }, report.Undecided},
		"backwards":  {func(w *world) { withBarrier(w.answer(at(7, 7), at(6, 7))) }, report.Undecided},
		"unbounded":  {func(w *world) { w.answer(nothing).Contract = closure.Contract{Type: closure.Unbounded} }, report.Undecided},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			m := w.grant("")
			c.declare(w)
			w.stop(m, c.status)
			w.answer(nothing).Name = "renamed"
			w.onlyGap(w.stop(m, report.Undecided), "source", "jobs is no longer declared", `"jobs: shut down and checked"`)
			w.sources, w.Exclusions = nil, []string{"jobs2: another", "jobs are fine"}
			w.stop(m, report.Undecided)
			w.Exclusions = []string{"jobs: switched off"}
			w.onlyGap(w.stop(m, report.Stopped), "excluded", "no longer declared", "jobs: switched off")

			w.Exclusions = nil
			w.stop(m, report.Undecided)
			w.answerKnown("cancelled")
			w.stop(m, report.Stopped)
			w.sources = nil
			w.stop(m, report.Stopped)
		})
	}
}

func TestDescendantsReportsAreCarried(t *testing.T) {
	w := newWorld(t)
	root, other := w.grant(""), w.grant("")
	w.answer(holding("active"))
	w.stop(w.grant(root.ID), report.Incomplete)
	w.answer(nothing)
	w.stop(other, report.Stopped)
	w.stop(root, report.Undecided)
	w.answerKnown("cancelled")
	w.stop(root, report.Stopped)
}

func TestChildsAnswerDoesNotMakeUpForTheParents(t *testing.T) {
	w := newWorld(t)
	root := w.grant("")
	child := w.grant(root.ID)
	w.answer("")
	w.stop(root, report.Undecided)
	w.answer(nothing)
	w.stop(child, report.Stopped)
	w.sources = nil
	w.stop(root, report.Undecided)
}

func TestRunThatEndsDuringAnotherIsCarried(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	active := *w.answer(holding("active"))
	other := stop.Stopper{Store: w.Store, Sources: func() []source.Source { return []source.Source{active} }}
	var asked atomic.Bool
	w.serve(func(out http.ResponseWriter, _ *http.Request) {
		if !asked.Swap(true) {
			must(other.Stop(t.Context(), store.StopRequest{Mandate: m.ID, By: "grace"}, 0))
		}
		fmt.Fprint(out, nothing)
	})
	w.stop(m, report.Undecided)
	w.stop(m, report.Undecided)
	w.answerKnown("cancelled")
	w.stop(m, report.Stopped)
}

func TestBarrierCannotGoBackwardsBetweenRuns(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	withBarrier(w.answer(at(100, 50)))
	w.stop(m, report.Undecided)
	withBarrier(w.answer(at(5, 5)))
	for range 2 {
		w.onlyGap(w.stop(m, report.Undecided), "source", "barrier 5, though it gave 100", "exclusion")
	}
	w.Exclusions = []string{"jobs: renumbered"}
	w.onlyGap(w.stop(m, report.Stopped), "excluded", "barrier 5, though it gave 100")
	w.Exclusions = nil
	withBarrier(w.answer(at(100, 100)))
	w.stop(m, report.Stopped)
}

func TestOutsideItemThatEndedStaysInTheAccount(t *testing.T) {
	for state, words := range map[string]string{"finished": "has since finished, by the source's word", "gone": "is now gone"} {
		t.Run(state, func(t *testing.T) {
			w := newWorld(t)
			m := w.grant("")
			for _, answers := range [][]string{{holding("active"), holding(state)}, {nothing}} {
				w.answer(answers...)
				r := w.stop(m, report.Stopped)
				if len(r.Outside) != 1 || r.Outside[0].State != state || !strings.Contains(r.Statement, "1 outside item was active after the cut and "+words) {
					t.Errorf("got %+v, and %s", r.Outside, r.Statement)
				}
			}
			w.answer(holding(state))
			if r := w.stop(w.grant(""), report.Stopped); strings.Contains(r.Statement, "outside item") {
				t.Errorf("of an item that was never seen active: %s", r.Statement)
			}
		})
	}
}
