//go:build unix

package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// BenchmarkStop measures the peak memory of the real command, which on local
// state does the whole stop itself: cut, cancellations, scans, report and evidence.
func BenchmarkStop(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "proviso")
	succeed(b, exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../cmd/proviso").Run())
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var peak float64
			for b.Loop() {
				b.StopTimer()
				config, admin := serveBank(b)
				id := fillQueue(b, admin, size)
				cmd := exec.CommandContext(b.Context(), binary, "-c", config.Path, "stop", id, "--out", b.TempDir(), "--json")
				cmd.Stderr = os.Stderr
				b.StartTimer()
				out, err := cmd.Output()
				succeed(b, err)
				var report struct{ Counts struct{ Prevented int } }
				if succeed(b, json.Unmarshal(out, &report)); report.Counts.Prevented != size {
					b.Fatalf("%d were prevented", report.Counts.Prevented)
				}
				peak = max(peak, peakMiB(cmd.ProcessState))
			}
			b.ReportMetric(peak, "peak-RSS-MiB")
		})
	}
}

func fillQueue(b *testing.B, admin client.Config, size int) (mandate string) {
	operator, err := client.NewOperator(admin)
	succeed(b, err)
	m, err := operator.Grant(b.Context(), client.Terms{Name: "agent", Tools: []string{"bank/*"}})
	succeed(b, err)
	agent, err := client.NewAgent(client.Config{URL: admin.URL, Token: m.Token, Transport: &http.Transport{MaxIdleConnsPerHost: 50}})
	succeed(b, err)
	var running sync.WaitGroup
	for worker := range 50 {
		running.Go(func() {
			for i := worker; i < size && !b.Failed(); i += 50 {
				args := fmt.Appendf(nil, `{"amount":%d}`, i+1)
				if _, err := agent.Propose(b.Context(), client.Proposal{Tool: "bank/pay", Args: args, At: time.Now().Add(time.Hour)}); err != nil {
					b.Error(err)
				}
			}
		})
	}
	running.Wait()
	return m.ID
}

func peakMiB(ended *os.ProcessState) float64 {
	peak := float64(ended.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // which counts bytes
		return peak / 1024
	}
	return peak
}
