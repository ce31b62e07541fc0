package policy

import (
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// crossCheck finds the mistakes that no one rule or fact shows.
func (p *parser) crossCheck() error {
	names, needed := map[string]*rule{}, map[*declaration]bool{}
	for _, r := range p.rules {
		if other := names[r.name]; other != nil {
			return r.node.Errorf("the rule on line %d is also called %.80q; rename one", other.node.Position().Line, r.name)
		}
		names[r.name] = r
		for _, n := range r.needs {
			needed[n.fact], p.names = true, append(p.names, n.name)
		}
		if r.verdict == action.Review {
			p.checkReach(r)
		}
	}
	p.names = slices.Compact(slices.Sorted(slices.Values(append(p.names, p.factNames()...))))
	if err := p.checkBindings(); err != nil {
		return err
	}
	for _, d := range p.facts {
		if !needed[d] {
			p.warn(d.node.Errorf("no rule needs the fact %s; add it to a rule's needs, or remove it", d.name))
		}
	}
	for _, g := range p.globs() {
		if err := p.plan(example(g.Glob)).err; err != nil {
			return at(g.node, err)
		}
	}
	p.checkFetches()
	return nil
}

// globs returns each glob of the rules and of spent_by, once.
func (p *Policy) globs() (globs []toolGlob) {
	seen := map[tool.Glob]bool{}
	lists := slices.Concat(
		each(p.rules, func(r *rule) []toolGlob { return r.tools }),
		each(p.facts, func(d *declaration) []toolGlob { return d.spentBy }))
	for _, g := range slices.Concat(lists...) {
		if !seen[g.Glob] {
			seen[g.Glob], globs = true, append(globs, g)
		}
	}
	return globs
}

// example returns a tool that only the globs which contain g match.
func example(g tool.Glob) tool.Name {
	if !strings.Contains(g.String(), "/") {
		return tool.Join("*", g.String())
	}
	return tool.Name(g.String())
}

// checkBindings refuses a name that two rules bind differently for one tool.
func (p *parser) checkBindings() error {
	type use struct {
		rule *rule
		need *need
	}
	uses := map[string]map[string][]use{} // by name and binding
	for _, r := range p.rules {
		for _, n := range r.needs {
			if uses[n.name] == nil {
				uses[n.name] = map[string][]use{}
			}
			binding := n.binding()
			var clash *use
			for other, earlier := range uses[n.name] {
				for i := 0; other != binding && i < len(earlier); i++ {
					if shareTool(r, earlier[i].rule) && (clash == nil || earlier[i].rule.order < clash.rule.order) {
						clash = &earlier[i]
					}
				}
			}
			if clash != nil {
				return n.node.Errorf("for one tool a name has one binding, and line %d binds %s differently; name this one apart, as in other: {fact: %s, key: %s}",
					clash.need.node.Position().Line, n.name, n.fact.name, n.key)
			}
			uses[n.name][binding] = append(uses[n.name][binding], use{r, n})
		}
	}
	return nil
}

func shareTool(a, b *rule) bool {
	return slices.ContainsFunc(a.tools, func(g toolGlob) bool {
		return slices.ContainsFunc(b.tools, func(h toolGlob) bool { return g.Overlaps(h.Glob) })
	})
}

// checkReach warns of a review rule that may send to a reviewer a call which
// the allow rules for its tool would have denied.
func (p *parser) checkReach(review *rule) {
	for _, g := range review.tools {
		var first *rule
		covered := false
		for _, r := range p.rules {
			if r.verdict != action.Allow || !slices.ContainsFunc(r.tools, func(h toolGlob) bool { return g.Overlaps(h.Glob) }) {
				continue
			}
			if first == nil {
				first = r
			}
			covered = covered || implies(review.test, r.test) && slices.ContainsFunc(r.tools, func(h toolGlob) bool { return h.Contains(g.Glob) })
		}
		if first != nil && !covered {
			p.warn(review.node.Errorf("the review rule %q reaches beyond the allow rules for %s: a call that %q does not allow can still reach a reviewer; "+
				"as review beats allow, let that rule allow all that may ever run, and repeat its conditions in this one", review.name, g, first.name))
			return
		}
	}
}

// CheckLive reports what keeps a gateway with these servers from using the
// policy: a needed fact that it could not read, or a server that it lacks.
func (p *Policy) CheckLive(servers []string) error {
	globs := p.globs()
	for _, d := range p.facts {
		globs = append(globs, d.from...)
		for _, g := range d.from {
			if !d.supplied && tool.OwnServer(example(g.Glob).Server()) {
				return g.node.Errorf("what %s answers is an executor's own word; to let that be a fact, mark %s with supplied: true", g, d.name)
			}
		}
	}
	for _, g := range globs {
		if server := example(g.Glob).Server(); server != "*" && !slices.ContainsFunc(servers, g.MatchServer) {
			return g.node.Errorf("the configuration has no server %q; %s", server, yamlfile.Suggest(server, servers))
		}
	}
	for _, r := range p.rules {
		for _, n := range r.needs {
			switch d := n.fact; {
			case len(d.from) == 0 && d.supplied:
			case len(d.from) == 0:
				return d.node.Errorf("a gateway reads %s from a tool's result; say which, as in from: [bank/credit_check]", d.name)
			case d.unread() != nil:
				return d.unread().node.Errorf("a gateway must be told where %s.%s is; add read: result.%[2]s, or wherever it is", d.name, d.unread().Name)
			case len(d.key.parts) == 0 && len(n.key.parts) > 0:
				return d.node.Errorf("%s is needed by a key on line %d, but has none; say what a look-up is about, as in key: %s", d.name, n.node.Position().Line, n.key)
			}
		}
	}
	return nil
}

// WarnLive warns of each look-up that may not be repeated after an uncertain
// outcome, as one time-out would then leave its key without a fact.
func (p *Policy) WarnLive(idempotent tool.Globs) (warnings []string) {
	for _, d := range p.facts {
		for _, g := range d.from {
			if name, _ := g.Exact(); !idempotent.Match(name) {
				warnings = append(warnings, g.node.Errorf("if %s ever times out, the same look-up is held until a person resolves it; "+
					"if it only reads, add idempotent: [%s] to the server %s", name, name.Bare(), name.Server()).Error())
			}
		}
	}
	return warnings
}
