package bench_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// BenchmarkRevoke revokes the mandate under which 64 MCP clients are calling,
// over and over, and sets that time beside their calls'.
func BenchmarkRevoke(b *testing.B) {
	for _, way := range []string{"api", "state"} {
		b.Run(way, func(b *testing.B) {
			config, admin := serveBank(b)
			url := admin.URL
			if way == "state" { // as the command does: with a writer of its own, which waits for the file's lock
				state, err := gateway.OpenState(b.Context(), config)
				succeed(b, err)
				b.Cleanup(func() { succeed(b, state.Close()) })
				admin = gateway.Local(config, state, gateway.Options{Log: slog.Default()}, "admin")
			}
			operator, err := client.NewOperator(admin)
			succeed(b, err)
			grant := func() *client.Mandate {
				m, err := operator.Grant(b.Context(), client.Terms{Name: "agent", Tools: []string{"bank/*"}})
				succeed(b, err)
				return &m
			}

			var crowd crowd
			crowd.mandate.Store(grant())
			stop := crowd.call(b, url+"/mcp", 64)
			var revocations []time.Duration
			for b.Loop() {
				next := grant()
				for until := crowd.served.Load() + 500; crowd.served.Load() < until && !b.Failed(); {
					time.Sleep(time.Millisecond)
				}
				start := time.Now()
				_, err := operator.Revoke(b.Context(), crowd.mandate.Load().ID, client.Remark{})
				revocations = append(revocations, time.Since(start))
				succeed(b, err)
				crowd.mandate.Store(next)
			}
			p99 := quantile(stop(), 0.99)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(p99, "call-p99-ms")
			b.ReportMetric(quantile(revocations, 0.5), "revoke-median-ms")
			b.ReportMetric(quantile(revocations, 0.5)/p99, "median/call-p99")
			b.ReportMetric(quantile(revocations, 1)/p99, "slowest/call-p99")
		})
	}
}

// deployBank configures a gateway in front of an API that answers at once.
func deployBank(b *testing.B, moreKeys string) *gateway.Config {
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"state":"paid"}`) }))
	b.Cleanup(bank.Close)
	dir := b.TempDir()
	for name, text := range map[string]string{
		"proviso.yaml": `{version: 1, ` + moreKeys + `servers: {bank: {base_url: "` + bank.URL + `", operations: {pay: {method: POST, path: /pay}}}}}`,
		"policy.yaml":  `{version: 1, rules: [{tools: [bank/pay], allow: args.amount > 0}]}`,
	} {
		succeed(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	config, err := gateway.LoadConfig(filepath.Join(dir, "proviso.yaml"))
	succeed(b, err)
	return config
}

func serveBank(b *testing.B) (*gateway.Config, client.Config) {
	config := deployBank(b, "")
	return config, serve(b, startGateway(b, config, nil))
}

func startGateway(b *testing.B, config *gateway.Config, now func() time.Time) *gateway.Gateway {
	g, err := gateway.Start(b.Context(), config, gateway.Options{Log: slog.New(slog.DiscardHandler), Now: now})
	succeed(b, err)
	b.Cleanup(func() { succeed(b, g.Close()) })
	return g
}

// serve opens a gateway's doors, and returns an admin's way to them.
func serve(b *testing.B, g *gateway.Gateway) client.Config {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	succeed(b, err)
	served := make(chan error)
	go func() { served <- g.Serve(b.Context(), listener) }()
	b.Cleanup(func() { succeed(b, <-served) })
	_, token, err := g.State.AddOperator("admin", mandate.Admin, "benchmark")
	succeed(b, err)
	return client.Config{URL: "http://" + listener.Addr().String(), Token: string(token)}
}

// crowd is clients that each make one call after another.
type crowd struct {
	mandate atomic.Pointer[client.Mandate]
	served  atomic.Int64
	clients atomic.Int64 // each pays its own amount
}

// call's stop returns the times of the calls that reached the bank.
func (c *crowd) call(b *testing.B, url string, clients int) (stop func() []time.Duration) {
	var (
		stopped atomic.Bool
		running sync.WaitGroup
		pool    = &http.Transport{MaxIdleConnsPerHost: clients}
		times   = make([][]time.Duration, clients)
	)
	for i := range clients {
		running.Go(func() {
			amount := int(c.clients.Add(1))
			for !stopped.Load() {
				start := time.Now()
				switch answer, err := c.pay(b.Context(), pool, url, amount); {
				case bytes.Contains(answer, []byte("paid")):
					times[i] = append(times[i], time.Since(start))
					c.served.Add(1)
				case !bytes.Contains(answer, []byte("mandate_revoked")):
					b.Errorf("a call got %s, %v", answer, err)
					return
				}
			}
		})
	}
	return func() []time.Duration {
		stopped.Store(true)
		running.Wait()
		pool.CloseIdleConnections()
		return slices.Concat(times...)
	}
}

func (c *crowd) pay(ctx context.Context, pool *http.Transport, url string, amount int) ([]byte, error) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":%d}}}`, amount)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.mandate.Load().Token)
	response, err := pool.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// quantile is in milliseconds.
func quantile(times []time.Duration, q float64) float64 {
	slices.Sort(times)
	return times[int(q*float64(len(times)-1))].Seconds() * 1000
}

func succeed(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
