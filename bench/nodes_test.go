package bench_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// BenchmarkNodes sets the durable calls a second of three gateway processes beside
// those of one. Each has a new ledger on the same PostgreSQL, and the same 96 MCP
// clients in all. They take turns, so that both meet the same machine.
func BenchmarkNodes(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "proviso")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-w", "-o", binary, "../cmd/proviso").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	server := pgtest.Start(b, "fsync=on")
	var one, three, turns float64
	for b.Loop() {
		one += callsASecond(b, binary, server.New(b), 1)
		three += callsASecond(b, binary, server.New(b), 3)
		turns++
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(one/turns, "one-calls/s")
	b.ReportMetric(three/turns, "three-calls/s")
	b.ReportMetric(three/one, "three/one")
}

func callsASecond(b *testing.B, binary, database string, nodes int) float64 {
	config := deployBank(b, fmt.Sprintf("database: %q, listen: 127.0.0.1:0, ", database))
	state, err := gateway.OpenState(b.Context(), config)
	succeed(b, err)
	all, _ := tool.ParseGlobs("*")
	_, token, err := state.Grant(mandate.Terms{Name: "agent", Tools: all}, "benchmark")
	succeed(b, err)
	succeed(b, state.Close())

	var crowd crowd
	crowd.mandate.Store(&client.Mandate{Token: string(token)})
	for range nodes {
		url, kill := startNode(b, binary, config.Path)
		defer kill()
		defer crowd.call(b, url, 96/nodes)()
	}
	time.Sleep(time.Second) // to connect, and to prepare the statements
	before, start := crowd.served.Load(), time.Now()
	time.Sleep(3 * time.Second)
	return float64(crowd.served.Load()-before) / time.Since(start).Seconds()
}

var listening = regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`)

func startNode(b *testing.B, binary, config string) (url string, kill func()) {
	cmd := exec.CommandContext(b.Context(), binary, "serve", "-c", config)
	log, err := cmd.StderrPipe()
	succeed(b, err)
	succeed(b, cmd.Start())
	lines := bufio.NewScanner(log)
	for last := ""; url == ""; url = listening.FindString(last) {
		if !lines.Scan() {
			b.Fatalf("the node ended: %s", last)
		}
		last = lines.Text()
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return url, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
