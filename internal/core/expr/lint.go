package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// linter finds misspelt words in a parsed expression. The type checker would
// pass some of them, and a deny rule with one would silently never fire.
type linter struct {
	*Env
	source   string
	info     *ast.SourceInfo
	warnings []*Error
}

var (
	namespaces = strings.Fields("math sets lists strings optional")
	typeNames  = strings.Fields("bool bytes double int list map null_type optional_type string type uint google")
)

func (l *linter) errorAt(e ast.Expr, format string, args ...any) *Error {
	return &Error{offset(l.source, l.info.GetStartLocation(e.ID())), fmt.Sprintf(format, args...)}
}

// unknown reports a word at or just after the place of e.
func (l *linter) unknown(e ast.Expr, word, problem string, choices []string) *Error {
	return l.unknownAt(e, word, problem+"; "+yamlfile.Suggest(word, choices))
}

func (l *linter) unknownAt(e ast.Expr, word, message string) *Error {
	err := l.errorAt(e, "%s", message)
	if strings.HasPrefix(l.source[err.Offset:], "."+word) {
		err.Offset++
	} else if strings.HasSuffix(l.source[:err.Offset], word) && e.Kind() == ast.CallKind {
		err.Offset -= len(word)
	}
	return err
}

func (l *linter) lint(e ast.Expr, locals []string) *Error {
	parts := children(e)
	switch e.Kind() {
	case ast.IdentKind:
		if name := e.AsIdent(); !slices.Contains(locals, name) && !slices.Contains(l.roots, name) && !slices.Contains(typeNames, name) {
			if slices.Contains(l.declared, name) {
				return l.errorAt(e, "the rule does not need %s, so it cannot read it; add needs: {%[1]s: KEY}, where KEY is what the fact is about, such as args.customer, or needs: [%[1]s] if it has no key", name)
			}
			return l.errorAt(e, "unknown name %q; %s", name, adviseOn(name, l.roots))
		}
	case ast.StructKind:
		return l.errorAt(e, "there are no message types; write a map as {\"key\": value}")
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		for _, name := range []string{loop.IterVar(), loop.AccuVar()} {
			if slices.Contains(l.roots, name) {
				return l.errorAt(e, "the variable hides %q; choose another name", name)
			}
		}
		if err := l.lint(parts[0], locals); err != nil {
			return err
		}
		parts, locals = parts[1:], append(slices.Clip(locals), loop.IterVar(), loop.AccuVar())
	case ast.CallKind:
		name := e.AsCall().FunctionName()
		if target := e.AsCall().Target(); e.AsCall().IsMemberFunction() && slices.Contains(namespaces, target.AsIdent()) && !slices.Contains(locals, target.AsIdent()) {
			name, parts = target.AsIdent()+"."+name, parts[1:]
		}
		if !shared().evaluator.HasFunction(name) {
			if slices.Contains(shared().functions, name) {
				return l.errorAt(e, "%s has the wrong number of arguments", name)
			}
			advice := yamlfile.Suggest(cmp.Or(otherWords[name], name), shared().functions)
			return l.unknownAt(e, name, fmt.Sprintf("unknown function %q; %s", name, advice))
		}
	}
	for _, part := range parts {
		if err := l.lint(part, locals); err != nil {
			return err
		}
	}
	if err := l.lintMember(e); err != nil {
		return err
	}
	return l.lintLabel(e)
}

// selection returns what e takes a member of, and its key if that is constant.
func selection(e ast.Expr) (operand ast.Expr, key Value) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), types.String(e.AsSelect().FieldName())
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return call.Args()[0], call.Args()[1].AsLiteral()
	}
	return nil, nil
}

// table returns the constant that e names, as in tables.limit.eu, or nil.
func (l *linter) table(e ast.Expr) (name string, v Value) {
	if e.AsIdent() == "tables" {
		return "tables", l.tables
	}
	if operand, key := selection(e); key != nil {
		if name, outer := l.table(operand); outer != nil {
			if m, ok := outer.(traits.Mapper); ok {
				v, _ = m.Find(key)
				return name + "." + Show(key), v
			}
		}
	}
	return "", nil
}

// field returns the field that e names, as in risk.source, or nil.
func (l *linter) field(e ast.Expr) (name string, f *Field) {
	if operand, key := selection(e); key != nil && !e.AsSelect().IsTestOnly() {
		fields := l.records[operand.AsIdent()]
		if i := slices.IndexFunc(fields, func(f Field) bool { return types.String(f.Name) == key }); i >= 0 {
			return operand.AsIdent() + "." + fields[i].Name, &fields[i]
		}
	}
	return "", nil
}

func (l *linter) lintMember(e ast.Expr) *Error {
	operand, key := selection(e)
	if operand == nil {
		return nil
	}
	if fields, ok := l.records[operand.AsIdent()]; ok && key != nil {
		names := make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.Name
		}
		if !slices.Contains(names, Show(key)) {
			return l.unknown(e, Show(key), fmt.Sprintf("%s has no field %q", operand.AsIdent(), Show(key)), names)
		}
	}
	name, v := l.table(operand)
	table, ok := v.(traits.Mapper)
	if !ok || e.AsSelect().IsTestOnly() || e.Kind() == ast.CallKind && e.AsCall().FunctionName() != operators.Index {
		return nil
	}
	if key != nil {
		if table.Contains(key) == types.True {
			return nil
		}
		return l.unknown(e, Show(key), fmt.Sprintf("%s has no %q", name, Show(key)), showAll(Items(table)))
	}
	if label, f := l.field(e.AsCall().Args()[1]); f != nil {
		if i := slices.IndexFunc(f.Values, func(v Value) bool { return table.Contains(v) != types.True }); i >= 0 {
			l.warnings = append(l.warnings, l.errorAt(e, "%s has no %q, so this look-up fails where %s is that, or could be",
				name, Show(f.Values[i]), label))
		}
	}
	return nil
}

// lintLabel checks the constants that a label is compared with.
func (l *linter) lintLabel(e ast.Expr) *Error {
	var label ast.Expr
	var constants []ast.Expr
	switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals:
		if label, constants = args[0], args[1:]; label.Kind() == ast.LiteralKind {
			label, constants = args[1], args[:1]
		}
	case operators.In:
		label, constants = args[0], args[1].AsList().Elements()
	default:
		return nil
	}
	name, f := l.field(label)
	if f == nil || f.Values == nil {
		return nil
	}
	for _, c := range constants {
		if v := c.AsLiteral(); v != nil && !slices.ContainsFunc(f.Values, func(value Value) bool { return Equal(v, value) }) {
			if slices.Contains(showAll(f.Values), Show(v)) {
				return l.errorAt(c, "%s is never %s; write the value as it is declared, with or without quotes", name, describe(v))
			}
			return l.unknown(c, Show(v), fmt.Sprintf("%s is never %q", name, Show(v)), showAll(f.Values))
		}
	}
	return nil
}

func showAll(values []Value) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = Show(v)
	}
	slices.Sort(texts)
	return texts
}
