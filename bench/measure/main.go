// Measure sets Proviso beside its baselines, and prints the tables of docs/performance.md:
//
//	go run ./bench/measure [-write] [SECTION...]
//
// Without sections it runs them all. The exit status is 0 even if a target is missed,
// since a busy machine can miss any.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run.
type bench struct {
	rounds  int
	turn    time.Duration
	entries int
	write   bool
	binary  string

	root    string // of the module
	dir     string // for states, and removed afterwards
	targets table
}

type section struct {
	name    string
	measure func(context.Context, *field) (table, error)
}

// withTargets are the sections that make up the table of targets.
var withTargets = []section{
	{"decisions", measureDecisions},
	{"calls", measureCalls},
	{"latency", measureLatency},
	{"scale", measureScale},
	{"memory", measureMemory},
}

var sections = slices.Concat(withTargets, []section{{"stdio", measureStdio}}, gathered)

func main() {
	play(os.Args[1:])
	var b bench
	flag.IntVar(&b.rounds, "rounds", 7, "how many turns each contender gets")
	flag.DurationVar(&b.turn, "turn", 2*time.Second, "the length of a turn")
	flag.IntVar(&b.entries, "entries", 1_000_000, "the size of the long ledger")
	flag.BoolVar(&b.write, "write", false, "put the tables into docs/performance.md")
	flag.StringVar(&b.binary, "binary", "", "measure this `program`, and build none")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE) // or its processes would stay
	err := b.run(ctx, os.Stdout, flag.Args())
	stop()
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
	os.Exit(0)
}

func (b *bench) run(ctx context.Context, out io.Writer, names []string) (err error) {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if b.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if b.dir, err = os.MkdirTemp("", "proviso-measure"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.build(ctx); err != nil {
		return err
	}
	b.targets = table{{"Measure", "Target", "Measured", ""}}
	for _, s := range chosen {
		f := field{bench: b}
		t, err := s.measure(ctx, &f)
		if f.stop(); err == nil {
			err = b.report(out, s.name, t.String(), true)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	whole := !slices.ContainsFunc(withTargets, func(s section) bool { return len(names) > 0 && !slices.Contains(names, s.name) })
	method := fmt.Sprintf("\nOn %s, with %s. Each contender had %d turns of %v. A figure is their median. A ratio is the median of the rounds' own ratios, with their range in brackets.\n",
		machine(), runtime.Version(), b.rounds, b.turn)
	return b.report(out, "targets", b.targets.String()+method, whole)
}

func choose(names []string) (chosen []section, err error) {
	var known []string
	for _, s := range sections {
		if known = append(known, s.name); len(names) == 0 || slices.Contains(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no section %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func (b *bench) build(ctx context.Context) error {
	root, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}")
	if b.root = strings.TrimSpace(string(root)); err != nil || b.binary != "" {
		return err
	}
	b.binary = filepath.Join(b.dir, "proviso.exe")
	_, err = output(ctx, "go", "build", "-C", b.root, "-ldflags=-s -w", "-o", b.binary, "./cmd/proviso")
	return err
}

const missed = "**missed**"

func (b *bench) judge(measure, target, measured string, met bool) {
	verdict := missed
	if met {
		verdict = "met"
	}
	b.targets.add(measure, target, measured, verdict)
}

// report prints a section, and if it is whole and that was asked for, puts it into the page.
func (b *bench) report(out io.Writer, name, text string, whole bool) error {
	if _, err := fmt.Fprintf(out, "## %s\n\n%s\n", name, text); err != nil || !b.write || !whole {
		return err
	}
	path := filepath.Join(b.root, "docs", "performance.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := replace(string(old), name, text)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(page), 0o600)
}

func machine() string {
	described := fmt.Sprintf("%s/%s and %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, model, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return described + " (" + strings.TrimSpace(model) + ")"
		}
	}
	return described
}
