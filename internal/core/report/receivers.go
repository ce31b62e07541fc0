package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// ReceiverState is how far a receiver of signals is known to have got with the cut.
type ReceiverState string

// The states of a receiver.
const (
	Queued       ReceiverState = "queued"       // its signals are durable, and not all taken
	Acknowledged ReceiverState = "acknowledged" // it answered 202 to each, which says only that it has them
	Enforced     ReceiverState = "enforced"     // by its enforcer's own word, it refuses and has nothing in flight
)

// Receiver is one that is told of the cut. Each step has the entry that records it.
type Receiver struct {
	Name         string        `json:"name"`
	State        ReceiverState `json:"state"`
	Enforcer     string        `json:"enforcer,omitzero"` // without one it is only informed
	Queued       int64         `json:"queued"`
	Acknowledged int64         `json:"acknowledged,omitzero"`
	Enforced     int64         `json:"enforced,omitzero"`
}

// Standing says for people what its state rests on.
func (r Receiver) Standing() string {
	text := fmt.Sprintf("queued at entry %d; not acknowledged", r.Queued)
	if r.Acknowledged != 0 {
		text = fmt.Sprintf("queued at entry %d; acknowledged at entry %d", r.Queued, r.Acknowledged)
	}
	switch {
	case r.Enforced != 0:
		return fmt.Sprintf("%s; %s confirmed at entry %d that it enforces the cut", text, r.Enforcer, r.Enforced)
	case r.Enforcer != "":
		return fmt.Sprintf("%s; %s has not confirmed that it enforces the cut", text, r.Enforcer)
	}
	return text + "; it has no enforcer, so what it does is not known"
}

// signal follows what was queued for each receiver at a mandate's cut.
func (n *node) signal(e *ledger.Entry) {
	switch {
	case n == nil:
	case e.Kind == ledger.Signal:
		if n.signals == nil {
			n.signals = map[string]*Receiver{}
		}
		n.signals[e.ID] = &Receiver{Name: e.ID, Enforcer: e.Owner, Queued: e.Index}
	case e.Kind == ledger.Acknowledgement && n.signals[e.ID] != nil:
		n.signals[e.ID].Acknowledged = e.Index
	}
}

// listReceivers needs the tree. A descendant that was cut earlier had its own
// signals, and a receiver has got only as far as it has with all of them.
func (f *Fold) listReceivers() {
	all := map[string]*Receiver{}
	both := func(a, b int64) int64 { // the later of two entries, if there are both
		if a == 0 || b == 0 {
			return 0
		}
		return max(a, b)
	}
	for _, m := range f.r.Tree {
		n := f.nodes[m.ID]
		signals := n.signals
		if n == f.top { // whose cut may be an ancestor's
			signals = f.nodes[f.r.Cut.Mandate].signals
		}
		for name, s := range signals {
			r := cmp.Or(all[name], new(*s))
			r.Acknowledged = both(r.Acknowledged, s.Acknowledged)
			switch released := n.released(s.Enforcer); {
			case s.Enforcer == "":
			case all[name] == nil || r.Enforcer == "" || r.Enforced != 0 && released == 0:
				r.Enforcer, r.Enforced = s.Enforcer, released
			default:
				r.Enforced = both(r.Enforced, released)
			}
			all[name] = r
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		switch r.State = Queued; {
		case r.Enforced != 0:
			r.State = Enforced
		case r.Acknowledged != 0:
			r.State = Acknowledged
		}
		f.r.Receivers = append(f.r.Receivers, *r)
	}
}

// released returns the first entry in which an enforcer released the mandate or an ancestor.
func (n *node) released(by string) (first int64) {
	for ; n != nil; n = n.parent {
		for _, release := range n.releasedBy {
			if release.By == by {
				first = min(release.Entry, cmp.Or(first, release.Entry))
			}
		}
	}
	return first
}

func (f *Fold) receiverResidual(r Receiver, size int64) closure.Residual {
	residual := ended("receiver-"+r.Name, closure.DomainAuthority)
	if _, excluded := f.run.Exclusion(r.Name); !excluded && (r.Enforced == 0 || r.Enforced >= size) {
		residual.Effect = closure.EffectUnknown
	}
	return residual
}

const gapReceiver = "receiver"

// receiverGaps is [Fold.pastGaps] for the receivers that have an enforcer.
func (f *Fold) receiverGaps() (excluded []Gap, blind bool) {
	for _, r := range f.r.Receivers {
		if r.Enforcer == "" || r.Enforced != 0 {
			continue
		}
		problem := fmt.Sprintf("The receiver %s has neither acknowledged the cut's signals nor confirmed that it enforces the cut.", r.Name)
		if r.State == Acknowledged {
			problem = fmt.Sprintf("The receiver %s has acknowledged the cut's signals, but has not confirmed that it enforces the cut.", r.Name)
		}
		if exclusion, found := f.run.Exclusion(r.Name); found {
			excluded = append(excluded, Gap{gapReceiver, fmt.Sprintf("%s An exclusion covers that: “%s”.", problem, exclusion), r.Enforcer})
			continue
		}
		blind = true
		f.r.gap(gapReceiver, r.Enforcer, `%s It can do so with POST /v1/mandates/%s/release. Or check it yourself, and add an exclusion that begins with "%s:".`, problem, f.r.Mandate, r.Name)
	}
	return excluded, blind
}

func (r *Report) sayReceivers(say func(string, ...any)) {
	states := map[ReceiverState]int{}
	for _, receiver := range r.Receivers {
		states[receiver.State]++
	}
	if len(r.Receivers) > 0 {
		say("Of %s of signals, %d confirmed enforcing the cut, %d only acknowledged it, and for %d it is still queued.",
			phrase.Count(len(r.Receivers), "receiver", "receivers"), states[Enforced], states[Acknowledged], states[Queued])
	}
}
