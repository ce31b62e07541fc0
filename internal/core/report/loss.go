package report

import (
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

const gapLoss = "rollback"

// loss follows the rollbacks since the grant. Each may have taken with it attempts,
// leases and children of the tree, of which the ledger then knows nothing.
func (f *Fold) loss(e *ledger.Entry) {
	switch {
	case f.top == nil:
	case e.Kind == ledger.Rollback:
		f.rolledBack = true
	case e.Kind == ledger.Recovery:
		f.rolledBack, f.recoveries = false, append(f.recoveries, *e)
	}
}

// lossGaps is [Fold.pastGaps] for those.
func (f *Fold) lossGaps() (excluded []Gap, blind bool) {
	if blind = f.rolledBack; blind {
		f.r.gap(gapLoss, "", "The database was restored or rolled back, and has not been recovered. Run `proviso state recover`, and then the stop again.")
	}
	for _, e := range f.recoveries {
		name := fmt.Sprint("recovery-", e.Index)
		problem := fmt.Sprintf("The database lost entries before its recovery at entry %d. Attempts and leases of this tree may be among them.", e.Index)
		if exclusion, found := f.run.Exclusion(name); found {
			excluded = append(excluded, Gap{gapLoss, fmt.Sprintf("%s An exclusion covers that: “%s”.", problem, exclusion), ""})
		} else {
			blind = true
			f.r.gap(gapLoss, "", `%s Check the servers' and enforcers' own records, then add an exclusion that begins with "%s:".`, problem, name)
		}
	}
	return excluded, blind
}

func (r *Report) sayLoss(say func(string, ...any)) {
	if slices.ContainsFunc(r.Gaps, func(g Gap) bool { return g.Kind == gapLoss }) {
		say("The database was restored or rolled back after the grant: all this is true of the entries that remain, and the mandate may have been cut earlier, and have acted since, in those that were lost.")
	}
}
