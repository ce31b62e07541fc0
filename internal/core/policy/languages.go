package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/rego"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/table"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// rego reads {rego: FILE, query: …, data: FILE, input: CEL}.
func (p *parser) rego(r *rule, n *yamlfile.Node) (condition, error) {
	fields, err := n.Fields("rego", "query", "data", "input")
	if err != nil {
		return nil, err
	}
	src := rego.Source{Modules: map[string]string{}, Data: map[string]any{}, Sets: r.verdict != action.Allow}
	query := fields.Get("query")
	if query == nil {
		return nil, n.Errorf("say which Rego rule decides, as in query: data.limits.allow")
	}
	if src.Query, err = query.Text(); err != nil {
		return nil, err
	}
	var files []string
	for _, item := range fields.Get("rego").OneOrMany() {
		name, text, err := p.read(item)
		if err != nil {
			return nil, err
		}
		src.Modules[name], files = text, append(files, name)
	}
	if data := fields.Get("data"); data != nil {
		for _, item := range data.OneOrMany() {
			name, err := p.data(item, src.Data)
			if files = append(files, name); err != nil {
				return nil, err
			}
		}
	}
	placed := func(err error) error {
		if _, inQuery := errors.AsType[rego.QueryError](err); inQuery {
			return at(query, err)
		}
		return err
	}
	program, err := rego.Compile(src)
	if err != nil {
		return nil, placed(err)
	}
	a := &expr.Applied{Function: program, Name: fmt.Sprintf("%s in %s", src.Query, strings.Join(files, ", "))}
	shape, err := p.apply(a, r, n.WithText(expr.Output), fields.Get("input"), program.Paths())
	if err != nil {
		return nil, err
	}
	for _, l := range program.Lapses() {
		r.mayLapse(a, fields.Get("input"), l.Path, placed(l.Err))
	}
	warnings, err := program.Check(shape)
	for _, w := range warnings {
		p.warn(placed(w))
	}
	return a, placed(err)
}

// data adds the members of a JSON or YAML file to Rego's data.
func (p *parser) data(n *yamlfile.Node, data map[string]any) (name string, err error) {
	name, text, err := p.read(n)
	if err != nil {
		return "", err
	}
	var document any
	if extension := strings.ToLower(path.Ext(name)); extension != ".yaml" && extension != ".yml" {
		if document, err = strictjson.Parse([]byte(text)); err != nil {
			return "", yamlfile.JSONError(name, text, err)
		}
	} else if root, err := yamlfile.Parse(name, []byte(text)); err != nil {
		return "", err
	} else if v, err := constant(root); err != nil {
		return "", err
	} else if document, err = expr.ToJSON(v); err != nil {
		return "", at(n, err)
	}
	members, ok := document.(map[string]any)
	if !ok {
		return "", n.Errorf("%s must hold an object, whose members go under data", name)
	}
	for key, member := range members {
		if _, taken := data[key]; taken {
			return "", n.Errorf("an earlier file also gives data.%s; keep it in one", key)
		}
		data[key] = member
	}
	return name, nil
}

// table reads {table: FILE, when: CEL, input: CEL}.
func (p *parser) table(r *rule, n *yamlfile.Node) (condition, error) {
	fields, err := n.Fields("table", "when", "input")
	if err != nil {
		return nil, err
	}
	if fields.Get("when") == nil {
		return nil, n.Errorf(`say what the table must give, as in when: output.decision == "approve"`)
	}
	name, text, err := p.read(fields.Get("table"))
	if err != nil {
		return nil, err
	}
	graph, err := table.Parse(name, text)
	if err != nil {
		return nil, err
	}
	for _, w := range graph.Warnings {
		p.warn(w)
	}
	a := &expr.Applied{Function: graph, Name: name}
	shape, err := p.apply(a, r, fields.Get("when"), fields.Get("input"), graph.Paths())
	if err != nil {
		return nil, err
	}
	for _, l := range graph.Lapses(r.verdict != action.Allow) {
		r.mayLapse(a, fields.Get("input"), l.Path, l.Err)
	}
	a.Name = a.When.Canonical + " in " + a.Name
	return a, graph.Check(shape)
}

// mayLapse keeps a lapse for [Policy.Misfits], if it is plainly on an argument.
func (r *rule) mayLapse(a *expr.Applied, input *yamlfile.Node, path []string, err error) {
	if input == nil && path[0] == "args" {
		r.lapses = append(r.lapses, expr.Lapse{Path: path[1:], Err: err})
	} else if a.Input.Canonical == "args" {
		r.lapses = append(r.lapses, expr.Lapse{Path: path, Err: err})
	}
}

// apply gives a function its input and its test, and returns the input's shape.
//
// The default input holds only what the function reads, since a label that is
// not read makes no branches.
func (p *parser) apply(a *expr.Applied, r *rule, when, input *yamlfile.Node, paths [][]string) (shape expr.Shape, err error) {
	env := p.ruleEnv(r)
	var drifting []string
	for _, n := range r.needs {
		if n.name == expr.Output {
			return shape, n.node.Errorf("%q is what this rule's file gives; call the fact something else", n.name)
		}
		for _, f := range n.fact.fields {
			if f.drifts() && n.fact.doubt.drifts() {
				drifting = append(drifting, n.name+"."+f.Name)
			}
		}
	}
	if a.When, err = p.compile(env.WithOutput(), when, expr.BoolType); err != nil {
		return shape, err
	}
	if input != nil {
		if a.Input, err = p.compile(env, input); err != nil {
			return shape, err
		}
		a.Name, r.arguments = a.Name+", of "+a.Input.Canonical, []*expr.Expr{a.Input}
		return env.Shape(a.Input, drifting), nil
	}
	whole, err := p.compile(env, when.WithText(defaultInput(r, func(...string) bool { return true })))
	if err != nil {
		return shape, err
	}
	slices.SortFunc(paths, slices.Compare)
	paths = slices.CompactFunc(paths, slices.Equal)
	for _, path := range paths {
		if len(path) > 1 && path[0] == "args" {
			keys := each(path[1:], func(key string) string { return fmt.Sprintf("[?%q]", key) })
			if x, err := p.compile(env, when.WithText("args"+strings.Join(keys, ""))); err == nil { // it is only for a warning
				r.arguments = append(r.arguments, x)
			}
		}
	}
	a.Input, err = p.compile(env, when.WithText(defaultInput(r, func(part ...string) bool {
		return slices.ContainsFunc(paths, func(path []string) bool {
			n := min(len(path), len(part))
			return slices.Equal(path[:n], part[:n])
		})
	})))
	return env.Shape(whole, drifting), err
}

// defaultInput writes out, in CEL, the parts of the call and its facts that are read.
func defaultInput(r *rule, reads func(path ...string) bool) string {
	object := func(members []string) string { return "{" + strings.Join(members, ", ") + "}" }
	members := each(slices.DeleteFunc([]string{"server", "tool", "args", "mandate"}, func(name string) bool { return !reads(name) }),
		func(name string) string { return fmt.Sprintf("%q: %[1]s", name) })
	for _, n := range r.needs {
		var fields []string
		for _, f := range n.fact.fields {
			if reads(n.name, f.Name) {
				fields = append(fields, fmt.Sprintf("%q: %s.%[1]s", f.Name, n.name))
			}
		}
		members = append(members, fmt.Sprintf("%q: %s", n.name, object(fields)))
	}
	return object(members)
}
