package compat

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/proviso-gate/proviso/guest" // so that go test's cache follows its source
	"github.com/proviso-gate/proviso/internal/testenv"
)

const module = "github.com/proviso-gate/proviso/"

// hidden matches a type that a program cannot name, so that no listing would follow its changes.
var hidden = regexp.MustCompile(`\binternal/\S+| .*\b(client|guest|verify)\.[a-z]\w*`)

func goSurface(t *testing.T) (lines []string) {
	for _, pkg := range load(t, "client", "guest", "verify") {
		lines = append(lines, exported(pkg)...)
	}
	for _, line := range lines {
		if hidden.MatchString(line) {
			t.Errorf("a public name shows a type that is not public: %s", line)
		}
	}
	return lines
}

// load returns the module's packages as the compiler exports them.
func load(t *testing.T, names ...string) (packages []*types.Package) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}")
	for _, name := range names {
		list.Args = append(list.Args, module+name)
	}
	list.Dir, list.Stderr = testenv.Root(t), os.Stderr
	files := map[string]string{}
	for line := range strings.Lines(string(must(list.Output()))) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[name] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) { return os.Open(files[name]) })
	for _, name := range names {
		packages = append(packages, must(compiled.Import(module+name)))
	}
	return packages
}

func exported(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		object, subject := pkg.Scope().Lookup(name), path.Base(pkg.Path())+"."+name
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprintf("%s const %s = %s", subject, spell(object.Type()), object.Val().ExactString()))
		case *types.Var:
			lines = append(lines, subject+" var "+spell(object.Type()))
		case *types.Func:
			lines = append(lines, subject+" "+spell(object.Type()))
		case *types.TypeName:
			lines = append(lines, describeType(subject, object.Type())...)
		}
	}
	return lines
}

func describeType(subject string, t types.Type) []string {
	lines, kind := []string{subject}, spell(t.Underlying())
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		kind = "struct"
		for _, f := range promoted(shape) { // one of the same name, added elsewhere, would hide it
			if found, _, _ := types.LookupFieldOrMethod(t, false, nil, f.Name()); found == f {
				lines = append(lines, subject+"."+f.Name()+" promoted")
			}
		}
		for i := range shape.NumFields() {
			if f := shape.Field(i); f.Exported() {
				key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
				role := map[bool]string{false: "field", true: "embedded"}[f.Embedded()]
				lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s.%s %s %s json:%s", subject, f.Name(), role, spell(f.Type()), key), " json:"))
			}
		}
	case *types.Interface:
		kind = "interface"
		var demands []string
		for method := range shape.Methods() {
			demands = append(demands, subject+requires+method.Name())
			if !method.Exported() { // no program can implement it, so it may grow
				demands = nil
				break
			}
		}
		if lines = append(lines, demands...); demands != nil || shape.Empty() {
			lines = append(lines, subject+" can be implemented")
		}
	}
	if named, is := t.(*types.Named); is {
		kind = parameters(named.TypeParams()) + kind
	} else {
		kind = "= " + spell(types.Unalias(t))
	}
	if lines = append(lines, subject+" type "+kind); types.Comparable(t) {
		lines = append(lines, subject+" can be compared")
	}
	for receiver, set := range map[string]types.Type{"method": t, "pointer's method": types.NewPointer(t)} {
		for selection := range types.NewMethodSet(set).Methods() {
			if method := selection.Obj(); method.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s %s", subject, method.Name(), receiver, spell(method.Type())))
			}
		}
	}
	return lines
}

// promoted returns the exported fields of the structs that one embeds.
func promoted(outer *types.Struct) (fields []*types.Var) {
	for f := range outer.Fields() {
		if inner, is := f.Type().Underlying().(*types.Struct); is && f.Embedded() {
			fields = slices.Concat(fields, slices.Collect(inner.Fields()), promoted(inner))
		}
	}
	return slices.DeleteFunc(fields, func(f *types.Var) bool { return !f.Exported() })
}

func parameters(list *types.TypeParamList) string {
	var each []string
	for p := range list.TypeParams() {
		each = append(each, p.String()+" "+spell(p.Constraint()))
	}
	if each == nil {
		return ""
	}
	return "[" + strings.Join(each, ", ") + "] "
}

// spell writes a type without the names of parameters, which are free to change.
func spell(t types.Type) string {
	f, is := t.(*types.Signature)
	if !is {
		return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
	}
	tuple := func(list *types.Tuple, variadic bool) string {
		var each []string
		for v := range list.Variables() {
			each = append(each, spell(v.Type()))
		}
		if last := len(each) - 1; variadic {
			each[last] = "..." + each[last][len("[]"):]
		}
		return "(" + strings.Join(each, ", ") + ")"
	}
	return strings.TrimSuffix("func"+parameters(f.TypeParams())+tuple(f.Params(), f.Variadic())+" "+tuple(f.Results(), false), " ()")
}

func listGo(source string) []string {
	files := token.NewFileSet()
	file := must(parser.ParseFile(files, "", "package client\n"+source, 0))
	return exported(must(new(types.Config).Check(module+"client", files, []*ast.File{file}, nil)))
}

func TestBreaksOfGoAreNoticed(t *testing.T) {
	const source = `
		const Code = "denied"
		type Open interface{ Read() }
		type Sealed interface{ Kind(); own() }
		type Terms struct{ Name string "json:\"name\"" }
		type Place struct { Room int }
		type Held struct { Terms; Place }
		func (Terms) Check(strict bool) {}
		func Grant(keys ...string) error { return nil }`
	tryChanges(t, source, listGo,
		change{"func Grant", "func New() {}; func Grant", ""},
		change{"struct{", "struct{ Depth int;", ""},
		change{"strict bool", "exact bool", ""},
		change{"Kind();", "Kind(); More();", ""},
		change{"Read()", "Read(); More()", "newly asked: client.Open requires More"},
		change{"Read()", "Read(); own()", "gone: client.Open can be implemented"},
		change{"Kind();", "", "gone: client.Sealed.Kind"},
		change{"func Grant", "func grant", "gone: client.Grant"},
		change{"...string", "[]string", "gone: client.Grant"},
		change{`"denied"`, `"refused"`, "gone: client.Code"},
		change{"Name string", "Name *string", "gone: client.Terms.Name"},
		change{`\"name\"`, `\"title\"`, "gone: client.Terms.Name"},
		change{"struct{", "struct{ Tools []string;", "gone: client.Terms can be compared"},
		change{"Room int", "Room, Name int", "gone: client.Held.Name promoted"},
		change{"(Terms) Check", "(*Terms) Check", "gone: client.Terms.Check method"},
	)
	for _, line := range append(listGo("type conn int; func Open() conn { return 0 }"), "verify.Key func() (internal/core/ledger.PublicKey)") {
		if !hidden.MatchString(line) {
			t.Errorf("%s passes for public", line)
		}
	}
}
