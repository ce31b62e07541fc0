package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Misfits holds the rules and facts against the servers' tools, and returns what
// is probably a mistake, each with its place in the file. Nothing is said of a
// server that has none among the tools. signature is asked once for each tool
// that the policy is about, and also for other MCP requests.
func (p *Policy) Misfits(servers []string, tools []tool.Name, signature func(tool.Name) expr.Signature) []string {
	f := &fitting{Policy: p, signature: signature, signatures: map[tool.Name]expr.Signature{}, tools: slices.Clone(tools)}
	for _, server := range servers {
		if !slices.ContainsFunc(tools, func(t tool.Name) bool { return t.Server() == server }) {
			f.unlisted = append(f.unlisted, server)
		}
		f.tools = append(f.tools, tool.Methods(server)...)
	}
	slices.Sort(f.tools)
	for _, d := range p.facts {
		f.fact(d)
	}
	for _, r := range p.rules {
		use := expr.Use{Allows: r.verdict == action.Allow}
		use.Tools = f.match(r.tools, use.Allows)
		for _, n := range r.needs {
			f.check(use, n.key.parts...)
		}
		f.check(use, r.arguments...)
		for _, l := range r.lapses {
			if i := slices.IndexFunc(use.Tools, func(s expr.Signature) bool { return s.MayOmit(l.Path) }); i >= 0 {
				f.found = append(f.found, fmt.Sprintf("%v, as %s does not require it", l.Err, use.Tools[i].Tool))
			}
		}
		if test, isCEL := r.unsmoothed().(*expr.Expr); isCEL {
			use.Condition = true
			f.check(use, test)
		}
	}
	return f.found
}

type fitting struct {
	*Policy
	tools      []tool.Name
	unlisted   []string // servers
	signature  func(tool.Name) expr.Signature
	signatures map[tool.Name]expr.Signature
	found      []string
}

func (f *fitting) fact(d *declaration) {
	use := expr.Use{Tools: f.match(d.from, false)}
	f.match(d.spentBy, false)
	f.check(expr.Use{Tools: use.Tools, Condition: true}, d.when)
	for _, call := range d.fetches {
		for _, problem := range f.lookUp(call.tool).Misfits(call.args) {
			f.found = append(f.found, call.node.Errorf("%s", problem).Error())
		}
	}
	use.Guard = d.when
	f.check(use, d.key.parts...)
	f.check(use, each(d.fields, func(f *field) *expr.Expr { return f.read })...)
}

func (f *fitting) check(use expr.Use, expressions ...*expr.Expr) {
	for _, x := range expressions {
		if x == nil {
			continue
		}
		for _, misfit := range x.Misfits(use) {
			f.found = append(f.found, f.places[x].ErrorAt(misfit.Offset, "%w", misfit).Error())
		}
	}
}

// match returns the tools that some globs name, and reports each that names none.
func (f *fitting) match(globs []toolGlob, allows bool) []expr.Signature {
	matched := map[tool.Name]expr.Signature{}
	for _, g := range globs {
		name, exact := g.Exact()
		candidates, found := f.tools, false
		if i, _ := slices.BinarySearch(f.tools, name); exact {
			candidates = f.tools[i:min(i+1, len(f.tools))]
		}
		for _, t := range candidates {
			if g.Match(t) {
				earlier, again := matched[t]
				s := f.lookUp(t)
				s.Optional = allows && !exact && (!again || earlier.Optional)
				matched[t], found = s, true
			}
		}
		for _, server := range f.unlisted {
			if t := tool.Join(server, ""); g.MatchServer(server) && (!exact || !found) {
				matched[t], found = expr.Signature{Tool: t}, true
			}
		}
		// A glob over all servers, such as */delete_*, is a precaution.
		if server := example(g.Glob).Server(); !found && !strings.Contains(server, "*") {
			f.found = append(f.found, g.node.Errorf("%s", NoSuchTool(example(g.Glob), f.tools)).Error())
		}
	}
	return each(slices.Sorted(maps.Keys(matched)), func(t tool.Name) expr.Signature { return matched[t] })
}

func (f *fitting) lookUp(t tool.Name) expr.Signature {
	if _, ok := f.signatures[t]; !ok {
		f.signatures[t] = f.signature(t)
	}
	return f.signatures[t]
}

// NoSuchTool says that a glob names none of some sorted tools, and which it may mean.
func NoSuchTool(glob tool.Name, tools []tool.Name) string {
	start, _, wild := strings.Cut(glob.Bare(), "*")
	var choices []string
	for _, t := range tools {
		bare := t.Bare()
		if t.Server() != glob.Server() || strings.Contains(bare, "/") && !strings.Contains(start, "/") {
			continue
		}
		if wild && start != "" && len(bare) >= len(start) {
			bare = strings.ToValidUTF8(bare[:len(start)], "") + "*"
		}
		choices = append(choices, bare)
	}
	return fmt.Sprintf("the server %s has no tool %q; %s", glob.Server(), glob.Bare(), yamlfile.Suggest(glob.Bare(), slices.Compact(choices)))
}
