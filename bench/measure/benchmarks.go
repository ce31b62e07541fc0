package main

import (
	"context"
	"errors"
)

// Nanoseconds in a unit.
const µs, ms, seconds = 1e3, 1e6, 1e9

var decide = benchmark{pkg: "./bench", name: "Decide", runs: "300x", cases: "Verdict", columns: []column{
	{heading: "Proviso, µs", metric: "proviso-ns", per: µs},
	{heading: "with 1,000 more rules", metric: "proviso-1000-rules-ns", per: µs},
	{heading: "cel-go", metric: "cel-ns", per: µs},
	{heading: "cedar-go", metric: "cedar-ns", per: µs},
	{heading: "OPA", metric: "opa-ns", per: µs},
	{heading: "OPA / Proviso", metric: "opa/proviso", atLeast: 10},
	{heading: "Allocations in the whole decision", metric: "allocations"},
}}

func measureDecisions(ctx context.Context, f *field) (table, error) {
	verdicts, err := decide.run(ctx, f.root)
	certifier, errCertifier := benchmark{pkg: "./internal/core/certify", name: "Check", runs: "1000x"}.run(ctx, f.root)
	if err := errors.Join(err, errCertifier); err != nil {
		return nil, err
	}
	for _, r := range verdicts {
		ratio := r.metrics["proviso-ns"] / r.metrics["cel-ns"]
		f.judge("certified decision: "+r.name, "at most 1× cel-go's time at one point", number(ratio)+"×", ratio <= 1)
	}
	allocations, counted := certifier[0].metrics["allocs/op"]
	f.judge("allocations in the certifier, for an allow", "none", number(allocations), counted && allocations == 0)
	return decide.table(verdicts)
}

// gathered are the sections that a Go benchmark fills.
var gathered = []section{
	{"shapes", benchmark{pkg: "./bench", name: "Shapes", runs: "1s", cases: "Rule", columns: []column{
		{heading: "An allow, µs", metric: "ns/op", per: µs},
	}}.measure},
	{"audit", benchmark{pkg: "./bench", name: "Audit", runs: "5x", columns: []column{
		{heading: "A record of CSV, µs", metric: "csv-ns", per: µs},
		{heading: "of JSON Lines", metric: "jsonl-ns", per: µs},
		{heading: "OPA", metric: "opa-ns", per: µs},
		{heading: "OPA / CSV", metric: "opa/csv", atLeast: 10},
		{heading: "OPA / JSON Lines", metric: "opa/jsonl", atLeast: 10},
	}}.measure},
	{"audit-memory", benchmark{pkg: "./bench", name: "AuditMemory", runs: "1x", columns: []column{
		{heading: "Memory for a million records, MiB", metric: "MiB"},
	}}.measure},
	{"kernel", benchmark{pkg: "./bench", name: "Kernel", runs: "50x", cases: "2,000 samples on", columns: []column{
		{heading: "Proviso, ms", metric: "proviso-ms"},
		{heading: "gonum", metric: "gonum-ms"},
		{heading: "gonum / Proviso", metric: "gonum/proviso"},
	}}.measure},
	{"lipschitz", benchmark{pkg: "./bench", name: "Lipschitz", runs: "50x", cases: "Network and verdict", columns: []column{
		{heading: "Share of the calls, %", metric: "%"},
		{heading: "Decision, µs", metric: "decision-ns", per: µs},
		{heading: "8 passes", metric: "passes-ns", per: µs},
		{heading: "Ratio", metric: "decision/passes", atMost: 2},
	}}.measure},
	{"smoothing", benchmark{pkg: "./bench", name: "Smoothing", runs: "50x", cases: "An allow", columns: []column{
		{heading: "Decision, ms", metric: "decision-ms"},
		{heading: "All passes and noise", metric: "bare-ms"},
		{heading: "Ratio", metric: "decision/bare"},
	}}.measure},
	{"plans", benchmark{pkg: "./bench", name: "PlanCycle", runs: "300x", cases: "Executor", columns: []column{
		{heading: "Fuel", metric: "fuel"},
		{heading: "Proviso, µs", metric: "ns/op", per: µs},
		{heading: "V8", metric: "V8-ns/op", per: µs},
		{heading: "Ratio", metric: "x-V8", atMost: 1},
	}}.measure},
	{"gate", benchmark{pkg: "./internal/driver/sandbox", name: "Gate", runs: "500ms", cases: "Gate, and the module's bytes", columns: []column{
		{heading: "Time, µs", metric: "ns/op", per: µs},
		{heading: "Ratio of the medians", metric: "x-bare", atMost: 1.3},
		{heading: "of the best rounds", metric: "x-bare-best"},
		{heading: "Allocations", metric: "allocs/op"},
	}}.measure},
	{"revoke", benchmark{pkg: "./bench", name: "Revoke", runs: "40x", cases: "Through the", columns: []column{
		{heading: "Median, ms", metric: "revoke-median-ms"},
		{heading: "A call's 99th percentile", metric: "call-p99-ms"},
		{heading: "Ratio", metric: "median/call-p99", atMost: 1},
		{heading: "The same for the slowest revocation", metric: "slowest/call-p99"},
	}}.measure},
	{"stop", benchmark{pkg: "./bench", name: "Stop", runs: "1x", cases: "Queued actions", columns: []column{
		{heading: "Time, s", metric: "ns/op", per: seconds},
		{heading: "Peak resident memory, MiB", metric: "peak-RSS-MiB"},
	}}.measure},
	{"closure", benchmark{pkg: "./internal/core/closure", name: "Verify", runs: "1x", cases: "Bundle, and its residuals", columns: []column{
		{heading: "Time, ms", metric: "ns/op", per: ms},
		{heading: "For each, µs", metric: "ns/item", per: µs},
	}}.measure},
	{"nodes", benchmark{pkg: "./bench", name: "Nodes", runs: "3x", columns: []column{
		{heading: "Calls a second, one node", metric: "one-calls/s"},
		{heading: "three nodes", metric: "three-calls/s"},
		{heading: "Ratio", metric: "three/one", atLeast: 0.6},
	}}.measure},
	{"hooks", benchmark{pkg: "./bench", name: "Hook", runs: "50x", columns: []column{
		{heading: "`proviso version`, ms", metric: "version-ms"},
		{heading: "That against `node -e 0`", metric: "version/node", atMost: 1},
		{heading: "A thin hook against it", metric: "thin/version", atMost: 3},
		{heading: "A hook on local state against it", metric: "local/version", atMost: 3},
	}}.measure},
	{"console", benchmark{pkg: "./bench", name: "Console/page", runs: "41x", cases: "The worst pages", onlyWorst: true, columns: []column{
		{heading: "Median with the large ledger, ms", metric: "many-ms"},
		{heading: "Against the small", metric: "many/few", atMost: 2},
		{heading: "First load, ms", metric: "many-first-ms"},
		{heading: "Until it is whole, ms", metric: "many-whole-ms"},
	}}.measure},
	{"telemetry", benchmark{pkg: "./internal/driver/telemetry", name: "Call", runs: "500ms", cases: "Telemetry", columns: []column{
		{heading: "Time, µs", metric: "ns/op", per: µs},
		{heading: "Allocations", metric: "allocs/op"},
		{heading: "Bytes", metric: "B/op"},
	}}.measure},
}
