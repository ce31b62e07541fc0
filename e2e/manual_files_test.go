//go:build !race

package e2e

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

// checkExcerpt requires that a file of the project, which has tests of its own, holds the text.
func checkExcerpt(text, file string) error {
	whole, err := os.ReadFile(filepath.Join("..", file))
	bare := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, "//!", "")), " ") }
	if err == nil && !strings.Contains(bare(string(whole)), bare(text)) {
		err = fmt.Errorf("this text is not in %s", file)
	}
	return err
}

// manualFacts is what the manual's fragments of a policy may take for granted.
const manualFacts = `facts:
  risk:
    from: [bank/credit_check, bank/sanctions_screen]
    key: args.customer
    fields:
      source: {read: tool, values: [credit_check, sanctions_screen], swaps: all}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables: {projects: [/srv/project]}
`

var manualVariable = regexp.MustCompile(`\$\{([A-Z_]+)\}`)

// checkYAML gives a block to the reader that its keys are for.
func checkYAML(t *testing.T, text, dir string) error {
	has := func(key string) bool { return strings.Contains("\n"+text, "\n"+key+":") }
	whole := has("version")
	if !whole {
		text += "version: 1\n"
	}
	switch {
	case has("keys"):
		_, err := purity.ParseTrust("trust.yaml", []byte(text))
		return err
	case has("cases"):
		return checkCases(text)
	case has("facts") && !has("rules"):
		text += "rules: [{tools: [a/b], allow: true}]\n"
	case has("rules") && !has("facts") && !whole:
		text += manualFacts
	}
	if has("rules") {
		p, err := gateway.ParsePolicy(filepath.Join(dir, "policy.yaml"), []byte(text))
		if err == nil && whole && len(p.Warnings()) > 0 {
			err = fmt.Errorf("%v", p.Warnings())
		}
		return err
	}
	for _, name := range manualVariable.FindAllStringSubmatch(text, -1) {
		t.Setenv(name[1], "a-secret")
	}
	path := filepath.Join(dir, "proviso.yaml")
	check(os.WriteFile(path, []byte(text), 0o600))
	config, err := gateway.LoadConfig(path)
	if err == nil {
		_, _, err = config.Servers()
	}
	return err
}

// checkCases runs a policy's tests against the example bank's.
func checkCases(text string) error {
	const path = "../examples/bank/policy.yaml"
	cases, err := lab.RunCases(must(gateway.ParsePolicy(path, must(os.ReadFile(path)))), "policy_test.yaml", []byte(text), time.Now())
	for _, c := range cases {
		if !c.Passed {
			return fmt.Errorf("the case %q fails", c.Name)
		}
	}
	return err
}

func checkJSON(text string) (err error) {
	for values := jsontext.NewDecoder(strings.NewReader(text)); err == nil; {
		err = values.SkipValue()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// manualImports are those that a fragment of Go need not name.
var manualImports = []string{
	"context", "encoding/json", "errors", "fmt", "io", "log", "net/http", "os", "time",
	"github.com/proviso-gate/proviso/client", "github.com/proviso-gate/proviso/guest", "github.com/proviso-gate/proviso/verify",
}

var manualImporter = sync.OnceValue(func() types.Importer {
	args := append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}, manualImports...)
	exports := map[string]string{}
	for line := range strings.Lines(string(must(exec.CommandContext(context.Background(), "go", args...).Output()))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
})

var goDeclaration = regexp.MustCompile(`(?m)^(func|type) `)

// checkGo checks the types of a file, of some declarations, or of some statements.
func checkGo(text string) error {
	whole := strings.HasPrefix(text, "package ")
	if !whole {
		if !goDeclaration.MatchString(text) {
			text = "func _() {\n" + text + "}"
		}
		text = `package manual; import ("` + strings.Join(manualImports, `"; "`) + `"); ` + text
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "block", text, 0)
	if err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: manualImporter(), Error: func(err error) {
		if whole || !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("manual", files, []*ast.File{file}, nil) // its error is among the faults
	return errors.Join(faults...)
}
