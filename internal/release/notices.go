package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The go command cannot see into internal/demo/payroll.wasm.
const preface = `Proviso is built with the works below. Their licences and notices follow.

The demo's executor also holds parts of Rust's standard library and its allocator,
dlmalloc. They are used under the Apache License 2.0, which is in LICENSE.
`

const standardLibrary = "Go"

// Some systems' packages of Go keep its licence elsewhere.
var errRepackagedGo = errors.New("this Go has no LICENSE in its GOROOT; build a release with Go as its makers publish it")

// borrowed is a package that is compiled in, in the folder dir under its module's root.
type borrowed struct{ module, root, dir string }

var (
	legalFile   = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents)([-_][\w.-]*\d|[-_][a-z]+)?(\.txt|\.md)?$`)
	legalFolder = regexp.MustCompile(`(?i)^(third[-_]party[-_])?licen[cs]es$`)
)

// notices gathers the licences and notices that must go with the binary.
func notices(packages []borrowed) ([]byte, error) {
	modules := map[string][]borrowed{}
	for _, p := range packages {
		modules[p.module] = append(modules[p.module], p)
	}
	text := []byte(preface)
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		root := modules[module][0].root
		names, err := legalFiles(root, modules[module])
		if err != nil {
			return nil, err
		}
		if module == standardLibrary && !slices.Contains(names, "LICENSE") {
			return nil, errRepackagedGo
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("found no licence of %s in %s; do without the module, or add its file's name to legalFile", module, root)
		}
		for _, name := range names {
			data, err := os.ReadFile(filepath.Join(root, name))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n%s\n%s: %s\n\n%s\n", strings.Repeat("=", 80), module, name, bytes.TrimRight(data, "\r\n"))
		}
	}
	return text, nil
}

// legalFiles looks in each package's folder and in those above it, since code
// that a module has copied in keeps its own licence beside it.
func legalFiles(root string, packages []borrowed) (names []string, _ error) {
	module, seen := os.DirFS(root), map[string]bool{}
	for _, p := range packages {
		below, err := filepath.Rel(root, p.dir)
		if err != nil {
			return nil, err
		}
		for dir := filepath.ToSlash(below); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			entries, err := fs.ReadDir(module, dir)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				switch name := path.Join(dir, entry.Name()); {
				case !entry.IsDir() && legalFile.MatchString(entry.Name()):
					names = append(names, name)
				case entry.IsDir() && legalFolder.MatchString(entry.Name()):
					inside, _ := fs.Glob(module, name+"/*")
					names = append(names, inside...)
				}
			}
		}
	}
	slices.Sort(names)
	return names, nil
}
