package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Lesson is a rule that a model is to stand in for.
type Lesson struct {
	// Policy has that rule and no other.
	*Policy
	parser *parser
	rule   *rule
}

// ParseLesson is [Parse] for one rule. It reads no model, so a policy may
// name the one that is to be trained.
func ParseLesson(name string, src []byte, read Reader, ruleName string) (*Lesson, error) {
	p := &parser{reader: read, training: true}
	r, err := p.parseForRule(name, src, ruleName)
	if err != nil {
		return nil, err
	}
	return &Lesson{p.alone(r), p, r}, nil
}

// parseForRule reads a whole policy, and returns the rule that has a name.
func (p *parser) parseForRule(name string, src []byte, ruleName string) (*rule, error) {
	if _, err := p.parse(name, src); err != nil {
		return nil, err
	}
	names := each(p.rules, func(r *rule) string { return r.name })
	i := slices.Index(names, ruleName)
	if i < 0 {
		return nil, fmt.Errorf("%s has no rule called %.80q; %s", name, ruleName, yamlfile.Suggest(ruleName, names))
	}
	return p.rules[i], nil
}

func (p *Policy) alone(r *rule) *Policy {
	unused := func(d *declaration) bool {
		return !slices.ContainsFunc(r.needs, func(n *need) bool { return n.fact == d })
	}
	return &Policy{facts: slices.DeleteFunc(slices.Clone(p.facts), unused), rules: []*rule{r}, wild: []*rule{r}, names: p.names}
}

// Covers reports whether the rule names a tool.
func (l *Lesson) Covers(t tool.Name) bool { return matches(l.rule.tools, t) }

// Teaches reports whether the rule is a written allow rule, which can label records.
func (l *Lesson) Teaches() bool { return l.rule.verdict == action.Allow && !l.rule.learned() }

// Unread returns the parts of a call that the rule reads, and a model with these
// fields does not. Whatever the rule asks of them is lost on that model.
func (l *Lesson) Unread(fields []model.Field) []string {
	var paths []string
	for _, x := range l.rule.arguments {
		paths = append(paths, x.Paths()...)
	}
	switch test := l.rule.test.(type) {
	case *expr.Expr:
		paths = test.Paths()
	case *expr.Applied: // whose default input has all of args, for the sake of those above
		some := len(paths) > 0
		paths = slices.Concat(paths, test.When.Paths(), slices.DeleteFunc(test.Input.Paths(), func(path string) bool { return some && path == "args" }))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		root, _, _ := strings.Cut(path, ".")
		return !slices.Contains([]string{"args", "mandate", "now", "server", "tool"}, root) ||
			slices.ContainsFunc(fields, func(f model.Field) bool { return f.Name == path })
	})
}

// Holds reports whether the rule allows a call on facts that are taken as exact.
func (l *Lesson) Holds(c *Call, facts map[string]any) bool {
	given, err := l.Given(c.Tool, facts, nil)
	for i := range given.known {
		given.known[i].doubt, given.known[i].branches = nil, 1
	}
	return err == nil && l.Decide(c, given).Verdict == action.Allow
}

// With returns the policy in which the rule allows by a model, and there is no other.
func (l *Lesson) With(m *model.Model) (*Policy, error) {
	test, err := l.parser.bind(l.rule, m)
	if err != nil {
		return nil, err
	}
	r := *l.rule
	r.verdict, r.test = action.Allow, test
	return l.alone(&r), nil
}

// Complete is [Facts.Invalid], for which a fact that is missing is wrong too.
func (f Facts) Complete() error {
	for i, k := range f.known {
		if k.lack != nil && k.lack.why == missing {
			return fmt.Errorf("the rule needs the fact %s; add it, or remove the record", f.plan.needs[i].name)
		}
	}
	return f.Invalid()
}
