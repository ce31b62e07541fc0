// Package internal holds only the test of how the folders below it may depend
// on each other.
package internal

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	module   = "github.com/proviso-gate/proviso"
	internal = module + "/internal/"
)

// A package may import from its own layer and from those after it.
var layers = []string{"release", "cli", "demo", "setup", "gateway", "door", "lab", "engine", "driver", "core", "testenv"}

var (
	effects = []string{"os", "net", "database", "syscall", "log", "plugin", "io/ioutil", "math/rand", "crypto/rand", "golang.org/x/sys"}
	parsers = []string{"net/url", "net/netip"} // under net, but pure
	clock   = []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"}

	languages = []string{"cel.dev", "github.com/google/cel-go", "github.com/open-policy-agent", internal + "core/policy"}
)

func TestLayout(t *testing.T) {
	for _, fault := range faults(t, os.DirFS(".")) {
		t.Error(fault)
	}
}

func TestLayoutFindsFaults(t *testing.T) {
	for _, c := range []struct{ file, code, want string }{
		{"driver/store/a.go", `import "` + internal + `engine/broker"`, "points up"},
		{"core/a/a.go", `import "` + internal + `driver/keys"`, "points up"},
		{"util/a.go", ``, "in no layer"},
		{"core/a/a.go", `import "os/exec"`, "core does no I/O"},
		{"core/a/a.go", `import "math/rand/v2"`, "core does no I/O"},
		{"core/a/a.go", `import "` + internal + `testenv"`, "for tests alone"},
		{"engine/a/a.go", `import "` + internal + `testenv/pgtest"`, "for tests alone"},
		{"core/a/a.go", `import "` + module + `/client"`, "core does no I/O"},
		{"core/a/a.go", `import "time"; var t = time.Now()`, "reads no clock"},
		{"core/a/a.go", `import clock "time"; var age = clock.Since`, "reads no clock"},
		{"core/certify/a.go", `import "cel.dev/cel-go/cel"`, "no policy language"},
	} {
		got := faults(t, fstest.MapFS{c.file: {Data: []byte("package a; " + c.code)}})
		if len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.file, c.code, got, c.want)
		}
	}
}

// faults checks each Go file but tests, which may wire any parts together.
func faults(t *testing.T, tree fs.FS) (found []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		src, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, src, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if layer(name) < 0 {
			found = append(found, fmt.Sprintf("%s is in no layer; move it under one of %v", name, layers))
		}
		for _, spec := range file.Imports {
			if fault := importFault(name, file, spec); fault != "" {
				found = append(found, fmt.Sprintf("%s imports %s: %s", name, spec.Path.Value, fault))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func importFault(name string, file *ast.File, spec *ast.ImportSpec) string {
	target := strings.Trim(spec.Path.Value, `"`)
	if ours, ok := strings.CutPrefix(target, internal); ok && layer(ours) < layer(name) {
		return fmt.Sprintf("that points up the layers %v", layers)
	}
	switch {
	case under(target, internal+"testenv") && !under(name, "testenv"):
		return "testenv is for tests alone"
	case !under(name, "core"):
		return ""
	case under(target, effects...) && !under(target, parsers...), under(target, module) && !under(target, internal+"core"):
		return "core does no I/O, and is handed its randomness"
	case target == "time" && usesClock(file, spec):
		return "core reads no clock; take the time as an argument"
	case under(name, "core/certify") && under(target, languages...):
		return "certify knows formulas, and no policy language"
	}
	return ""
}

func usesClock(file *ast.File, timeImport *ast.ImportSpec) bool {
	local := "time"
	if timeImport.Name != nil {
		local = timeImport.Name.Name
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && slices.Contains(clock, selector.Sel.Name) {
			if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == local {
				return true
			}
		}
	}
	return false
}

func layer(name string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return under(name, layer) })
}

func under(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}
