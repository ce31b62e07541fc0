package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// LeaseState is how a lease stands. Only entries move it, and no date does.
type LeaseState string

// The states of a lease.
const (
	LeaseOpen     LeaseState = "open"     // its holder may still let calls in
	LeaseLapsed   LeaseState = "lapsed"   // it lets none in, but some may be in flight
	LeaseExcluded LeaseState = "excluded" // it has lapsed, and an exclusion covers those
	LeaseReleased LeaseState = "released" // by its holder's word, it refuses and has none in flight
)

// Lease is an outside enforcer's leave to let a mandate's calls through, with all its renewals.
type Lease struct {
	Holder   string     `json:"holder"`
	Mandate  mandate.ID `json:"mandate"`
	State    LeaseState `json:"state"`
	Entry    int64      `json:"entry"`
	Lapsed   int64      `json:"lapsed,omitzero"`
	Released int64      `json:"released,omitzero"`
}

// Standing says for people what its state rests on.
func (l Lease) Standing() string {
	switch l.State {
	case LeaseReleased:
		return fmt.Sprint("released by its holder at entry ", l.Released)
	case LeaseExcluded:
		return fmt.Sprintf("ran out by entry %d; an exclusion covers calls in flight", l.Lapsed)
	case LeaseLapsed:
		return fmt.Sprintf("ran out by entry %d; calls may be in flight", l.Lapsed)
	default:
		return "open"
	}
}

// lease follows the leases of the tree. A release may name a mandate above it.
func (f *Fold) lease(n *node, e *ledger.Entry) {
	switch {
	case n == nil:
	case e.Kind == ledger.Release:
		n.releasedBy = append(n.releasedBy, Event{Entry: e.Index, By: e.By})
	case e.Kind == ledger.Lease && n.inside:
		f.barred(n, e)
		n.leases = append(n.leases, Lease{Holder: e.By, Mandate: n.ID, Entry: e.Index})
	case e.Kind == ledger.Lapse:
		if i := slices.IndexFunc(n.leases, func(l Lease) bool { return l.Holder == e.ID }); i >= 0 {
			n.leases[i].Lapsed = e.Index
		}
	}
}

// listLeases needs the tree.
func (f *Fold) listLeases() {
	for _, m := range f.r.Tree {
		for _, l := range f.nodes[m.ID].leases {
			for n := f.nodes[m.ID]; n != nil; n = n.parent {
				for _, release := range n.releasedBy {
					if release.By == l.Holder && release.Entry > l.Entry {
						l.Released = min(release.Entry, cmp.Or(l.Released, release.Entry))
					}
				}
			}
			l.State = f.leaseAt(l, f.r.Entry)
			f.r.Leases = append(f.r.Leases, l)
		}
	}
}

// leaseAt returns a lease's state in the ledger of that size.
func (f *Fold) leaseAt(l Lease, size int64) LeaseState {
	switch _, excluded := f.run.Exclusion(l.Holder); {
	case l.Released != 0 && l.Released < size:
		return LeaseReleased
	case l.Lapsed == 0 || l.Lapsed >= size:
		return LeaseOpen
	case excluded:
		return LeaseExcluded
	}
	return LeaseLapsed
}

func (f *Fold) leaseResidual(l Lease, size int64) closure.Residual {
	r := ended(fmt.Sprint("lease-", l.Entry), closure.DomainAuthority)
	switch f.leaseAt(l, size) {
	case LeaseOpen:
		r.Effect, r.Linkage = closure.EffectActive, closure.LinkageLive
	case LeaseLapsed:
		r.Effect = closure.EffectUnknown
	default:
	}
	return r
}

const gapLease = "lease"

// leaseGaps is [Fold.pastGaps] for outside enforcers. Each owns its own.
func (f *Fold) leaseGaps() (excluded []Gap, blind bool) {
	byHolder := map[string]map[LeaseState]int{}
	for _, l := range f.r.Leases {
		if byHolder[l.Holder] == nil {
			byHolder[l.Holder] = map[LeaseState]int{}
		}
		byHolder[l.Holder][l.State]++
	}
	for _, holder := range slices.Sorted(maps.Keys(byHolder)) {
		release := fmt.Sprintf("It can confirm that it refuses and has none in flight, with POST /v1/mandates/%s/release", f.r.Mandate)
		if n := byHolder[holder][LeaseOpen]; n > 0 {
			f.r.gap(gapLease, holder, "The enforcer %s holds %s, and may still let calls through. %s. Then run the stop again, with a wait of more than %v.",
				holder, phrase.Count(n, "open lease", "open leases"), release, mandate.LeaseFor+mandate.ClockMargin)
		}
		if n := byHolder[holder][LeaseLapsed]; n > 0 {
			blind = true
			f.r.gap(gapLease, holder, `The enforcer %s has not released %s that ran out, so calls that it let in may be in flight. %s. Or check it yourself, and add an exclusion that begins with "%[1]s:".`,
				holder, phrase.Count(n, "lease", "leases"), release)
		}
		if n := byHolder[holder][LeaseExcluded]; n > 0 {
			exclusion, _ := f.run.Exclusion(holder)
			excluded = append(excluded, Gap{gapLease, fmt.Sprintf("The enforcer %s has not released %s that ran out. An exclusion covers its calls in flight: “%s”.",
				holder, phrase.Count(n, "lease", "leases"), exclusion), holder})
		}
	}
	return excluded, blind
}

// sayEnforcers adds to the statement what rests on fences and leases.
func (r *Report) sayEnforcers(say func(string, ...any)) {
	fenced, leases := 0, map[LeaseState]int{}
	for _, it := range r.Items {
		if !it.FencedAt.IsZero() {
			fenced++
		}
	}
	for _, l := range r.Leases {
		leases[l.State]++
	}
	if fenced > 0 {
		say("%s on a server's fence: a look-up found nothing once the permit's deadline was past by a clock margin of %v, and the server is trusted to refuse it since.",
			phrase.Count(fenced, "outcome rests", "outcomes rest"), mandate.ClockMargin)
	}
	if len(r.Leases) > 0 {
		say("Outside enforcers held %s, of which they say that they have released %d; what they let through is not in the ledger.", phrase.Count(len(r.Leases), "lease", "leases"), leases[LeaseReleased])
	}
	if n := leases[LeaseLapsed] + leases[LeaseExcluded]; n > 0 {
		say("%s out unreleased, if no enforcer keeps an answer beyond its %v and a clock margin of %v.", phrase.Count(n, "lease ran", "leases ran"), mandate.LeaseFor, mandate.ClockMargin)
	}
}
