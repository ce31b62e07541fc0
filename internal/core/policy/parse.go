package policy

import (
	"errors"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Parse reads a policy file. The name is only for messages, which give the
// line and column of a mistake, its cause, and the nearest valid word.
//
// Read gives the files that the policy names. With nil, it may name none.
func Parse(name string, src []byte, read Reader) (*Policy, error) {
	if read == nil {
		read = Files(nil).Read
	}
	p := parser{reader: read}
	return p.parse(name, src)
}

func (p *parser) parse(name string, src []byte) (*Policy, error) {
	root, err := yamlfile.Parse(name, src)
	if err != nil {
		return nil, err
	}
	text, err := yamlfile.DecodeText(name, src)
	if err != nil {
		return nil, err
	}
	p.models = map[string]*model.Model{}
	p.Policy = &Policy{
		files:   Files{},
		places:  map[*expr.Expr]*yamlfile.Node{},
		named:   map[tool.Name][]*rule{},
		readers: map[tool.Name][]*declaration{},
	}
	if err := p.file(root); err != nil {
		return nil, err
	}
	p.version = version(text, p.files)
	return p.Policy, nil
}

type parser struct {
	*Policy
	reader    Reader
	fileBytes int
	models    map[string]*model.Model // by path
	training  bool                    // no model is read
	tables    map[string]expr.Value
	callEnv   *expr.Env            // for the keys that rules need
	resultEnv *expr.Env            // for reading facts
	ruleEnvs  map[string]*expr.Env // by the facts that they add
}

func (p *parser) file(root *yamlfile.Node) error {
	top, err := root.Fields("version", "facts", "tables", "rules")
	if err != nil {
		return err
	}
	version := top.Get("version")
	if version == nil {
		return root.Errorf("the policy has no version; start it with version: 1")
	}
	if text, _ := version.Text(); text != "1" {
		return version.Errorf("this release reads policies of version 1; write version: 1")
	}

	p.tables = map[string]expr.Value{}
	err = eachEntry(top.Get("tables"), func(e yamlfile.Entry) (err error) {
		p.tables[e.Name], err = constant(e.Value)
		return err
	})
	if err != nil {
		return err
	}
	p.callEnv = expr.NewEnv(p.tables)
	p.resultEnv, p.ruleEnvs = p.callEnv.WithResult(), map[string]*expr.Env{}

	if err := eachEntry(top.Get("facts"), p.declare); err != nil {
		return err
	}
	if err := eachItem(top.Get("rules"), p.rule); err != nil {
		return err
	}
	return p.crossCheck()
}

// eachEntry visits the entries of a map that may be left out.
func eachEntry(n *yamlfile.Node, visit func(yamlfile.Entry) error) error {
	if n == nil {
		return nil
	}
	entries, err := n.Entries()
	for i := 0; err == nil && i < len(entries); i++ {
		err = visit(entries[i])
	}
	return err
}

// eachItem visits the items of a list that may be left out.
func eachItem(n *yamlfile.Node, visit func(*yamlfile.Node) error) error {
	if n == nil {
		return nil
	}
	items, err := n.List()
	for i := 0; err == nil && i < len(items); i++ {
		err = visit(items[i])
	}
	return err
}

// option is a key that may be left out, and how to read its value.
type option struct {
	key  string
	read func(*yamlfile.Node) error
}

// readOptions reads a map's keys in the order given, and refuses any other.
func readOptions(n *yamlfile.Node, options ...option) error {
	keys := make([]string, len(options))
	for i, o := range options {
		keys[i] = o.key
	}
	fields, err := n.Fields(keys...)
	for i := 0; err == nil && i < len(options); i++ {
		if value := fields.Get(keys[i]); value != nil {
			err = options[i].read(value)
		}
	}
	return err
}

// into returns the reader of an option that stores what parse gives.
func into[T any](target *T, parse func(*yamlfile.Node) (T, error)) func(*yamlfile.Node) error {
	return func(n *yamlfile.Node) (err error) {
		*target, err = parse(n)
		return err
	}
}

// constant reads a table, or any part of one.
func constant(n *yamlfile.Node) (expr.Value, error) {
	switch n.Kind() {
	case yamlfile.Null:
		return expr.FromJSON(nil), nil
	case yamlfile.Bool:
		b, err := n.Bool()
		return expr.FromJSON(b), err
	case yamlfile.Number:
		text, err := n.Number()
		if err != nil {
			return nil, err
		}
		v := expr.ParseNumber(text)
		return v, at(n, expr.Err(v))
	case yamlfile.List:
		var items []expr.Value
		err := eachItem(n, func(item *yamlfile.Node) error {
			v, err := constant(item)
			items = append(items, v)
			return err
		})
		return expr.List(items), err
	case yamlfile.Map:
		members := map[expr.Value]expr.Value{}
		err := eachEntry(n, func(e yamlfile.Entry) error {
			key, err := labelValue(e.Key)
			if err == nil && members[key] != nil {
				err = e.Key.Errorf("the key %s appears twice; remove one", expr.Show(key))
			}
			if err == nil {
				members[key], err = constant(e.Value)
			}
			return err
		})
		return expr.Map(members), err
	default:
		text, err := n.Text()
		return expr.FromJSON(text), err
	}
}

// labelValue reads what a label can be, and so what a table can be indexed by.
func labelValue(n *yamlfile.Node) (expr.Value, error) {
	if _, err := n.Text(); err != nil {
		return nil, err
	}
	if n.Kind() != yamlfile.Number {
		return constant(n)
	}
	whole, err := n.Int()
	if err != nil {
		return nil, n.Errorf("this must be a word, a whole number, true or false; put it in quotes to make it text")
	}
	return expr.Int(whole), nil
}

// at places an error, if there is one.
func at(n *yamlfile.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}

// compile reads the expression that a value holds.
func (p *parser) compile(env *expr.Env, n *yamlfile.Node, want ...expr.Type) (*expr.Expr, error) {
	source, err := n.Text()
	if err != nil {
		return nil, err
	}
	x, err := env.Compile(source, want...)
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		return nil, n.ErrorAt(mistake.Offset, "%w", mistake)
	}
	p.places[x] = n
	for _, w := range x.Warnings {
		p.warn(n.ErrorAt(w.Offset, "%w", w))
	}
	return x, nil
}

func (p *parser) warn(problem error) { p.warnings = append(p.warnings, problem.Error()) }

// toolGlob is a glob with its place in the file.
type toolGlob struct {
	tool.Glob
	node *yamlfile.Node
}

func toolGlobs(n *yamlfile.Node) (globs []toolGlob, err error) {
	for _, item := range n.OneOrMany() {
		text, err := item.Text()
		if err != nil {
			return nil, err
		}
		glob, err := tool.ParseGlob(text)
		if err != nil {
			return nil, at(item, err)
		}
		globs = append(globs, toolGlob{glob, item})
	}
	return globs, nil
}
