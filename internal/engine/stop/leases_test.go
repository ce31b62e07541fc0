package stop_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (w *world) lease(m *mandate.Mandate, holder string) {
	_, _, err := w.Store.Lease(m.ID, holder)
	check(err)
}

func TestNoReportSaysStoppedWhileALeaseIsOpen(t *testing.T) {
	w := newWorld(t)
	root := w.grant("")
	m := w.grant(root.ID)
	w.lease(root, "above")
	w.lease(w.grant(""), "elsewhere")
	w.lease(m, "edge")
	w.lease(w.grant(m.ID), "<proxy>")
	w.Exclusions = []string{"edge: an exclusion covers no open lease"}

	r := w.stop(m, report.Incomplete)
	if len(r.Leases) != 2 || len(r.Gaps) != 2 || r.Gaps[1].Owner != "edge" {
		t.Fatalf("leases %+v, gaps %+v", r.Leases, r.Gaps)
	}
	files := w.evidence(m, r.Entry)
	if !bytes.Contains(files["bundle.json"].Data, []byte(`"lease-`)) || !bytes.Contains(files["report.html"].Data, []byte("<td>&lt;proxy&gt;<td><code>")) {
		t.Error("the bundle or the page lacks a lease")
	}
	must(w.Store.Release(r.Leases[1].Mandate, "edge", "")) // below its lease
	must(w.Store.Release(m.ID, "<proxy>", ""))
	w.stop(m, report.Incomplete)
	must(w.Store.Revoke(t.Context(), root.ID, "ada", ""))
	must(w.Store.Release(root.ID, "edge", ""))
	w.stop(m, report.Stopped)
}

func TestALeaseThatRanOutLeavesItsCallsInFlight(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	w.lease(m, "edge")
	w.Exclusions = []string{"edge: its calls end within a second"}
	must(w.Stop(t.Context(), store.StopRequest{Mandate: m.ID, By: "ada"}, time.Hour)) // until it runs out
	if r := w.stop(m, report.Stopped); len(r.Gaps) != 1 || r.Leases[0].State != report.LeaseExcluded {
		t.Errorf("leases %+v, gaps %+v", r.Leases, r.Gaps)
	}
	w.Exclusions = nil
	w.stop(m, report.Undecided)
	must(w.Store.Release(m.ID, "edge", ""))
	w.stop(m, report.Stopped)
}
