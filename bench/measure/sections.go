package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

const crowd = 64 // clients

// The places in a line-up.
const (
	direct = iota
	bare
	sdk
	plain
	certified
)

// lineUp starts the contenders for calls and for latency.
func (f *field) lineUp(ctx context.Context) []*contender {
	server := f.peer(ctx, "none: straight to the server", "server")
	return []*contender{
		direct:    server,
		bare:      f.peer(ctx, "bare reverse proxy", "bare-proxy", server.url()),
		sdk:       f.peer(ctx, "proxy on the Go SDK", "sdk-proxy", server.url()),
		plain:     f.proviso(ctx, "**Proviso**, plain rule", server.url(), policy(plainRule, 10)),
		certified: f.proviso(ctx, "**Proviso**, certified rule", server.url(), policy(certifiedRule, 10)),
	}
}

// race interleaves contenders under one load, and any further measurements.
func (f *field) race(ctx context.Context, contenders []*contender, clients int, more ...func() (turn, error)) ([]turns, error) {
	if f.err != nil {
		return nil, f.err
	}
	var measurements []func() (turn, error)
	for _, c := range contenders {
		measurements = append(measurements, func() (turn, error) { return load(ctx, c, clients, f.turn) })
	}
	return interleave(f.rounds, append(measurements, more...)...)
}

func callsTable(contenders []*contender, all []turns, against int) table {
	t := table{{"Between client and server", "Calls a second", "Against the " + contenders[against].name, "99th percentile, ms", "Its CPU a call, µs"}}
	for i, c := range contenders {
		t.add(c.name, number(all[i].each(perSecond).median()), all[i].each(perSecond).over(all[against].each(perSecond)).times(),
			number(all[i].each(func(t turn) float64 { return t.p99 / 1000 }).median()), number(all[i].each(func(t turn) float64 { return t.cpu }).median()))
	}
	return t
}

func measureCalls(ctx context.Context, f *field) (table, error) {
	contenders := f.lineUp(ctx)
	all, err := f.race(ctx, contenders, crowd)
	if err != nil {
		return nil, err
	}
	for _, ours := range []int{plain, certified} {
		what := "calls a second, 64 clients, " + ruleNames[ours]
		toSDK, toBare := all[ours].each(perSecond).over(all[sdk].each(perSecond)), all[ours].each(perSecond).over(all[bare].each(perSecond))
		f.judge(what, "more than the SDK's proxy", toSDK.times(), toSDK.median() > 1)
		f.judge(what, "at least 0.5× the bare proxy", toBare.times(), toBare.median() >= 0.5)
	}
	return callsTable(contenders, all, bare), nil
}

var ruleNames = map[int]string{plain: "plain rule", certified: "certified rule"}

func measureStdio(ctx context.Context, f *field) (table, error) {
	contenders := []*contender{
		f.peer(ctx, "proxy on the Go SDK", "sdk-proxy", overStdio),
		f.npmProxy(ctx, "npm's mcp-proxy"),
		f.proviso(ctx, "**Proviso**, plain rule", overStdio, policy(plainRule, 10)),
		f.proviso(ctx, "**Proviso**, certified rule", overStdio, policy(certifiedRule, 10)),
	}
	crowded, err := f.race(ctx, contenders, crowd)
	if err != nil {
		return nil, err
	}
	alone, err := f.race(ctx, contenders, 1)
	if err != nil {
		return nil, err
	}
	t := callsTable(contenders, crowded, 0)
	t[0] = append(t[0], "One client's median, µs")
	for i := range contenders {
		t[i+1] = append(t[i+1], number(alone[i].each(latency).median()))
	}
	return t, nil
}

func measureLatency(ctx context.Context, f *field) (table, error) {
	commits, err := openBareCommits(f.dir)
	if err != nil {
		return nil, err
	}
	defer commits.close()
	contenders := f.lineUp(ctx)
	all, err := f.race(ctx, contenders, 1, func() (turn, error) { return commits.measure(ctx, f.turn) })
	if err != nil {
		return nil, err
	}
	added := func(i int) series { return all[i].each(latency).minus(all[direct].each(latency)) }
	t := table{{"Between client and server", "Median, µs", "Added, µs", "99th percentile, µs"}}
	p99 := func(t turn) float64 { return t.p99 }
	for i, c := range contenders {
		t.add(c.name, number(all[i].each(latency).median()), number(added(i).median()), number(all[i].each(p99).median()))
	}
	two := all[len(contenders)]
	t.add("two bare durable commits, and no call", number(two.each(latency).median()), "", number(two.each(p99).median()))
	limit := added(bare).with(two.each(latency), func(proxy, commits float64) float64 { return proxy + 1.5*commits })
	for _, ours := range []int{plain, certified} {
		ratio := added(ours).over(limit)
		f.judge("added latency, one client, "+ruleNames[ours], "at most the bare proxy's and 1.5× two bare commits: "+number(limit.median())+" µs",
			number(added(ours).median())+" µs, "+ratio.times(), ratio.median() <= 1)
	}
	return t, nil
}

// measureScale gives the small gateway a new ledger in each round, so that it stays small.
func measureScale(ctx context.Context, f *field) (table, error) {
	server := f.peer(ctx, "server", "server")
	long := f.proviso(ctx, "10 rules, and a ledger of "+number(float64(f.entries))+" entries", server.url(), policy(certifiedRule, 10))
	for entries := 0.0; f.err == nil && entries < float64(f.entries); {
		var t turn
		t, f.err = load(ctx, long, crowd, f.turn)
		entries += 2 * t.calls // an intent and an outcome
	}
	if f.err != nil {
		return nil, f.err
	}
	t := table{{"Gateway", "Clients", "Time for a call, µs", "Against 10 rules and an empty ledger"}}
	names := []string{"10 rules, and an empty ledger", "1,000 rules (990 for other tools), and an empty ledger", long.name}
	for _, clients := range []int{1, crowd} {
		fresh := func(rules int) func() (turn, error) {
			return func() (turn, error) {
				own := field{bench: f.bench}
				defer own.stop()
				c := own.proviso(ctx, "a new gateway", server.url(), policy(certifiedRule, rules))
				if own.err == nil {
					_, own.err = load(ctx, c, clients, f.turn/4) // to warm it up
				}
				if own.err != nil {
					return turn{}, own.err
				}
				return load(ctx, c, clients, f.turn)
			}
		}
		all, err := interleave(f.rounds, fresh(10), fresh(1000), func() (turn, error) { return load(ctx, long, clients, f.turn) })
		if err != nil {
			return nil, err
		}
		cost := latency
		if clients > 1 {
			cost = func(t turn) float64 { return 1e6 / t.perSecond }
		}
		for i, name := range names {
			ratio := all[i].each(cost).over(all[0].each(cost))
			if t.add(name, fmt.Sprint(clients), number(all[i].each(cost).median()), ratio.times()); i > 0 {
				f.judge(fmt.Sprintf("time for a call with %s; clients: %d", name, clients), "at most 1.2× that with 10 rules and an empty ledger", ratio.times(), ratio.median() <= 1.2)
			}
		}
	}
	return t, nil
}

func measureMemory(ctx context.Context, f *field) (table, error) {
	server := f.peer(ctx, "server", "server")
	t := table{{"Server", "Idle, MiB", "Peak with 64 clients, MiB", "Idle again, MiB", "A 32 MiB result adds, MiB"}}
	var idles, afterwards, peaks, results series
	for _, way := range [][2]string{{"over HTTP", server.url()}, {"a child", overStdio}} {
		busy, large := f.proviso(ctx, "busy", way[1], policy(certifiedRule, 10)), f.proviso(ctx, "large", way[1], policy(certifiedRule, 10))
		if f.err != nil {
			return nil, f.err
		}
		if _, err := load(ctx, large, 1, 0); err != nil {
			return nil, err
		}
		sleep.For(ctx, f.turn)
		idle := large.memory(resident)
		if math.IsNaN(idle) {
			return table{{"Memory is measured on Linux only."}}, nil
		}
		c, err := dial(ctx, large)
		if err != nil {
			return nil, err
		}
		err = c.call("export", "{}", "paidpaid")
		if c.close(); err == nil {
			_, err = load(ctx, busy, crowd, time.Duration(f.rounds)*f.turn)
		}
		if err != nil {
			return nil, err
		}
		sleep.For(ctx, 5*f.turn)
		most, again, added := busy.memory(peak), busy.memory(resident), large.memory(peak)-idle
		idles, afterwards, peaks, results = append(idles, idle), append(afterwards, again), append(peaks, most), append(results, added)
		t.add(way[0], number(idle), number(most), number(again), number(added))
	}
	idle, again, busy, result := slices.Max(idles), slices.Max(afterwards), slices.Max(peaks), slices.Max(results)/(largeResult>>20)
	f.judge("memory, idle", "under 64 MiB", number(idle)+" MiB", idle < 64)
	f.judge("memory, idle again after 64 clients", "under 64 MiB", number(again)+" MiB", again < 64)
	f.judge("memory, 64 clients", "under 256 MiB", number(busy)+" MiB", busy < 256)
	f.judge("memory for a 32 MiB result", "at most 4× its size", fmt.Sprintf("%.2f×", result), result <= 4)
	return t, nil
}
