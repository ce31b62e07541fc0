// Package policy reads a policy file and decides calls by it.
//
// A gateway asks [Policy.Needs] what to load, picks the observations that count
// with [Needs.Select], calls [Policy.Decide], and gives each result to
// [Policy.Observe]. All of these are pure, and safe for concurrent use.
package policy

import (
	"slices"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// The limits of one policy.
const (
	MaxRules    = 10_000
	MaxFacts    = 1_000
	MaxFields   = 256   // in one fact
	MaxValues   = 2_000 // of one label
	MaxSwaps    = 5_000 // pairs, of one label
	MaxFaults   = 64
	MaxNeeds    = 64      // facts, for one tool
	MaxBranches = 100_000 // in one decision, over all its facts and observations
	MaxRuleName = 400     // bytes
	MaxKey      = 4096    // bytes in a fact's key
)

// Call is a proposed tool call. Args is from strictjson.ParseObject, and
// Mandate is nil offline.
type Call = expr.Call

// Policy is a checked policy file. It never changes.
type Policy struct {
	version  string
	files    Files
	facts    []*declaration
	rules    []*rule
	names    []string // of the facts, and those that rules give them; sorted
	warnings []string
	places   map[*expr.Expr]*yamlfile.Node

	named   map[tool.Name][]*rule // by each tool that they spell out
	wild    []*rule               // those with a wildcard
	readers map[tool.Name][]*declaration
	plans   cache[tool.Name, *plan]
}

// Version is the SHA-256 of the file in hex, taken as UTF-8 with \n line ends
// and no byte order mark, and followed by the files that it names.
func (p *Policy) Version() string { return p.version }

// Warnings returns what is probably a mistake, each with its place in the file.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

// Offers reports whether an allow or review rule names the tool.
func (p *Policy) Offers(t tool.Name) bool {
	return slices.ContainsFunc(p.plan(t).rules, func(r applied) bool { return r.verdict != action.Deny })
}

// cache is a map that starts afresh when it is full.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
}

func (c *cache[K, V]) get(key K, limit int, build func() V) V {
	c.mu.RLock()
	v, ok := c.entries[key]
	c.mu.RUnlock()
	if ok {
		return v
	}
	v = build()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= limit {
		c.entries = map[K]V{}
	}
	c.entries[key] = v
	return v
}
