package broker

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// fetching is the look-ups that the gateway makes for one proposal.
type fetching struct {
	needs policy.Needs
	next  policy.Fetch   // if the proposal is Fetchable
	made  []policy.Fetch // each is made once, whatever comes of it
}

// planFetch picks a look-up that could lift a denial for want of a fact. A fetch
// leads to no other, so there is no chain to bound.
func (p *proposal) planFetch(needs policy.Needs, facts policy.Facts) {
	if p.Serves != nil {
		return
	}
	for _, next := range p.rules.Fetches(&p.judged, facts) {
		if !slices.ContainsFunc(p.fetching.made, func(f policy.Fetch) bool { return f.Tool == next.Tool && bytes.Equal(f.Args, next.Args) }) {
			p.Fetchable, p.fetching.needs, p.fetching.next = true, needs, next
			return
		}
	}
}

// fetch takes the planned look-up down the path, as an action of its own. Its
// answer goes to nobody: all that counts is the facts that settling it records.
func (b *Broker) fetch(ctx context.Context, p *proposal) {
	needs, call := p.fetching.needs, p.fetching.next
	p.fetching.made = append(p.fetching.made, call)
	b, err := b.withServers()
	if err != nil {
		return
	}

	own := b.propose(ctx, Call{Mandate: p.Mandate, Alias: string(call.Tool), Args: call.Args})
	own.rules, own.Policy, own.Tool = p.rules, p.Policy, call.Tool
	own.Serves = &store.Fetch{For: &p.Proposal, Wanted: func(observed []fact.Observation, now time.Time) bool {
		return needs.Select(observed, now).Wants(call)
	}}
	if call.Err != nil {
		own.deny(action.InvalidArguments, call.Err.Error())
	} else {
		t, down := b.config.Servers.Named(ctx, call.Tool)
		b.admit(own, t, down)
	}
	if _, underWay := b.try(ctx, own); underWay != "" {
		b.wait(ctx, own, underWay, time.Time{}) // for an attempt, but not for a reviewer
	}
}
