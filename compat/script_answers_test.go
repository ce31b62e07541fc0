package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

// An archive of answers has a part for each command, named for it. That holds the
// exit status, and then what it wrote for scripts.

func answer(ts *testscript.TestScript, no bool, args []string) {
	status := run(ts, args[1:])
	if status > 1 || no != (status == 1) {
		ts.Fatalf("exit status %d", status)
	}
	addTo(ts.MkAbs(args[0]), fmt.Sprintf("-- %s --\n%d\n%s", strings.Join(args[1:], " "), status, ts.ReadFile("stdout")))
}

func answers(ts *testscript.TestScript, _ bool, args []string) {
	var faults []string
	for _, part := range txtar.Parse([]byte(ts.ReadFile(args[0]))).Files {
		status := run(ts, strings.Fields(part.Name))
		faults = append(faults, lost(part.Name, values(string(part.Data)), values(fmt.Sprintln(status)+ts.ReadFile("stdout")))...)
	}
	if faults != nil {
		ts.Fatalf("%s", strings.Join(faults, "\n"))
	}
}

// run returns proviso's exit status, and leaves its output to ts.
func run(ts *testscript.TestScript, args []string) int {
	err := ts.Exec("proviso", append([]string{"--json"}, args...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func has(ts *testscript.TestScript, _ bool, args []string) {
	if faults := lost("the output", values(ts.ReadFile(args[0])), values(ts.ReadFile("stdout"))); faults != nil {
		ts.Fatalf("%s", strings.Join(faults, "\n"))
	}
}

func values(text string) (all []any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for decoder.UseNumber(); decoder.More(); {
		var value any
		check(decoder.Decode(&value))
		all = append(all, value)
	}
	return all
}

// unpromised keys must stay, but may hold something else: words for people, and what a search found.
var unpromised = []string{"reason", "message", "summary", "problem", "diff", "warnings", "witness", "radius", "picture"}

// lost says what of some JSON is missing or changed in a later one, whose objects may have more keys.
func lost(where string, was, is any) (faults []string) {
	switch was := was.(type) {
	case map[string]any:
		is, _ := is.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(was)) {
			if value, there := is[key]; !there {
				faults = append(faults, fmt.Sprintf("%s has lost the key %q", where, key))
			} else if !slices.Contains(unpromised, key) {
				faults = append(faults, lost(where+"."+key, was[key], value)...)
			}
		}
	case []any:
		is, isList := is.([]any)
		if !isList || len(is) != len(was) {
			return []string{fmt.Sprintf("%s had %d items, and has %d", where, len(was), len(is))}
		}
		for i := range was {
			faults = append(faults, lost(fmt.Sprintf("%s[%d]", where, i), was[i], is[i])...)
		}
	default:
		if was != is {
			return []string{fmt.Sprintf("%s was %#v, and is %#v", where, was, is)}
		}
	}
	return faults
}

func TestAnAnswerMayOnlyGrow(t *testing.T) {
	const was = `0 {"used":"40","items":[{"n":1}],"reason":"too high"}`
	for is, want := range map[string]string{
		`0 {"used":"40","items":[{"n":1,"new":2}],"reason":"other words"}`: "",
		`1 {"used":"40","items":[{"n":1}],"reason":""}`:                    `[0] was "0", and is "1"`,
		`0 {"used":40,"items":[{"n":1}],"reason":""}`:                      "[1].used was",
		`0 {"used":"40","items":[],"reason":""}`:                           "had 1 items, and has 0",
		`0 {"used":"40","items":[{"m":1}],"reason":""}`:                    `has lost the key "n"`,
		`0 {"used":"40","items":[{"n":1}]}`:                                `has lost the key "reason"`,
	} {
		if got := strings.Join(lost("", values(was), values(is)), "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", is, got, want)
		}
	}
}
