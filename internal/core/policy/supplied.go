package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Supply returns the observations that stand for facts which a caller states for
// one call, each an object of fields under the name that the rules use. They
// come from no tool, and count beside the look-ups and not in their place. A
// fact that the call does not need is passed over.
func (p *Policy) Supply(c *Call, facts map[string]jsontext.Value) (observed []fact.Observation, names []string, err error) {
	needs := p.Needs(c)
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		i := slices.IndexFunc(needs.plan.needs, func(n needed) bool { return n.name == name })
		if i < 0 {
			if _, known := slices.BinarySearch(p.names, name); !known {
				return nil, nil, fmt.Errorf("unknown fact %.80q; %s", name, yamlfile.Suggest(name, p.names))
			}
			continue
		}
		d := needs.plan.needs[i].fact
		if !d.supplied {
			return nil, nil, fmt.Errorf("the gateway reads %s itself, so no caller may state it; leave it out, or mark the fact with supplied: true", name)
		}
		fields, err := strictjson.Parse(facts[name])
		if err == nil {
			_, err = d.record(fields)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the fact %s is invalid: %w", name, err)
		}
		subject := fact.Subject{Fact: d.name, Key: needs.keys[i].canonical}
		observed, names = append(observed, fact.Observation{Subject: subject, Tool: fact.Caller, Shape: d.shape, Values: facts[name], At: c.Now}), append(names, name)
	}
	return observed, names, nil
}

// pickSupplied adds the records that the caller stated, and reports whether there are any.
func (k *known) pickSupplied(d *declaration, obs []fact.Observation, now time.Time) (found bool) {
	for i := range obs {
		if o := &obs[i]; d.supplied && o.Tool == fact.Caller && o.Fact == d.name && o.Key == k.key.canonical && o.Shape == d.shape {
			if r, spelt, _ := k.read(d, o); r != nil {
				k.add(r, spelt, o, now)
				found = true
			}
		}
	}
	return found
}

// ObserveSupplied is [Policy.Observe] for a result that a caller reports.
func (p *Policy) ObserveSupplied(c *Call, result jsontext.Value) []fact.Observation {
	return slices.DeleteFunc(p.Observe(c, result), func(o fact.Observation) bool { return !p.fact(o.Fact).supplied })
}

// CheckOutside reports a fact that takes more from these servers, whose tools
// someone else runs, than a gateway can have.
func (p *Policy) CheckOutside(servers []string) error {
	for _, d := range p.facts {
		for _, g := range d.from {
			if !d.supplied && slices.ContainsFunc(servers, g.MatchServer) {
				return g.node.Errorf("the gateway does not run %s, and is only told what it answers; to let that be a fact, mark %s with supplied: true", g, d.name)
			}
		}
		for _, call := range d.fetches {
			if slices.Contains(servers, call.tool.Server()) {
				return call.node.Errorf("the gateway does not run %s, so it cannot fetch from it; remove this fetch", call.tool)
			}
		}
	}
	return nil
}
