package closure

import (
	"maps"
	"slices"
)

// This file says what each digest covers.

// scope is a bundle's bindings and sources, with every list in ascending order.
type scope struct {
	bindings []map[string]any
	sources  []Source
}

func newScope(b *Bundle) scope {
	var s scope
	for _, binding := range sorted(b.Bindings, func(b Binding) Domain { return b.Domain }) {
		s.bindings = append(s.bindings, map[string]any{
			"domain":     binding.Domain,
			"source_ids": slices.SortedFunc(slices.Values(binding.SourceIDs), compareText),
			"status":     binding.Status,
		})
	}
	for _, source := range sorted(b.Sources, func(s Source) string { return s.ID }) {
		source.Domains = slices.Sorted(slices.Values(source.Domains))
		s.sources = append(s.sources, source)
	}
	return s
}

func sorted[T any, K ~string](items []T, key func(T) K) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return compareText(key(a), key(b)) })
}

// standing is a residual without its evidence, which may differ between two
// scans that agree.
type standing struct {
	Class       Domain      `json:"class"`
	Disposition Disposition `json:"disposition"`
	Effect      Effect      `json:"effect"`
	ID          string      `json:"id"`
	Source      string      `json:"owning_source"`
	Presence    Presence    `json:"presence"`
	Linkage     Linkage     `json:"root_linkage"`
	Settlement  Settlement  `json:"settlement"`
	SuccessorID *string     `json:"successor_id"`
	Acceptance  Acceptance  `json:"transfer_acceptance"`
}

// signature is equal for two scans that saw the same cone in the same state.
func (e *evaluator) signature(listed map[string]listing) string {
	residuals := make([]standing, 0, len(listed))
	for _, id := range slices.SortedFunc(maps.Keys(listed), compareText) {
		r := listed[id]
		residuals = append(residuals, standing{
			r.Class, r.Disposition, r.Effect, r.ID, r.source, r.Presence, r.Linkage, r.Settlement, r.SuccessorID, r.Acceptance,
		})
	}
	var sources []Source
	for _, source := range e.scope.sources {
		sources = append(sources, Source{ID: source.ID, Domains: source.Domains})
	}
	return digest(map[string]any{
		"profile_id":      e.ProfileID,
		"root":            map[string]any{"id": e.Root.ID, "new_business_authority": e.Root.Authority},
		"domain_bindings": e.scope.bindings,
		"sources":         sources,
		"residuals":       residuals,
		"edges":           e.lineage.edges(),
	})
}

func (e *evaluator) certificate(passes []Pass) *Certificate {
	previous, last := passes[len(passes)-2], passes[len(passes)-1]
	status := map[Domain]Status{}
	for _, binding := range e.Bindings {
		status[binding.Domain] = binding.Status
	}
	return &Certificate{
		Claim:           "CLOSED within " + ProfileID + " and the declared source contracts.",
		ConeDigest:      *last.Signature,
		ConeNodes:       last.ConeNodes,
		DomainStatus:    status,
		BundleDigest:    digest(e.Bundle),
		ProfileID:       e.ProfileID,
		RootID:          e.Root.ID,
		TerminalScanIDs: [2]string{previous.ScanID, last.ScanID},
		ScopeDigest: digest(map[string]any{
			"spec_version":    e.SpecVersion,
			"profile_id":      e.ProfileID,
			"time_basis":      e.TimeBasis,
			"root_id":         e.Root.ID,
			"domain_bindings": e.scope.bindings,
			"sources":         e.scope.sources,
		}),
	}
}
