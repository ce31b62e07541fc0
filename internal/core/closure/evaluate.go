package closure

import "cmp"

// evaluator is the third stage: what a consistent bundle shows.
type evaluator struct {
	*Bundle
	scope              scope
	contracts          map[string]Contract
	lineage            *graph
	blockers, unknowns problems
}

func evaluate(b *Bundle) (*Result, error) {
	e := evaluator{Bundle: b, scope: newScope(b), contracts: map[string]Contract{}, lineage: newGraph()}
	for _, source := range b.Sources {
		e.contracts[source.ID] = source.Contract
	}
	last := b.Scans[len(b.Scans)-1]
	result := &Result{LatestScanID: last.ID, Bundle: b}
	for _, scan := range b.Scans {
		e.lineage.extend(scan)
		result.Passes = append(result.Passes, e.pass(scan))
	}
	if result.Passes[len(b.Scans)-1].Qualified {
		e.confirm(result.Passes)
	} else if err := e.explain(last); err != nil {
		return nil, err
	}

	var errBlockers, errUnknowns error
	result.Blockers, errBlockers = e.blockers.sorted()
	result.Unknowns, errUnknowns = e.unknowns.sorted()
	if err := cmp.Or(errBlockers, errUnknowns); err != nil {
		return nil, err
	}
	switch {
	case len(result.Blockers) > 0:
		result.Verdict = Incomplete
	case len(result.Unknowns) > 0:
		result.Verdict = Unknown
	default:
		result.Verdict, result.Certificate = Closed, e.certificate(result.Passes)
	}
	return result, nil
}

// listing is a residual and the source that reported it.
type listing struct {
	*Residual
	source string
}

// listed returns what the scan says of the cone.
func (e *evaluator) listed(scan Scan) map[string]listing {
	listed := map[string]listing{}
	for _, o := range scan.Observations {
		for i, r := range o.Residuals {
			if e.lineage.inCone(r.ID) {
				listed[r.ID] = listing{&o.Residuals[i], o.SourceID}
			}
		}
	}
	return listed
}

// pass decides whether explain would find anything, at a cost that grows with
// the scan and not with the cone.
func (e *evaluator) pass(scan Scan) Pass {
	pass := Pass{ScanID: scan.ID, ConeNodes: len(e.lineage.cone)}
	listed := e.listed(scan)
	if e.Root.Authority == AuthorityActive || len(listed) < pass.ConeNodes || len(e.gaps(scan)) > 0 {
		return pass
	}
	for _, r := range listed {
		if r.state(e.Root.ID) != finished {
			return pass
		}
	}
	pass.Qualified, pass.Signature = true, new(e.signature(listed))
	return pass
}

// explain reports why the last scan is not qualified.
func (e *evaluator) explain(scan Scan) error {
	if e.Root.Authority == AuthorityActive {
		e.blockers.add(Problem{"code": "ROOT_AUTHORITY_ACTIVE", "root_id": e.Root.ID})
	}
	for _, gap := range e.gaps(scan) {
		e.unknowns.add(gap)
	}

	// Weigh the paths before building any: in a chain they are quadratic.
	listed, size := e.listed(scan), 0
	e.lineage.route()
	for id, r := range listed {
		if r.state(e.Root.ID) != finished {
			if size += e.lineage.nodes[id].pathSize; size > MaxSize {
				return errTooManyProblems()
			}
		}
	}
	for _, n := range e.lineage.cone {
		r, ok := listed[n.id]
		if !ok {
			e.unknowns.add(Problem{"code": "NODE_NOT_REOBSERVED", "residual_id": n.id})
			continue
		}
		state, list := r.state(e.Root.ID), &e.blockers
		if state == undetermined {
			list = &e.unknowns
		}
		if state != finished {
			list.add(Problem{"code": string(state), "residual_id": n.id, "source_id": r.source, "path": n.path()})
		}
	}
	return nil
}

// gaps returns the reasons why a scan may have missed something.
func (e *evaluator) gaps(scan Scan) (gaps []Problem) {
	if e.Root.Authority == AuthorityUnknown {
		gaps = append(gaps, Problem{"code": "ROOT_AUTHORITY_UNKNOWN", "root_id": e.Root.ID})
	}
	if scan.ObservedAt < e.Root.QuiescedAt {
		gaps = append(gaps, Problem{"code": "SCAN_PRECEDES_QUIESCENCE", "scan_id": scan.ID})
	}
	for _, o := range scan.Observations {
		contract, w := e.contracts[o.SourceID], o.Witness
		for code, applies := range map[string]bool{
			"SOURCE_COVERAGE_PARTIAL":      o.Coverage == CoveragePartial,
			"SOURCE_UNAVAILABLE":           o.Coverage == CoverageUnavailable,
			"ATTRIBUTION_COVERAGE_PARTIAL": o.Attribution == CoveragePartial,
			"ATTRIBUTION_UNAVAILABLE":      o.Attribution == CoverageUnavailable,
			"UNBOUNDED_STABILITY":          contract.Type == Unbounded,
			"BARRIER_PRECEDES_QUIESCENCE":  w != nil && w.CapturedAt < e.Root.QuiescedAt,
		} {
			if applies {
				gaps = append(gaps, Problem{"code": code, "source_id": o.SourceID})
			}
		}
		behind := w != nil && w.ObservedThrough < w.Barrier
		early := contract.Type == BoundedLag && scan.ObservedAt < e.Root.QuiescedAt+*contract.MaxLag
		if behind || early {
			gaps = append(gaps, Problem{"code": "STABILITY_NOT_SATISFIED", "source_id": o.SourceID, "stability_contract": contract.Type})
		}
	}
	return gaps
}

// confirm checks a qualified last scan against the one before it.
func (e *evaluator) confirm(passes []Pass) {
	last, previous := len(passes)-1, len(passes)-2
	switch {
	case previous < 0 || !passes[previous].Qualified:
		e.unknowns.add(Problem{"code": "SECOND_CONFIRMATION_MISSING", "scan_id": passes[last].ScanID})
	case *passes[previous].Signature != *passes[last].Signature:
		e.blockers.add(Problem{"code": "CONE_NOT_STABLE", "scan_ids": []string{passes[previous].ScanID, passes[last].ScanID}})
	default:
		apart := e.Scans[last].ObservedAt - e.Scans[previous].ObservedAt
		for _, source := range e.Sources {
			if lag := source.Contract.MaxLag; lag != nil && *lag > apart {
				e.unknowns.add(Problem{"code": "BOUNDED_LAG_CONFIRMATION_WINDOW_NOT_ELAPSED", "source_id": source.ID, "required_lag_ms": *lag})
			}
		}
	}
}
