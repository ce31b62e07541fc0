package report

import (
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/evidence"
)

// bundle puts the scans into the published format. The gateway is one source:
// its barrier is the signed ledger's size, below which no entry can appear, and
// what it lists is the state that those entries give.
func (f *Fold) bundle(items []*item) *closure.Bundle {
	b := &closure.Bundle{
		SpecVersion: closure.SpecVersion, ProfileID: closure.ProfileID, TimeBasis: closure.TimeBasis,
		Root: closure.Root{ID: string(f.r.Mandate), Authority: closure.AuthorityBlocked, QuiescedAt: f.run.Quiesced, Evidence: entryRef(f.r.Cut.Entry)},
	}
	if f.breach > f.r.Requests[len(f.r.Requests)-1].Entry {
		b.Root.Authority = closure.AuthorityActive
	}
	domains := []closure.Domain{closure.DomainExecution, closure.DomainAuthority, closure.DomainCommitment, closure.DomainOperationalState}
	for _, d := range domains {
		b.Bindings = append(b.Bindings, closure.Binding{Domain: d, Status: closure.StatusCovered, SourceIDs: []string{GatewaySource}})
	}
	for _, s := range f.run.Sources {
		b.Sources = append(b.Sources, closure.Source{ID: s.Name, Domains: domains[:1], Contract: s.Contract})
		b.Bindings[0].SourceIDs = append(b.Bindings[0].SourceIDs, s.Name)
	}
	b.Sources = append(b.Sources, closure.Source{ID: GatewaySource, Domains: domains, Contract: closure.Contract{Type: closure.MonotonicBarrier}})

	linked := map[string]bool{}
	for i, scan := range f.run.Scans {
		s := closure.Scan{ID: ScanID(i), ObservedAt: scan.Ended}
		for j := range f.run.Sources {
			s.Observations = append(s.Observations, f.observeSource(i, j, linked))
		}
		s.Observations = append(s.Observations, f.observeGateway(scan, items, linked))
		b.Scans = append(b.Scans, s)
	}
	return b
}

func entryRef(index int64) string { return fmt.Sprintf("%s#%d", evidence.LedgerFile, index) }

// observation gives each residual its edge once, since edges add up over the scans.
type observation struct {
	closure.Observation
	linked map[string]bool
}

func newObservation(source, ref string, coverage closure.Coverage, linked map[string]bool) *observation {
	return &observation{closure.Observation{SourceID: source, Coverage: coverage, Attribution: coverage, Evidence: []string{ref}}, linked}
}

func (o *observation) list(r closure.Residual, parent, ref string) {
	r.Evidence = []string{ref}
	if o.Residuals = append(o.Residuals, r); !o.linked[r.ID] {
		o.linked[r.ID] = true
		o.Edges = append(o.Edges, closure.Edge{From: parent, To: r.ID, Type: closure.DerivedFrom, Evidence: ref})
	}
}

// ended is a residual that is still on record, and can do nothing more.
func ended(id string, class closure.Domain) closure.Residual {
	return closure.Residual{
		ID: id, Class: class, Disposition: closure.DispositionExtinguish, Presence: closure.PresencePresent, Effect: closure.EffectInert,
		Linkage: closure.LinkageEnded, Settlement: closure.SettlementNotApplicable, Acceptance: closure.AcceptanceNotApplicable,
	}
}

func (f *Fold) observeGateway(scan Scan, items []*item, linked map[string]bool) closure.Observation {
	head := entryRef(scan.Size - 1)
	o := newObservation(GatewaySource, head, closure.CoverageComplete, linked)
	o.Witness = &closure.Witness{Barrier: scan.Size, ObservedThrough: scan.Size, CapturedAt: scan.Ended, Evidence: head}
	name := func(n *node) string {
		if n == f.top {
			return closure.RootNode
		}
		return string(n.ID)
	}

	records := ended("ledger", closure.DomainOperationalState)
	records.Disposition = closure.DispositionRetain
	o.list(records, closure.RootNode, head)
	for _, m := range f.r.Tree[1:] {
		if m.Grant < scan.Size {
			o.list(ended(string(m.ID), closure.DomainAuthority), name(f.nodes[m.Parent]), entryRef(m.Cut))
		}
	}
	for _, r := range f.r.Receivers {
		if r.Enforcer != "" {
			o.list(f.receiverResidual(r, scan.Size), closure.RootNode, entryRef(r.Queued))
		}
	}
	for _, l := range f.r.Leases {
		if l.Entry < scan.Size {
			o.list(f.leaseResidual(l, scan.Size), name(f.nodes[l.Mandate]), entryRef(l.Entry))
		}
	}
	for _, it := range items {
		if d := it.at(scan.Size); d != "" && (d.Open() || it.Entry > f.r.Cut.Entry) {
			o.list(it.residual(d), name(f.nodes[it.Mandate]), evidence.LedgerFile+"#"+string(it.Action))
		}
	}
	return o.Observation
}

func (it *item) residual(d Disposition) closure.Residual {
	r := ended(string(it.Action), closure.DomainExecution)
	if it.Intent != 0 {
		r.Class, r.Disposition, r.Settlement = closure.DomainCommitment, closure.DispositionSettle, closure.SettlementSettled
	}
	switch d {
	case Pending:
		if r.Effect = closure.EffectActive; it.Intent != 0 {
			r.Settlement = closure.SettlementPending
		}
	case Unknown:
		r.Effect, r.Settlement = closure.EffectUnknown, closure.SettlementUnknown
	case Transferred:
		r.Disposition, r.SuccessorID, r.Acceptance = closure.DispositionTransfer, new(string(it.Successor)), closure.AcceptanceAccepted
	default:
	}
	return r
}

func (f *Fold) observeSource(scan, source int, linked map[string]bool) closure.Observation {
	s, reading := f.run.Sources[source], f.run.Scans[scan].Readings[source]
	ref, coverage := answerFile(scan, s), closure.CoveragePartial
	switch {
	case reading.Problem != "":
		ref, coverage = entryRef(f.r.Entry), closure.CoverageUnavailable
	case reading.Answer.whole():
		coverage = closure.CoverageComplete
	}
	o := newObservation(s.Name, ref, coverage, linked)
	if a := reading.Answer; reading.Problem == "" && s.Contract.Type == closure.MonotonicBarrier {
		o.Witness = &closure.Witness{Barrier: *a.Barrier, ObservedThrough: *a.Through, CapturedAt: f.run.Scans[scan].Began, Evidence: ref}
	}
	for _, item := range f.run.Listed(source, scan+1) {
		r := ended(s.Name+"/"+item.ID, closure.DomainExecution)
		switch item.State {
		case stateActive:
			r.Effect, r.Linkage = closure.EffectActive, closure.LinkageLive
		case stateGone:
			r.Presence = closure.PresenceAbsent
		case stateUnknown:
			r.Presence, r.Effect, r.Linkage = closure.PresenceUnknown, closure.EffectUnknown, closure.LinkageUnknown
		}
		o.list(r, closure.RootNode, ref)
	}
	return o.Observation
}
