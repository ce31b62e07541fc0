package closure

import "slices"

// checker is the second stage: whether the bundle contradicts itself.
type checker struct {
	*Bundle
	faults    *problems
	sources   map[string]Source // of two with one ID, the last
	status    map[Domain]Status // likewise
	witnesses map[string]Witness
	first     map[string]sighting
}

// sighting is what must never change about a residual.
type sighting struct {
	class  Domain
	source string
}

// tally finds repeats.
type tally map[string]int

// second counts an ID, and is true only the second time.
func (t tally) second(id string) bool {
	t[id]++
	return t[id] == 2
}

func checkConsistency(b *Bundle, faults *problems) {
	c := checker{b, faults, map[string]Source{}, map[Domain]Status{}, map[string]Witness{}, map[string]sighting{}}
	c.scope()
	lineage, ids := newGraph(), tally{}
	for i, scan := range b.Scans {
		if faults.full() {
			return
		}
		if ids.second(scan.ID) {
			c.report(scan, Problem{"code": "DUPLICATE_SCAN_ID"})
		}
		if previous := b.Scans[max(i-1, 0)].ObservedAt; scan.ObservedAt < previous {
			c.report(scan, Problem{"code": "NON_MONOTONIC_SCAN_TIME", "observed_at_ms": scan.ObservedAt, "previous_observed_at_ms": previous})
		}
		c.observations(scan)
		c.residuals(scan)
		c.edges(scan)
		lineage.extend(scan)
	}
	if cycle := lineage.cycle(); cycle != nil {
		faults.add(Problem{"code": "LINEAGE_CYCLE", "path": cycle})
	}
}

func (c *checker) report(scan Scan, p Problem) {
	p["scan_id"] = scan.ID
	c.faults.add(p)
}

func (c *checker) scope() {
	declared, bound, used := tally{}, tally{}, map[string]bool{}
	for _, source := range c.Sources {
		c.sources[source.ID] = source
		if declared.second(source.ID) {
			c.faults.add(Problem{"code": "DUPLICATE_SOURCE_ID", "source_id": source.ID})
		}
	}
	for _, binding := range c.Bindings {
		c.status[binding.Domain] = binding.Status
		if bound.second(string(binding.Domain)) {
			c.faults.add(Problem{"code": "DUPLICATE_DOMAIN_BINDING", "domain": binding.Domain})
		}
		for _, id := range binding.SourceIDs { // only a covered domain has any
			used[id] = true
			if source, ok := c.sources[id]; !ok {
				c.faults.add(Problem{"code": "COVERED_BINDING_UNKNOWN_SOURCE", "domain": binding.Domain, "source_id": id})
			} else if !slices.Contains(source.Domains, binding.Domain) {
				c.faults.add(Problem{"code": "SOURCE_DOES_NOT_DECLARE_DOMAIN", "domain": binding.Domain, "source_id": id})
			}
		}
	}
	for _, domain := range domains {
		if c.status[domain] == "" {
			c.faults.add(Problem{"code": "MISSING_DOMAIN_BINDING", "domain": domain})
		}
	}
	for _, source := range c.Sources {
		if !used[source.ID] {
			c.faults.add(Problem{"code": "UNUSED_DECLARED_SOURCE", "source_id": source.ID})
		}
	}
}

func (c *checker) observations(scan Scan) {
	observed := tally{}
	for _, o := range scan.Observations {
		if observed.second(o.SourceID) {
			c.report(scan, Problem{"code": "DUPLICATE_SOURCE_OBSERVATION", "source_id": o.SourceID})
		}
		if source, ok := c.sources[o.SourceID]; ok {
			c.witness(scan, o, source.Contract.Type)
		} else if observed[o.SourceID] == 1 {
			c.report(scan, Problem{"code": "UNKNOWN_SOURCE_OBSERVATION", "source_id": o.SourceID})
		}
	}
	for _, source := range c.Sources {
		if observed[source.ID] == 0 {
			c.report(scan, Problem{"code": "MISSING_SOURCE_OBSERVATION", "source_id": source.ID})
		}
	}
}

func (c *checker) witness(scan Scan, o Observation, contract Stability) {
	w, id := o.Witness, o.SourceID
	allowed := contract == MonotonicBarrier
	required := allowed && o.Coverage == CoverageComplete && o.Attribution == CoverageComplete
	if w == nil && required || w != nil && !allowed {
		c.report(scan, Problem{"code": "INVALID_STABILITY_WITNESS", "source_id": id, "stability_contract": contract})
	}
	if w == nil || !allowed {
		return
	}
	previous := c.witnesses[id] // at first all zero, which nothing is below
	c.witnesses[id] = *w
	if w.CapturedAt > scan.ObservedAt {
		c.report(scan, Problem{
			"code":      "BARRIER_AFTER_SCAN",
			"source_id": id, "barrier_captured_at_ms": w.CapturedAt, "observed_at_ms": scan.ObservedAt,
		})
	}
	if w.Barrier < previous.Barrier {
		c.report(scan, Problem{
			"code":      "BARRIER_REGRESSED",
			"source_id": id, "barrier": w.Barrier, "previous_barrier": previous.Barrier,
		})
	}
	if w.ObservedThrough < previous.ObservedThrough {
		c.report(scan, Problem{
			"code":      "OBSERVED_THROUGH_REGRESSED",
			"source_id": id, "observed_through": w.ObservedThrough, "previous_observed_through": previous.ObservedThrough,
		})
	}
}

func (c *checker) residuals(scan Scan) {
	listed := tally{}
	for _, o := range scan.Observations {
		for _, r := range o.Residuals {
			if listed.second(r.ID) {
				c.report(scan, Problem{"code": "DUPLICATE_RESIDUAL_OBSERVATION", "residual_id": r.ID})
			}
			c.residual(scan, r.ID, sighting{r.Class, o.SourceID})
		}
	}
}

func (c *checker) residual(scan Scan, id string, now sighting) {
	if id == RootNode {
		c.report(scan, Problem{"code": "RESERVED_RESIDUAL_ID", "residual_id": id})
		return
	}
	if c.status[now.class] == StatusNotApplicable {
		c.report(scan, Problem{"code": "RESIDUAL_IN_NOT_APPLICABLE_DOMAIN", "residual_id": id, "domain": now.class})
	}
	if source, ok := c.sources[now.source]; ok && !slices.Contains(source.Domains, now.class) {
		c.report(scan, Problem{
			"code":        "RESIDUAL_DOMAIN_NOT_DECLARED_BY_SOURCE",
			"residual_id": id, "domain": now.class, "source_id": now.source,
		})
	}
	first, seen := c.first[id]
	if !seen {
		c.first[id] = now
		return
	}
	if now.class != first.class {
		c.report(scan, Problem{
			"code":        "RESIDUAL_CLASS_CHANGED",
			"residual_id": id, "actual_class": now.class, "expected_class": first.class,
		})
	}
	if now.source != first.source {
		c.report(scan, Problem{
			"code":        "RESIDUAL_SOURCE_CHANGED",
			"residual_id": id, "actual_source_id": now.source, "expected_source_id": first.source,
		})
	}
}

func (c *checker) edges(scan Scan) {
	for _, o := range scan.Observations {
		for _, edge := range o.Edges {
			if edge.From == edge.To {
				c.report(scan, Problem{"code": "LINEAGE_SELF_EDGE", "residual_id": edge.To})
			}
			if _, seen := c.first[edge.To]; !seen {
				c.report(scan, Problem{"code": "DANGLING_LINEAGE_TO", "residual_id": edge.To})
			}
			if _, seen := c.first[edge.From]; !seen && edge.From != RootNode {
				c.report(scan, Problem{"code": "DANGLING_LINEAGE_FROM", "residual_id": edge.From})
			}
		}
	}
}
