package broker

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// maxDecisions bounds how often one call is decided anew because its facts
// changed before it could commit.
const maxDecisions = 8

// commit gathers, decides and commits. Deciding stays outside the transaction,
// where it could hold up a revocation; the commit checks that it still stands.
func (b *Broker) commit(ctx context.Context, p *proposal) (store.Ruling, error) {
	if b.admitRun(ctx, p); p.Grounds.Unjudged {
		return b.record(p)
	}
	for decisions := 0; decisions < maxDecisions; {
		if err := b.decide(ctx, p); err != nil {
			return store.Ruling{}, err
		}
		switch ruling, err := b.record(p); {
		case ruling.Fetch:
			if b.fetch(ctx, p); ctx.Err() != nil {
				return store.Ruling{}, store.ErrWithdrawn
			}
		case ruling.Stale:
			decisions++
		default:
			return ruling, err
		}
	}
	p.detail = "The facts behind this call keep changing: let other look-ups finish first."
	p.deny(action.FactMissing, "the facts changed each time that the call was decided")
	return b.record(p)
}

func (b *Broker) decide(ctx context.Context, p *proposal) (err error) {
	p.judged.Now = b.config.Now().UTC()
	needs := p.rules.Needs(&p.judged)
	var observed []fact.Observation
	if len(needs.Subjects) > 0 {
		if observed, err = b.config.Store.Observations(ctx, p.Mandate, p.Fingerprint, needs.Subjects); err != nil {
			return err
		}
	}
	facts, err := b.poll(ctx, p, needs.Select(append(observed, p.supplied...), p.judged.Now))
	if err != nil {
		return err
	}
	b.config.After(Gather)

	began := time.Now()
	decision := p.rules.Decide(&p.judged, facts)
	b.config.Telemetry.Decided(time.Since(began))
	b.config.After(Decide)

	p.Grounds = action.Grounds{Decision: decision, Facts: facts.Used(), Polls: facts.Polls(), Now: p.judged.Now}
	p.Observe, p.Fetchable = b.config.Observe, false
	p.Subjects, p.Spends, p.Facts, p.Until = needs.Subjects, needs.Spends, facts.Digest(), facts.Until()
	p.Select = func(observed []fact.Observation, now time.Time) [sha256.Size]byte {
		return needs.Reselect(facts, append(observed, p.supplied...), now).Digest()
	}
	switch p.detail = decision.Advice; {
	case decision.Verdict != action.Deny:
		p.Code = ""
	case decision.Advice != "":
		p.Code = action.FactMissing
		if slices.ContainsFunc(observed, func(o fact.Observation) bool { return o.InDoubt }) {
			p.detail = "No look-up counts while the outcome of an earlier call is uncertain: ask the user to check, and to resolve that action."
		} else {
			p.planFetch(needs, facts)
		}
	default:
		p.Code = action.Denied
	}
	return nil
}
