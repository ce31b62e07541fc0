// Package compat tests the two promises to users: what a release offered is still
// offered, and what it stored still opens. docs/reference/compatibility.md says
// what to do when one of these tests fails.
package compat

import (
	"flag"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proviso-gate/proviso/internal/cli"
)

var (
	record  = flag.Bool("record", false, "add what is new to the listings in testdata/surface")
	version = flag.String("make", "", "make the samples of this `version`, such as v2")
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"proviso": func() { os.Exit(cli.Main()) }})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
