package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Hosted is an executor's run that was going at the cut. Its directives are items.
type Hosted struct {
	Action  action.ID  `json:"action"`
	Mandate mandate.ID `json:"mandate"` // its own
	Tool    tool.Name  `json:"tool"`
	Tier    plan.Tier  `json:"tier"`
	Module  string     `json:"module"`
	Steps   int        `json:"steps"`
	Began   int64      `json:"began"`
	Ended   int64      `json:"ended,omitzero"`
}

// Standing says for people how far it got.
func (h Hosted) Standing() string {
	end := "can plan no more"
	if h.Ended != 0 {
		end = fmt.Sprint("ended at entry ", h.Ended)
	}
	return fmt.Sprintf("tier %d; made %s, and %s", h.Tier, phrase.Count(h.Steps, "step", "steps"), end)
}

// host follows the runs of the tree. The end of one may be recorded above the
// tree, since its action is its caller's.
func (f *Fold) host(n *node, e *ledger.Entry) {
	switch h := f.hosted[e.Action]; {
	case e.Kind == ledger.Run && n != nil && n.inside && e.Executor != nil:
		f.hosted[e.Action] = &Hosted{Action: e.Action, Mandate: e.Mandate, Tool: e.Tool, Tier: e.Executor.Tier, Module: e.Executor.Module, Began: e.Index}
		if e.Executor.Tier != plan.Certified {
			f.native[e.Tool] = max(f.native[e.Tool], e.Executor.Tier)
		}
	case h == nil:
	case e.Kind == ledger.Step:
		h.Steps++
	case e.Kind != ledger.Outcome || e.State.InDoubt():
	case f.r.Cut.Entry == 0:
		delete(f.hosted, e.Action)
	default:
		h.Ended = e.Index
	}
}

// nativeGaps is [Fold.pastGaps] for programs that could act without the gateway.
func (f *Fold) nativeGaps() (excluded []Gap, blind bool) {
	for _, h := range f.hosted {
		f.r.Runs = append(f.r.Runs, *h)
	}
	slices.SortFunc(f.r.Runs, func(a, b Hosted) int { return int(a.Began - b.Began) })
	for _, name := range slices.Sorted(maps.Keys(f.native)) {
		problem := fmt.Sprintf("%s ran as a native program (tier %d), which could have acted without the gateway and may still. This report cannot vouch for it.", name, f.native[name])
		if exclusion, found := f.run.Exclusion(string(name)); found {
			excluded = append(excluded, Gap{gapNative, fmt.Sprintf("%s An exclusion covers that: “%s”.", problem, exclusion), ""})
		} else {
			blind = true
			f.r.gap(gapNative, "", `%s Check its machine, then add an exclusion that begins with "%s:".`, problem, name)
		}
	}
	return excluded, blind
}

const gapNative = "native"
