package closure

// This file is the first stage: the members of each object, and their values.

func readBundle(v value) *Bundle {
	o := object(v)
	defer o.done()
	return &Bundle{
		SpecVersion: oneOf(o.take("spec_version"), SpecVersion),
		ProfileID:   oneOf(o.take("profile_id"), ProfileID),
		TimeBasis:   oneOf(o.take("time_basis"), TimeBasis),
		Root:        readRoot(o.take("root")),
		Bindings:    list(o.take("domain_bindings"), len(domains), len(domains), readBinding),
		Sources:     list(o.take("sources"), 0, many, readSource),
		Scans:       list(o.take("scans"), 1, many, readScan),
	}
}

func readRoot(v value) Root {
	o := object(v)
	defer o.done()
	return Root{
		ID:         text(o.take("id")),
		Authority:  oneOf(o.take("new_business_authority"), AuthorityBlocked, AuthorityActive, AuthorityUnknown),
		QuiescedAt: integer(o.take("quiesced_at_ms")),
		Evidence:   text(o.take("quiescence_evidence_ref")),
	}
}

func readDomain(v value) Domain { return oneOf(v, domains...) }

func readBinding(v value) Binding {
	o := object(v)
	defer o.done()
	b := Binding{
		Domain: readDomain(o.take("domain")),
		Status: oneOf(o.take("status"), StatusCovered, StatusNotApplicable),
	}
	ids, evidence := o.take("source_ids"), o.take("evidence_ref")
	switch b.Status {
	case StatusCovered:
		b.SourceIDs, b.Evidence = set(ids, 1, many, text), nullable(evidence, text)
	case StatusNotApplicable:
		b.SourceIDs, b.Evidence = set(ids, 0, 0, text), new(text(evidence))
	default:
		b.SourceIDs, b.Evidence = set(ids, 0, many, text), nullable(evidence, text)
	}
	return b
}

func readSource(v value) Source {
	o := object(v)
	defer o.done()
	return Source{
		ID:       text(o.take("id")),
		Domains:  set(o.take("domains"), 1, many, readDomain),
		Contract: readContract(o.take("stability_contract")),
	}
}

func readContract(v value) Contract {
	o := object(v)
	defer o.done()
	c := Contract{Type: oneOf(o.take("type"), MonotonicBarrier, BoundedLag, Unbounded)}
	if c.Type == BoundedLag {
		c.MaxLag = new(integer(o.take("max_visibility_lag_ms")))
	}
	return c
}

func readScan(v value) Scan {
	o := object(v)
	defer o.done()
	return Scan{
		ID:           text(o.take("scan_id")),
		ObservedAt:   integer(o.take("observed_at_ms")),
		Observations: list(o.take("sources"), 0, many, readObservation),
	}
}

func readObservation(v value) Observation {
	o := object(v)
	defer o.done()
	return Observation{
		SourceID:    text(o.take("source_id")),
		Coverage:    oneOf(o.take("coverage"), CoverageComplete, CoveragePartial, CoverageUnavailable),
		Attribution: oneOf(o.take("attribution_coverage"), CoverageComplete, CoveragePartial, CoverageUnavailable),
		Witness:     nullable(o.take("stability_witness"), readWitness),
		Evidence:    list(o.take("evidence_refs"), 1, many, text),
		Residuals:   list(o.take("residuals"), 0, many, readResidual),
		Edges:       list(o.take("lineage_edges"), 0, many, readEdge),
	}
}

func readWitness(v value) Witness {
	o := object(v)
	defer o.done()
	return Witness{
		Barrier:         integer(o.take("barrier")),
		CapturedAt:      integer(o.take("barrier_captured_at_ms")),
		ObservedThrough: integer(o.take("observed_through")),
		Evidence:        text(o.take("evidence_ref")),
	}
}

func readResidual(v value) Residual {
	o := object(v)
	defer o.done()
	r := Residual{
		ID:    text(o.take("id")),
		Class: readDomain(o.take("class")),
		Disposition: oneOf(o.take("disposition"),
			DispositionNone, DispositionExtinguish, DispositionSettle, DispositionTransfer, DispositionRetain),
		Presence: oneOf(o.take("presence"), PresencePresent, PresenceAbsent, PresenceUnknown),
		Effect:   oneOf(o.take("effect"), EffectActive, EffectInert, EffectUnknown),
		Linkage:  oneOf(o.take("root_linkage"), LinkageLive, LinkageEnded, LinkageUnknown),
		Settlement: oneOf(o.take("settlement"),
			SettlementPending, SettlementSettled, SettlementNotApplicable, SettlementUnknown),
		SuccessorID: nullable(o.take("successor_id"), text),
		Acceptance: oneOf(o.take("transfer_acceptance"),
			AcceptanceAccepted, AcceptanceRejected, AcceptanceNotApplicable, AcceptanceUnknown),
		Evidence: list(o.take("evidence_refs"), 1, many, text),
	}
	if o.has("action_report") {
		r.Report = new(readReport(o.take("action_report")))
	}
	return r
}

func readReport(v value) Report {
	o := object(v)
	defer o.done()
	return Report{
		Operation: text(o.take("operation")),
		Reported:  oneOf(o.take("reported"), ReportedSuccess, ReportedFailure, ReportedUnknown),
		Evidence:  text(o.take("evidence_ref")),
	}
}

func readEdge(v value) Edge {
	o := object(v)
	defer o.done()
	return Edge{
		From:     text(o.take("from")),
		To:       text(o.take("to")),
		Type:     oneOf(o.take("type"), DerivedFrom),
		Evidence: text(o.take("evidence_ref")),
	}
}
