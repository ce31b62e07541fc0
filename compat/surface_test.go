package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A listing has a line for each thing that a program may rely on, and no line may
// go. A line with this word is the reverse, something asked of a program: it may go,
// but none may be added to a subject that is listed.
const requires = " requires "

func TestSurface(t *testing.T) {
	for name, list := range map[string]func(*testing.T) []string{
		"go": goSurface, "openapi": apiSurface, "commands": commandSurface, "keys": keySurface,
		"abi": abiSurface, "words": wordSurface, "migrations": migrationSurface, "variables": variableSurface, "samples": sampleSurface,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", "surface", name+".txt")
			text, err := os.ReadFile(path)
			if err != nil && !*record {
				t.Fatal(err)
			}
			listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
			breaks, added := compare(listed, list(t))
			switch {
			case len(breaks) > 0:
				t.Errorf("this breaks programs that rely on %s; see docs/reference/compatibility.md\n%s", path, strings.Join(breaks, "\n"))
			case len(added) > 0 && *record:
				check(os.MkdirAll(filepath.Dir(path), 0o755))
				check(os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(append(listed, added...))), "\n")+"\n"), 0o644))
			case len(added) > 0:
				t.Errorf("this is new. If it is to stay for good, run: go test ./compat -run Surface -record\n%s", strings.Join(added, "\n"))
			}
		})
	}
}

func compare(listed, today []string) (breaks, added []string) {
	listed, today = slices.Sorted(slices.Values(listed)), slices.Compact(slices.Sorted(slices.Values(today)))
	in := func(lines []string, line string) bool {
		_, found := slices.BinarySearch(lines, line)
		return found
	}
	for _, line := range listed {
		if !in(today, line) && !strings.Contains(line, requires) {
			breaks = append(breaks, "gone: "+line)
		}
	}
	for _, line := range today {
		switch subject, _, demand := strings.Cut(line, requires); {
		case in(listed, line):
		case demand && in(listed, subject):
			breaks = append(breaks, "newly asked: "+line)
		default:
			added = append(added, line)
		}
	}
	return breaks, added
}

// change is an edit of some source, and the break that must be reported, if any.
type change struct{ from, to, want string }

func tryChanges(t *testing.T, source string, list func(source string) []string, changes ...change) {
	t.Helper()
	for _, c := range changes {
		if !strings.Contains(source, c.from) {
			t.Fatalf("the source has no %s", c.from)
		}
		breaks, _ := compare(list(source), list(strings.Replace(source, c.from, c.to, 1)))
		if got := strings.Join(breaks, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("from %s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}
