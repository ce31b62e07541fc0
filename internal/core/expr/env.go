// Package expr is the CEL that policies are written in: it compiles
// expressions, evaluates them with cel-go, and lowers them to the formulas
// that package certify proves.
//
// It departs from stock CEL in its numbers. Integers, doubles and decimals mix,
// division is real, comparison is exact, and what is not finite is an error.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/parser"

	"github.com/proviso-gate/proviso/internal/core/lazy"
)

// Type is a type as the checker knows it.
type Type = *types.Type

// The types of a fact's fields.
var (
	NumberType    = types.DoubleType
	StringType    = types.StringType
	BoolType      = types.BoolType
	TimestampType = types.TimestampType
	ListType      = types.NewListType(types.DynType)
)

var objectType = types.NewMapType(types.StringType, types.DynType)

// TypeOf returns the narrowest type that all the values have.
func TypeOf(values ...Value) Type {
	var common Type
	for _, v := range values {
		t := types.DynType
		switch v := v.(type) {
		case types.String, types.Bool:
			t = v.Type().(Type)
		case traits.Lister:
			t = types.NewListType(TypeOf(Items(v)...))
		case traits.Mapper:
			keys := Items(v)
			members := make([]Value, len(keys))
			for i, key := range keys {
				members[i] = v.Get(key)
			}
			t = types.NewMapType(TypeOf(keys...), TypeOf(members...))
		default:
			if isNumber(v) {
				t = NumberType
			}
		}
		if common != nil && !common.IsExactType(t) {
			return types.DynType
		}
		common = t
	}
	if common == nil {
		return types.DynType
	}
	return common
}

// Field is one field of a fact.
type Field struct {
	Name   string
	Type   Type
	Values []Value // what a label can be; nil for any other field
}

// Env is the names that an expression may use.
type Env struct {
	checker  *cel.Env
	roots    []string           // the names without a dot
	records  map[string][]Field // the mandate and the facts
	tables   Value
	declared []string
}

// Every field of a record is declared under its dotted name as well, which
// gives it a type and tells the lowering exactly what an expression reads.
func (e *Env) extend(records map[string][]Field, plain map[string]Type, options ...cel.EnvOption) *Env {
	next := &Env{roots: slices.Clone(e.roots), records: maps.Clone(e.records), tables: e.tables}
	for name, t := range plain {
		next.roots, options = append(next.roots, name), append(options, cel.Variable(name, t))
	}
	for name, fields := range records {
		next.records[name] = fields
		next.roots, options = append(next.roots, name), append(options, cel.Variable(name, objectType))
		for _, f := range fields {
			options = append(options, cel.Variable(name+"."+f.Name, f.Type))
		}
	}
	slices.Sort(next.roots)
	next.checker = must(e.checker.Extend(options...))
	return next
}

// NewEnv returns the names that every expression sees.
func NewEnv(tables map[string]Value) *Env {
	members, constants := map[Value]Value{}, []cel.EnvOption{}
	for name, table := range tables {
		members[types.String(name)] = table
		if CheckField(name) == nil { // a table called a.b must not pass for the b of table a
			constants = append(constants, cel.Constant("tables."+name, TypeOf(table), table))
		}
	}
	root := &Env{checker: shared().checker, roots: []string{"tables"}, records: map[string][]Field{}, tables: Map(members)}
	return root.extend(
		map[string][]Field{"mandate": mandateFields},
		map[string]Type{"server": StringType, "tool": StringType, "args": objectType, "now": TimestampType},
		append(constants, cel.Constant("tables", objectType, root.tables))...)
}

// WithResult adds result and text.
func (e *Env) WithResult() *Env {
	return e.extend(nil, map[string]Type{"result": types.DynType, "text": StringType})
}

// WithKey adds key, which is [Scope.Key].
func (e *Env) WithKey() *Env { return e.extend(nil, map[string]Type{"key": types.DynType}) }

// WithFacts adds facts, under names that pass [CheckName]. The names of all
// that are declared serve to explain a mistake.
func (e *Env) WithFacts(facts map[string][]Field, declared []string) *Env {
	next := e.extend(facts, nil)
	next.declared = declared
	return next
}

var (
	identifier = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`)
	keywords   = strings.Fields("true false null in")
	taken      = strings.Fields(`server tool args mandate now tables result text math sets lists strings optional google
		bool bytes double duration dyn int list map null_type optional_type string timestamp type uint
		as break const continue else for function if import let loop namespace package return var void while`)
)

// CheckField reports whether an expression could write name after a dot.
func CheckField(name string) error {
	if !identifier().MatchString(name) || slices.Contains(keywords, name) {
		return fmt.Errorf("%.100q cannot be written in an expression; use up to 100 letters, digits and _, starting with a letter", name)
	}
	return nil
}

// CheckName reports whether an expression could call a fact by name.
func CheckName(name string) error {
	if slices.Contains(taken, name) {
		return fmt.Errorf("%q already means something in an expression; choose another name", name)
	}
	return CheckField(name)
}

// Error is a mistake in an expression.
type Error struct {
	Offset  int // in bytes
	Message string
}

func (e *Error) Error() string { return e.Message }

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	Source    string
	Canonical string // the source, whatever its spacing and quotes
	Warnings  []*Error

	tree    *ast.AST
	program cel.Program
	names   []string
	clauses []string // the parts that && joins, each in its canonical spelling
}

// Compile checks an expression, and that it may have one of the wanted types
// if there are any. Its error is an [*Error].
func (e *Env) Compile(source string, want ...Type) (*Expr, error) {
	if len(source) > MaxLength {
		return nil, &Error{0, fmt.Sprintf("the expression is longer than the limit of %d bytes; move its data to a table", MaxLength)}
	}
	parsed, issues := shared().evaluator.Parse(source)
	if issues.Err() != nil {
		return nil, fromIssues(source, issues)
	}
	l := linter{Env: e, source: source, info: parsed.NativeRep().SourceInfo()}
	if err := l.lint(parsed.NativeRep().Expr(), nil); err != nil {
		return nil, err
	}
	x := &Expr{Source: source, Warnings: l.warnings}
	x.Canonical, x.clauses = spell(parsed.NativeRep())
	tree, issues := check(e.checker, parsed)
	if issues != nil {
		return nil, fromIssues(source, issues)
	}
	got := tree.GetType(tree.Expr().ID())
	if len(want) > 0 && !slices.ContainsFunc(want, func(t Type) bool { return got.Kind() == t.Kind() || got.Kind() == types.DynKind }) {
		return nil, &Error{0, plain.Replace(fmt.Sprintf("the expression gives a %s, where a %s is needed", cel.FormatCELType(got), cel.FormatCELType(want[0])))}
	}
	meterLoops(tree)
	program, err := shared().plan(tree, tree.Expr())
	if err != nil {
		constant, _ := errors.AsType[constantError](err)
		return nil, &Error{offset(source, tree.SourceInfo().GetStartLocation(constant.id)), err.Error()}
	}
	x.tree, x.program, x.names = tree, program, free(tree.Expr())
	return x, nil
}

func spell(tree *ast.AST) (whole string, clauses []string) {
	text := func(e ast.Expr) string {
		text, _ := parser.Unparse(e, tree.SourceInfo(), parser.WrapOnOperators()) // what parsed can be written
		return text
	}
	for rest := []ast.Expr{tree.Expr()}; len(rest) > 0; rest = rest[1:] {
		if call := rest[0].AsCall(); call.FunctionName() == operators.LogicalAnd {
			rest = append(rest, call.Args()...)
		} else {
			clauses = append(clauses, text(rest[0]))
		}
	}
	return text(tree.Expr()), clauses
}

// Implies reports whether other plainly holds wherever x does: it is true, or x
// repeats each of its clauses.
func (x *Expr) Implies(other *Expr) bool {
	return !slices.ContainsFunc(other.clauses, func(c string) bool { return c != "true" && !slices.Contains(x.clauses, c) })
}

// Reads reports whether the expression may read a name, such as result or
// risk.score, by itself or as part of a whole.
func (x *Expr) Reads(name string) bool {
	root, _, _ := strings.Cut(name, ".")
	return slices.Contains(x.names, name) || slices.Contains(x.names, root)
}

func (x *Expr) String() string { return x.Canonical }

// Eval evaluates the expression.
func (x *Expr) Eval(s *Scope) Value { return s.run(x.program) }

// Holds evaluates a condition.
func (x *Expr) Holds(s *Scope) (bool, error) {
	v := x.Eval(s)
	if b, ok := v.(types.Bool); ok {
		return bool(b), nil
	}
	return false, Err(mistyped("true or false", v))
}

// plain puts the checker's words into a policy's.
var plain = strings.NewReplacer("double", "number", "Syntax error: ", "syntax error: ", "'<EOF>'", "the end",
	"found no matching overload for", "cannot use", "applied to", "with", "'_?_:_'", "'?:'", "'_[_]'", "'[]'",
	"'@in'", "'in'", "'_", "'", "_'", "'")

func fromIssues(source string, issues *cel.Issues) *Error {
	first := issues.Errors()[0]
	message, _, _ := strings.Cut(first.Message, " expecting {") // a list of every token helps nobody
	if strings.Contains(message, "recursion") {
		message = fmt.Sprintf("the expression is nested deeper than the limit of %d levels", MaxNesting)
	} else if strings.HasPrefix(message, "Syntax error") {
		message += slipIn(source)
	}
	return &Error{offset(source, first.Location), plain.Replace(message)}
}

// offset turns a line and a column in characters into bytes.
func offset(source string, at common.Location) int {
	line, column := 1, 0
	for i, r := range source {
		if line > at.Line() || line == at.Line() && column >= at.Column() {
			return i
		}
		if column++; r == '\n' {
			line, column = line+1, 0
		}
	}
	return len(source)
}
