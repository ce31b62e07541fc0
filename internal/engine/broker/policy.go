package broker

import (
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Policy returns the policy in force.
func (b *Broker) Policy() *policy.Policy { return b.policy.Load() }

// SetPolicy puts a policy in force, which must be in the ledger already. A call
// that is under way keeps the one that it was admitted with.
func (b *Broker) SetPolicy(rules *policy.Policy) {
	b.policy.Store(rules)
	b.config.Servers.Republish()
}

// couldPass reports whether any call of a tool could get past the rules.
func (b *Broker) couldPass(name tool.Name) bool { return b.config.Observe || b.Policy().Offers(name) }
