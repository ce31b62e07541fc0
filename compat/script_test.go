package compat

import (
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/kept"
)

// commands are those that the scripts have besides testscript's own.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	"serve":   serve,       // AFTER: runs a gateway whose clock starts so long after the story did
	"halt":    halt,        // ends it
	"api":     api,         // TOKEN METHOD PATH [BODY [KEY]]: its answer is the output
	"call":    call,        // TOKEN TOOL ARGS: the same, over MCP
	"await":   await,       // PATH REGEXP: asks as the admin until the answer matches
	"keep":    keep,        // NAME REGEXP: sets $NAME from the output, for later scripts too
	"append":  extend,      // FILE TEXT: adds a line
	"copy":    copyAll,     // FROM TO: a folder
	"begins":  begins,      // FILE OTHER: each line of OTHER but its first is in its place in FILE
	"answer":  answer,      // FILE ARG...: runs proviso, and adds what it says to FILE; with !, that is no
	"answers": answers,     // FILE: proviso still says all that
	"has":     has,         // FILE: the output has all of this JSON
	"login":   logIn,       // SERVER: plays the browser
	"certify": certify,     // writes the executors' certificates, and the sampler
	"runtime": nameRuntime, // FILE: mends an attestation
	"start":   start,       // FILE: runs the command that init put in a client's or a host's settings
	"expand":  expand,      // FILE: fills in its variables
	"kept":    keptCut,     // FOLDER MANDATE: it has a copy of that cut
	"pack":    pack,
}

func keep(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output has no %s", args[1])
	}
	set(ts, args[0], match[len(match)-1])
}

func set(ts *testscript.TestScript, name, value string) {
	ts.Setenv(name, value)
	addTo(ts.Getenv("WORK")+"/variables", name+"="+value+"\n")
}

func extend(ts *testscript.TestScript, _ bool, args []string) { addTo(ts.MkAbs(args[0]), args[1]+"\n") }

func addTo(name, text string) {
	file := must(os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	must(file.WriteString(text))
	check(file.Close())
}

func copyAll(ts *testscript.TestScript, _ bool, args []string) {
	copyTree(ts.MkAbs(args[0]), ts.MkAbs(args[1]), func(name string, data []byte) (string, []byte) { return name, data })
}

func begins(ts *testscript.TestScript, _ bool, args []string) {
	got, want := strings.Split(ts.ReadFile(args[0]), "\n"), strings.Split(strings.TrimSpace(ts.ReadFile(args[1])), "\n")
	for i := 1; i < len(want); i++ {
		if i >= len(got) || got[i] != want[i] {
			ts.Fatalf("line %d is no longer %.500s", i+1, want[i])
		}
	}
}

func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func keptCut(ts *testscript.TestScript, _ bool, args []string) {
	found := false
	damaged, err := kept.Folder(ts.MkAbs(args[0])).Each(func(e ledger.Entry, _ []byte) error {
		found = found || e.Kind == "cut" && string(e.Mandate) == args[1]
		return nil
	})
	if ts.Check(err); damaged > 0 || !found {
		ts.Fatalf("%d lines cannot be read; the cut is found: %v", damaged, found)
	}
}
