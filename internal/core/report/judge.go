package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// Finish returns the report, and those of its files that follow from the ledger.
// It fails unless the lines were the signed ledger's.
func (f *Fold) Finish() (*Report, map[string][]byte, error) {
	if err := f.proof.Finish(); err != nil {
		return nil, nil, err
	}
	if f.run == nil {
		return nil, nil, evidence.Flaw("entry %d, the report's own, is missing", f.r.Entry)
	}
	r := &f.r
	r.Sources, r.Exclusions, r.Processes, r.Scans = f.run.Sources, f.run.Exclusions, f.run.Processes, len(f.run.Scans)
	r.Window.Waited, r.Window.Clocks = f.run.Waited, clocks
	r.Audit.Passed = r.Audit.Problem == ""
	for n := f.top.parent; n != nil; n = n.parent {
		r.Ancestors = append(r.Ancestors, n.ID)
	}
	f.list(f.top)
	f.listLeases()
	f.listReceivers()
	items := f.trim(f.sorted())
	f.count(items)

	files := f.run.answers()
	files[evidence.BundleFile] = append(f.bundle(items).Marshal(), '\n')
	f.judge(files[evidence.BundleFile])
	r.Statement = r.statement()
	var err error
	files[evidence.ReportFile], err = r.Marshal()
	return r, files, err
}

func (f *Fold) list(n *node) {
	n.Cut = n.cut().Entry
	f.r.Tree = append(f.r.Tree, n.Mandate)
	for _, child := range n.children {
		f.list(child)
	}
}

func (f *Fold) count(items []*item) {
	r := &f.r
	r.Counts, r.Items, r.Unlisted = map[Disposition]int{}, make([]Item, len(items)), f.actions-len(items)
	for _, d := range dispositions {
		r.Counts[d] = 0
	}
	for i, it := range items {
		r.Items[i] = it.Item
		r.Counts[it.Disposition]++
		if !it.flying && !it.State.InDoubt() || it.StartedAfterCut > r.Cut.Entry {
			continue
		}
		switch r.OpenAtCut++; {
		case it.State == action.Done:
			r.Applied++
		case it.Disposition.Open():
			r.StillUncertain++
		}
	}
}

func (r *Report) gap(kind, owner, format string, args ...any) {
	r.Gaps = append(r.Gaps, Gap{kind, fmt.Sprintf(format, args...), cmp.Or(owner, r.Owner)})
}

// judge finds the gaps and the status. Stopped takes a closed bundle, a passing
// audit, and no gap that is still to be closed.
func (f *Fold) judge(bundle []byte) {
	r := &f.r
	if !r.Audit.Passed {
		r.gap("audit", "", "The ledger fails its audit: %s. No later run can mend that.", r.Audit.Problem)
	}
	f.itemGaps()
	r.performerGaps()
	excluded, blind := f.pastGaps()
	vouched, unseen := f.nativeGaps()
	excluded, blind = append(excluded, vouched...), blind || unseen
	lapsed, unreleased := f.leaseGaps()
	excluded, blind = append(excluded, lapsed...), blind || unreleased
	covered, unconfirmed := f.receiverGaps()
	excluded, blind = append(excluded, covered...), blind || unconfirmed
	answered, lost := f.lossGaps()
	excluded, blind = append(excluded, answered...), blind || lost
	for i := range r.Sources {
		blind = f.sourceGaps(i) || blind
	}
	f.past.Add(f.run)
	r.Outside = f.past.outside()
	result, err := closure.Verify(bundle)
	switch {
	case err != nil:
		r.gap("bundle", "", "The scans are void, as when a source's barrier goes backwards: %v.", err)
	case result.Verdict != closure.Closed && len(r.Gaps) == 0:
		r.gap("unconfirmed", "", "The last two scans do not show the same, with nothing open. Run the stop again.")
		fallthrough
	default:
		r.Verdict = result.Verdict
	}

	switch {
	case !r.Audit.Passed:
		r.Status = Incomplete
	case r.Verdict == closure.Closed && len(r.Gaps) == 0:
		r.Status = Stopped
	case r.Verdict == closure.Incomplete && !blind:
		r.Status = Incomplete
	default:
		r.Status = Undecided
	}
	// The rest stay on record, but somebody answers for them.
	for _, g := range excluded {
		r.gap(g.Kind, g.Owner, "%s", g.Text)
	}
	for _, it := range r.Items {
		if it.Conflict != 0 && !it.contradicted() {
			r.gap("contradiction", it.FollowUps[len(it.FollowUps)-1].Owner, "Entry %d contradicts an earlier outcome of %s. It has been followed up.", it.Conflict, it.Action)
		}
	}
}

func (f *Fold) itemGaps() {
	r := &f.r
	if n := r.Counts[Pending]; n > 0 {
		r.gap("pending", "", "%s still under way, and may yet take effect. Run the stop again later.", phrase.Count(n, "action is", "actions are"))
	}
	if n := r.ownUnknown(); n > 0 {
		r.gap("unknown", "", "%s may or may not have taken effect. Check with the server, then record what you find with `proviso action resolve`.", phrase.Count(n, "action", "actions"))
	}
	if f.run.Unfollowed != "" && r.StillUncertain > 0 {
		r.gap("unfollowed", "", "No gateway was running, so no server was asked what became of its work: %s.", f.run.Unfollowed)
	}
	for _, it := range r.Items {
		if it.contradicted() {
			r.gap("contradiction", "", "Entry %d contradicts an earlier outcome of %s. Check with the server, then name who answers for it with `proviso action follow-up`.", it.Conflict, it.Action)
		}
	}
}

// sourceGaps reports whether the source failed.
func (f *Fold) sourceGaps(i int) (failed bool) {
	r, s, n := &f.r, f.run.Sources[i], len(f.run.Scans)
	gap := func(format string, args ...any) {
		r.gap("source", s.Owner, "The source %s %s.", s.Name, fmt.Sprintf(format, args...))
	}
	if failure := f.run.failure(i); failure != "" {
		failed = true
		gap("%s", failure)
	}
	if s.Contract.Type == closure.Unbounded {
		gap("declares neither a lag nor a barrier, so work may appear in it at any time")
	}
	byState := map[string]int{}
	for _, item := range f.run.Listed(i, n) {
		byState[item.State]++
	}
	if byState[stateActive] > 0 {
		gap("has %s, to be ended there", phrase.Count(byState[stateActive], "active item", "active items"))
	}
	if byState[stateUnknown] > 0 && !failed {
		gap("does not say what became of %s; it must answer for every id under \"known\", if only with the state \"gone\"", phrase.Count(byState[stateUnknown], "item", "items"))
	}
	return failed
}

const clocks = "Order is that of the ledger's index, and rests on no clock. " +
	"Dates are from the clock of whichever process wrote each entry; nothing bounds their error, and servers' clocks were not read. " +
	"Scans are timed on one monotonic clock."

func (r *Report) statement() string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+" ", args...) }
	if say("Mandate %s", r.Mandate); len(r.Tree) > 1 {
		say("and its %s were", phrase.Count(len(r.Tree)-1, "descendant", "descendants"))
	} else {
		say("was")
	}
	say("cut at ledger entry %d.", r.Cut.Entry)
	if r.Audit.Passed {
		say("Up to entry %d, no attempt started after the cut.", r.Entry)
	} else {
		say("The ledger FAILS its audit, with %s after a cut: %s.", phrase.Count(r.StartedAfterCut, "attempt", "attempts"), r.Audit.Problem)
	}
	if n := r.Counts[Prevented]; n > 0 {
		say("%s prevented.", phrase.Count(n, "action was", "actions were"))
	}
	if n := r.Counts[Transferred]; n > 0 {
		say("%s transferred to other authority, which this stop does not bind.", phrase.Count(n, "action was", "actions were"))
	}
	if r.OpenAtCut > 0 {
		say("%s under way at the cut, of which %d took effect and %s uncertain.", phrase.Count(r.OpenAtCut, "action was", "actions were"), r.Applied, phrase.Count(r.StillUncertain, "remains", "remain"))
	}
	if r.Applied > 0 {
		say("Whether a server acted before or after the cut is not known.")
	}
	if n := r.Counts[Attested]; n > 0 {
		say("%s on a person's statement alone.", phrase.Count(n, "outcome rests", "outcomes rest"))
	}
	r.sayLoss(say)
	r.sayEnforcers(say)
	r.sayReceivers(say)
	since := map[string]int{}
	for _, o := range r.Outside {
		if o.WasActive {
			since[o.State]++
		}
	}
	if n := since[stateFinished]; n > 0 {
		say("%s since finished, by the source's word.", phrase.Count(n, "outside item was active after the cut and has", "outside items were active after the cut and have"))
	}
	if n := since[stateGone]; n > 0 {
		say("%s now gone, by the source's word, and may have acted.", phrase.Count(n, "outside item was active after the cut and is", "outside items were active after the cut and are"))
	}
	if slices.ContainsFunc(r.Gaps, func(g Gap) bool { return g.Kind == gapExcluded }) {
		say("An exclusion puts out of scope what a source left in doubt in an earlier run.")
	}
	if len(r.Runs) > 0 {
		say("%s going at the cut, and could plan nothing after it.", phrase.Count(len(r.Runs), "run of an executor was", "runs of executors were"))
	}
	if slices.ContainsFunc(r.Gaps, func(g Gap) bool { return g.Kind == gapNative }) {
		say("Native programs ran as executors, and this report cannot vouch for what they did.")
	}
	r.sayPerformers(say)
	if r.Observed > 0 {
		say("%s made in observe mode, where no rule holds a call back.", phrase.Count(r.Observed, "attempt was", "attempts were"))
	}
	if r.Status == Stopped {
		say("Two scans in a row found nothing open, so within its scope the work has stopped.")
	} else {
		say("The work is NOT shown to have stopped: the status is %s, with %s.", r.Status, phrase.Count(len(r.Gaps), "gap", "gaps"))
	}
	say("The scope is what passed through this gateway, and %s, with %s.", phrase.Count(len(r.Sources), "declared source", "declared sources"), phrase.Count(len(r.Exclusions), "stated exclusion", "stated exclusions"))
	say("The report says nothing of credentials or routes that the agent has elsewhere, and a stop undoes no effect.")
	return strings.TrimSpace(text.String())
}
