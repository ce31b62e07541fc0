package stop_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

type items = map[action.ID]report.Disposition

func TestOneIncidentFromCutToStopped(t *testing.T) {
	w := newWorld(t)
	root, other := w.grant(""), w.grant("")
	child := w.grant(root.ID)
	paid, queued, moved := w.settle(w.start(root), action.Applied), w.enqueue(child), w.enqueue(root)
	flying, unsent := w.start(child), w.start(root)
	lost, accepted, late := w.settle(w.start(root), action.Uncertain), w.settle(w.start(root), action.Accepted), w.start(root)
	w.settle(late, action.Uncertain)
	w.settle(w.start(root), action.NotSent) // over before the cut, with no effect
	w.start(other)

	want := items{
		paid: report.CompletedEarlier, queued: report.Prevented, moved: report.Prevented, flying.Action: report.Pending,
		unsent.Action: report.Pending, lost: report.Unknown, accepted: report.Pending, late.Action: report.Unknown,
	}
	first := w.stop(root, report.Incomplete)
	if w.want(first, want); first.OpenAtCut != 5 || first.Applied != 0 || first.StillUncertain != 5 || first.Unlisted != 1 || len(first.Tree) != 2 {
		t.Errorf("got %+v", first)
	}

	refused := w.start(child)
	want[w.settle(flying, action.Applied)], want[w.settle(unsent, action.NotSent)] = report.CompletedAfterCut, report.Prevented
	check(w.Store.Finish(accepted, action.Answer{Outcome: action.Rejected}, nil))
	check(w.Store.Late(late, action.Answer{Outcome: action.Applied}))
	must(w.Store.Accept(t.Context(), must(w.Store.Offer(t.Context(), root.ID, other.ID, []action.ID{moved}, "ada", "")).ID, other.ID))
	want[accepted], want[late.Action], want[moved] = report.CompletedAfterCut, report.CompletedAfterCut, report.Transferred
	w.want(w.stop(root, report.Undecided), want)

	check(w.Store.Resolve(lost, action.Applied, "grace", "on the statement"))
	reversal := w.settle(w.start(other), action.Applied)
	check(w.Store.FollowUp(flying.Action, reversal, "treasury", "ada", "refunded"))
	want[lost] = report.Attested
	r := w.stop(root, report.Stopped)
	got := w.want(r, want)
	if r.Incident != first.Incident || r.Cut != first.Cut || len(r.Requests) != 3 || r.Owner != "ada" || r.Verdict != closure.Closed ||
		r.OpenAtCut != 5 || r.Applied != 3 || r.StillUncertain != 0 || refused != nil || r.Refused != 1 || len(r.LateAnswers) != 1 {
		t.Errorf("got %+v", r)
	}
	for id, words := range map[action.ID]string{
		lost:          "grace states that it was applied: “on the statement”",
		flying.Action: "applied; reversed by " + string(reversal) + "; treasury answers for it: “refunded”",
		late.Action:   "applied, known by a late answer",
	} {
		if it := got[id]; it.Detail() != words {
			t.Errorf("got %q, want %q", it.Detail(), words)
		}
	}
	if again := string(must(w.Report(t.Context(), root.ID, first.Entry))); again != string(must(first.Marshal())) {
		t.Errorf("the first report has since become %s", again)
	}
}

func TestRetryThatWaitedWasOpenAtTheCut(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	p := proposal(m)
	p.Action, p.Queued, p.Idempotent = w.enqueue(m), true, true
	w.settle(must(w.Store.Commit(p)).Permit, action.Uncertain)
	r := w.stop(m, report.Undecided)
	if w.want(r, items{p.Action: report.Unknown}); r.OpenAtCut != 1 || r.StillUncertain != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestCutsAboveAndBelow(t *testing.T) {
	w := newWorld(t)
	root := w.grant("")
	w.settle(w.start(root), action.Uncertain) // above the mandate that is stopped
	middle := w.grant(root.ID)
	leaf := w.grant(middle.ID)
	flying, queued := w.start(leaf), w.enqueue(leaf)
	early := must(w.Store.Revoke(t.Context(), leaf.ID, "ada", ""))
	w.settle(flying, action.Applied)
	between := w.settle(w.start(middle), action.Applied)
	above := must(w.Store.Revoke(t.Context(), root.ID, "grace", "all of it"))

	r := w.stop(middle, report.Stopped)
	w.want(r, items{flying.Action: report.CompletedAfterCut, queued: report.Prevented, between: report.CompletedEarlier})
	if r.Cut.Entry != above.Cut || r.Cut.Mandate != root.ID || r.Cut.Note != "all of it" || r.Tree[1].Cut != early.Cut || r.OpenAtCut != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestContradictionIsAGapForGood(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	p := w.start(m)
	check(w.Store.Resolve(w.settle(p, action.Uncertain), action.Rejected, "grace", "not on the statement"))
	w.stop(m, report.Stopped)
	check(w.Store.Late(p, action.Answer{Outcome: action.Applied}))
	w.want(w.stop(m, report.Undecided), items{p.Action: report.CompletedAfterCut})
	check(w.Store.FollowUp(p.Action, "", "treasury", "ada", ""))
	if r := w.stop(m, report.Stopped); len(r.Gaps) != 1 || r.Gaps[0].Kind != "contradiction" || r.Gaps[0].Owner != "treasury" {
		t.Errorf("got %+v", r.Gaps)
	}
}

func TestLongHistoryIsBounded(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	old, lost := w.settle(w.start(m), action.Applied), w.settle(w.start(m), action.Uncertain)
	many := func(n int, do func()) {
		var running sync.WaitGroup
		for range n {
			running.Go(do)
		}
		running.Wait()
	}
	many(report.MaxEarlier+50, func() { w.settle(w.start(m), action.Applied) })
	newest := w.settle(w.start(m), action.Applied)
	must(w.Store.Revoke(t.Context(), m.ID, "ada", ""))
	many(report.MaxRefusals+5, func() { w.start(m) })

	r := w.stop(m, report.Undecided)
	if len(r.Items) != report.MaxEarlier+1 || r.Items[0].Action != lost || r.Items[len(r.Items)-1].Action != newest || r.Unlisted != 52 ||
		r.Refused != report.MaxRefusals+5 || len(r.Refusals) != report.MaxRefusals {
		t.Errorf("%d items, %d unlisted, %d refusals of %d", len(r.Items), r.Unlisted, len(r.Refusals), r.Refused)
	}
	check(w.Store.FollowUp(old, "", "treasury", "ada", ""))
	r = w.stop(m, report.Undecided)
	if last := r.Items[len(r.Items)-1]; last.Action != old || last.Disposition != report.CompletedEarlier || r.Unlisted != 51 || r.OpenAtCut != 1 {
		t.Errorf("an old action that was followed up: %+v, with %d unlisted", last, r.Unlisted)
	}
}

func TestWaitEndsWithTheAnswer(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	p := w.start(m)
	go func() {
		for must(w.Store.LastIncident(t.Context())) == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		w.settle(p, action.Applied)
	}()
	if data := must(w.Stop(t.Context(), store.StopRequest{Mandate: m.ID, By: "ada"}, time.Hour)); !strings.Contains(string(data), `"status": "stopped"`) {
		t.Errorf("got %s", data)
	}
}

func TestCutStandsWhenTheRestFails(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	_, err := w.Stop(t.Context(), store.StopRequest{Mandate: m.ID, By: "ada", Owner: "two\nlines"}, 0)
	if err == nil || !strings.Contains(err.Error(), "that cut stands") || w.start(m) != nil {
		t.Errorf("got %v", err)
	}
}

func TestReportSaysThatRulesWereOnlyObserved(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	denied := proposal(m)
	denied.Observe, denied.Grounds.Verdict = true, action.Deny
	w.settle(must(w.Store.Commit(denied)).Permit, action.Applied)
	w.settle(w.start(m), action.Applied)
	if r := w.stop(m, report.Stopped); r.Observed != 1 || !strings.Contains(r.Statement, "1 attempt was made in observe mode") {
		t.Errorf("got %d, and %s", r.Observed, r.Statement)
	}
}
