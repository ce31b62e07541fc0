package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// benchmark is one of the module's Go benchmarks, and how to show it.
type benchmark struct {
	pkg, name string
	runs      string // its -benchtime
	cases     string // the heading over its sub-benchmarks
	columns   []column
	// onlyWorst leaves out the cases that lead no column, where there are dozens.
	onlyWorst bool
}

// column shows one metric.
type column struct {
	heading, metric string
	per             float64 // what to divide it by, if anything
	atMost, atLeast float64 // its aim, if it has one
}

// result is one case of a benchmark.
type result struct {
	name    string
	metrics map[string]float64
}

func (b benchmark) run(ctx context.Context, root string) ([]result, error) {
	args := []string{"test", "-C", root, b.pkg, "-run=^$", "-bench=^Benchmark" + b.name + "$", "-benchtime=" + b.runs, "-timeout=1h"}
	out, err := output(ctx, "go", args...)
	results := parseResults(string(out))
	if err == nil && len(results) == 0 {
		err = fmt.Errorf("it was skipped: to see why, run go %s -v", strings.Join(args, " "))
	}
	return results, err
}

// parseResults reads lines such as "BenchmarkStop/small-2  5  310 ns/op  1.5 MiB".
func parseResults(out string) (results []result) {
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		if len(words) < 4 || !strings.HasPrefix(words[0], "Benchmark") {
			continue
		}
		name := words[0]
		if i := strings.LastIndexByte(name, '-'); i > 0 && strings.Trim(name[i+1:], "0123456789") == "" {
			name = name[:i] // the number of cores
		}
		_, name, _ = strings.Cut(name, "/")
		r := result{name, map[string]float64{}}
		for i := 2; i+1 < len(words); i += 2 {
			if n, err := strconv.ParseFloat(words[i], 64); err == nil {
				r.metrics[words[i+1]] = n
			}
		}
		results = append(results, r)
	}
	return results
}

func (b benchmark) measure(ctx context.Context, f *field) (table, error) {
	results, err := b.run(ctx, f.root)
	if err != nil {
		return nil, err
	}
	return b.table(results)
}

func (b benchmark) table(results []result) (table, error) {
	t, worst := table{{b.cases}}, map[string]bool{}
	for _, c := range b.columns {
		if !slices.ContainsFunc(results, func(r result) bool { return c.cell(r) != "" }) {
			return nil, fmt.Errorf("no case of Benchmark%s reports %s", b.name, c.metric)
		}
		t[0] = append(t[0], c.title())
		worst[slices.MaxFunc(results, func(x, y result) int { return cmp.Compare(x.metrics[c.metric], y.metrics[c.metric]) }).name] = true
	}
	for _, r := range results {
		row := []string{r.name}
		for _, c := range b.columns {
			row = append(row, c.cell(r))
		}
		if worst[r.name] || !b.onlyWorst {
			t.add(row...)
		}
	}
	if b.cases == "" {
		for i := range t {
			t[i] = t[i][1:]
		}
	}
	return t, nil
}

func (c column) title() string {
	switch {
	case c.atMost > 0:
		return c.heading + " (aim: at most " + number(c.atMost) + ")"
	case c.atLeast > 0:
		return c.heading + " (aim: at least " + number(c.atLeast) + ")"
	}
	return c.heading
}

func (c column) cell(r result) string {
	n, reported := r.metrics[c.metric]
	switch n /= cmp.Or(c.per, 1); {
	case !reported:
		return ""
	case c.atMost > 0 && n > c.atMost, n < c.atLeast:
		if number(n) == number(cmp.Or(c.atMost, c.atLeast)) {
			return number(n) + ", just " + missed
		}
		return number(n) + ", " + missed
	}
	return number(n)
}
