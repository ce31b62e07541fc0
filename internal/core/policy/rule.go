package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/monitor"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

type rule struct {
	name    string
	node    *yamlfile.Node
	order   int
	tools   []toolGlob
	needs   []*need
	verdict action.Verdict
	test    condition
	// arguments is how a condition in another language reads the call, for [Policy.Misfits].
	arguments []*expr.Expr
	lapses    []expr.Lapse // by their paths in the arguments
	monitor   *monitor.Terms
	reviewers int // 0 for one
}

// need binds a name to a fact about one key.
type need struct {
	name string
	node *yamlfile.Node
	fact *declaration
	key  key
}

// binding tells needs apart: two with the same one are about the same subject.
func (n *need) binding() string {
	return n.fact.name + " " + n.key.canonical()
}

func (p *parser) rule(n *yamlfile.Node) error {
	if len(p.rules) == MaxRules {
		return n.Errorf("the policy has more than the limit of %d rules", MaxRules)
	}
	r := &rule{name: fmt.Sprintf("#%d", len(p.rules)+1), node: n, order: len(p.rules)}
	test := func(verdict action.Verdict) option {
		return option{verdict.String(), func(n *yamlfile.Node) error { return p.test(r, verdict, n) }}
	}
	if err := checkHabits(n); err != nil {
		return err
	}
	err := readOptions(n,
		option{"name", into(&r.name, (*yamlfile.Node).Text)},
		option{"tools", into(&r.tools, toolGlobs)},
		option{"needs", func(n *yamlfile.Node) error { return p.needs(r, n) }},
		test(action.Allow), test(action.Review), test(action.Deny),
		option{"smooth", func(n *yamlfile.Node) error { return p.smooth(r, n) }},
		option{"monitor", func(n *yamlfile.Node) error { return p.monitor(r, n) }},
		option{"reviewers", r.setReviewers},
	)
	switch {
	case err != nil:
		return err
	case len(r.name) > MaxRuleName:
		return n.Errorf("this rule's name is past the limit of %d bytes; shorten it", MaxRuleName)
	case len(r.tools) == 0:
		return n.Errorf(`the rule names no tools; add them, as in tools: [bank/pay] or tools: ["*"]`)
	case r.test == nil:
		return n.Errorf("the rule has no verdict; add one of allow, review and deny, as in allow: true")
	}
	if o, bare := r.test.(*outside); bare {
		return o.node.Errorf("a scorer is certified by smoothing; make this an allow rule, and add smooth: {horizon: 100000}")
	}
	p.rules = append(p.rules, r)
	wild := false
	for _, g := range r.tools {
		if t, exact := g.Exact(); exact {
			p.named[t] = append(p.named[t], r)
		} else {
			wild = true
		}
	}
	if wild {
		p.wild = append(p.wild, r)
	}
	return nil
}

// checkHabits knows the keys that rules have in other gateways.
func checkHabits(rule *yamlfile.Node) error {
	entries, _ := rule.Entries()
	for _, e := range entries {
		switch e.Name {
		case "when", "if", "condition", "action", "effect", "verdict", "ask":
			return e.Key.Errorf("unknown key %q; a rule has one of allow, review and deny, whose value is its condition, as in review: args.amount > 100", e.Name)
		}
	}
	return nil
}

func (p *parser) test(r *rule, verdict action.Verdict, n *yamlfile.Node) (err error) {
	if r.test != nil {
		return n.Errorf("a rule has one verdict, and this one has both %s and %s; split it in two", r.verdict, verdict)
	}
	r.verdict = verdict
	r.test, err = p.condition(r, n)
	return err
}

func (p *parser) ruleEnv(r *rule) *expr.Env {
	id := strings.Join(each(r.needs, func(n *need) string { return n.name + "=" + n.fact.name }), " ")
	if p.ruleEnvs[id] == nil {
		facts := map[string][]expr.Field{}
		for _, n := range r.needs {
			facts[n.name] = each(n.fact.fields, func(f *field) expr.Field { return f.Field })
		}
		p.ruleEnvs[id] = p.callEnv.WithFacts(facts, p.factNames())
	}
	return p.ruleEnvs[id]
}

// needs reads [fact], {fact: key} and {name: {fact: fact, key: key}}.
func (p *parser) needs(r *rule, n *yamlfile.Node) error {
	if n.Kind() == yamlfile.List || n.Kind() == yamlfile.String {
		for _, item := range n.OneOrMany() {
			if err := p.need(r, item, item, nil); err != nil {
				return err
			}
		}
		return nil
	}
	return eachEntry(n, func(e yamlfile.Entry) error {
		switch e.Value.Kind() {
		case yamlfile.Null:
			return p.need(r, e.Key, e.Key, nil)
		case yamlfile.Map:
			fields, err := e.Value.Fields("fact", "key")
			if err != nil {
				return err
			}
			if fields.Get("fact") == nil {
				return p.need(r, e.Key, e.Key, fields.Get("key"))
			}
			return p.need(r, e.Key, fields.Get("fact"), fields.Get("key"))
		default:
			return p.need(r, e.Key, e.Key, e.Value)
		}
	})
}

func (p *parser) need(r *rule, name, fact, key *yamlfile.Node) error {
	factName, err := fact.Text()
	if err != nil {
		return err
	}
	n := &need{node: name, fact: p.fact(factName)}
	if n.fact == nil {
		return fact.Errorf("unknown fact %.80q; %s", factName, yamlfile.Suggest(factName, p.factNames()))
	}
	n.name, _ = name.Text()
	if err := expr.CheckName(n.name); err != nil {
		return at(name, err)
	}
	if key != nil {
		if n.key, err = p.key(p.callEnv, key); err != nil {
			return err
		}
	}
	switch declared := n.fact.key; {
	case len(r.needs) == MaxNeeds:
		return name.Errorf("the rule needs more than the limit of %d facts", MaxNeeds)
	case slices.ContainsFunc(r.needs, func(other *need) bool { return other.name == n.name }):
		return name.Errorf("%s is needed twice; remove one", n.name)
	case len(n.key.parts) == 0 && len(declared.parts) > 0:
		return name.Errorf("%s has a key, so say which one this call is about, as in needs: {%s: %s}", factName, factName, declared)
	case key != nil && !n.key.single && !declared.single && len(declared.parts) > 0 && len(n.key.parts) != len(declared.parts):
		return key.Errorf("the key of %s has %d parts, and this has %d; give one for each of %s", factName, len(declared.parts), len(n.key.parts), declared)
	}
	r.needs = append(r.needs, n)
	return nil
}
