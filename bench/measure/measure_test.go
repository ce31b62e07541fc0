package main

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/testenv"
)

func TestMain(m *testing.M) {
	play(os.Args[1:])
	os.Exit(m.Run())
}

// No figure is judged here. A client fails on any answer but the server's own, so
// a table shows that each contender has carried the calls.
func TestEveryContenderCarriesCalls(t *testing.T) {
	b := bench{rounds: 1, turn: time.Millisecond, entries: 1, dir: t.TempDir()}
	if err := b.build(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		section string
		rows    int
	}{{"calls", 5}, {"latency", 6}, {"scale", 6}, {"stdio", 4}} {
		t.Run(c.section, func(t *testing.T) {
			if _, err := os.Stat(b.npmProgram()); err != nil && c.section == "stdio" {
				testenv.Skip(t, "it needs mcp-proxy: run `npm ci --prefix e2e/node --ignore-scripts`")
			}
			chosen, _ := choose([]string{c.section})
			f := field{bench: &b}
			defer f.stop()
			got, err := chosen[0].measure(t.Context(), &f)
			if err != nil || len(got) != 1+c.rows || strings.Contains(got.String(), "NaN") {
				t.Errorf("%v:\n%s", err, got)
			}
		})
	}
}

func TestARefusedCallIsNotCounted(t *testing.T) {
	f := field{bench: &bench{dir: t.TempDir()}}
	defer f.stop()
	if err := f.build(t.Context()); err != nil {
		t.Fatal(err)
	}
	refusing := f.proviso(t.Context(), "gateway", f.peer(t.Context(), "server", "server").url(), policy("allow: false", 10))
	if f.err != nil {
		t.Fatal(f.err)
	}
	if got, err := load(t.Context(), refusing, 1, 0); err == nil || !strings.Contains(err.Error(), "denied") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestThePageHasAPlaceForEachTable(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "performance.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range append(slices.Clone(sections), section{name: "targets"}) {
		if _, err := replace(string(page), s.name, ""); err != nil {
			t.Error(err)
		}
	}
	got, _ := replace("a\n<!-- x -->\nold\n<!-- /x -->\nb", "x", "new\n")
	if want := "a\n<!-- x -->\nnew\n<!-- /x -->\nb"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestABenchmarkBecomesATable(t *testing.T) {
	results := parseResults(`goos: linux
BenchmarkStop/all-small-2   	5	1500 ns/op	0.5 a/b
--- BENCH: BenchmarkStop/all-small-2
BenchmarkStop/middle   	5	1600 ns/op
BenchmarkStop/large-16   	5	2345678 ns/op	2.5 a/b
PASS`)
	b := benchmark{cases: "Size", columns: []column{{heading: "µs", metric: "ns/op", per: µs}, {heading: "Ratio", metric: "a/b", atMost: 2}}}
	want := table{{"Size", "µs", "Ratio (aim: at most 2)"}, {"all-small", "1.5", "0.5"}, {"middle", "1.6", ""}, {"large", "2,350", "2.5, **missed**"}}
	if got, err := b.table(results); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v:\n%s", err, got)
	}
	b.onlyWorst = true
	if got, err := b.table(results); err != nil || !reflect.DeepEqual(got, table{want[0], want[3]}) {
		t.Errorf("%v:\n%s", err, got)
	}
	b.columns[1].metric = "renamed"
	if got, err := b.table(results); err == nil {
		t.Errorf("a metric that is gone gives\n%s", got)
	}
}

func TestRoundsAlternateAndTheFirstDoesNotCount(t *testing.T) {
	var clock float64
	tick := func() (turn, error) { clock++; return turn{median: clock}, nil }
	all, _ := interleave(3, tick, tick)
	first, second := all[0].each(latency), all[1].each(latency)
	if !slices.Equal(first, series{4, 5, 8}) || !slices.Equal(second, series{3, 6, 7}) {
		t.Errorf("got %v and %v", first, second)
	}
	if got := first.over(second); math.Abs(got.median()-8.0/7) > 1e-9 || got.times() != "1.14× (0.83–1.33)" {
		t.Errorf("got %s", got.times())
	}
}
