//go:build unix

package bench_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// BenchmarkHook sets a whole hook call that the starter policy allows, process start
// and durable intent included, beside `proviso version`, and that beside `node -e 0`.
func BenchmarkHook(b *testing.B) {
	node, home, project := testenv.Need(b, "node"), b.TempDir(), b.TempDir()
	binary, path := filepath.Join(home, "proviso"), filepath.Join(home, "proviso.yaml")
	succeed(b, exec.CommandContext(b.Context(), "go", "build", "-ldflags=-w", "-o", binary, "../cmd/proviso").Run())
	event := fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"1","tool_input":{"command":"ls -l | head -5"}}`, project)
	run := func(program string, args ...string) func() {
		return func() {
			cmd := exec.CommandContext(b.Context(), program, args...)
			cmd.Dir, cmd.Stdin, cmd.Env = project, strings.NewReader(event), []string{"HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + home}
			if out, err := cmd.CombinedOutput(); err != nil || args[0] == "hook" && len(out) > 0 {
				b.Fatalf("%s: %v: %s", args, err, out)
			}
		}
	}
	run(binary, "init", "--hooks", "claude-code", "--yes", "-c", path)()
	var token string
	succeed(b, filepath.WalkDir(home, func(name string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(name, ".token") {
			token = name
		}
		return err
	}))

	// The gateway works on a copy, as a state that another process holds open is quicker to open and close.
	served := b.TempDir()
	succeed(b, os.CopyFS(filepath.Join(served, ".proviso"), os.DirFS(filepath.Join(home, ".proviso"))))
	config := orPanic(gateway.LoadConfig(path))
	config.State = filepath.Join(served, ".proviso")
	g := orPanic(gateway.Start(b.Context(), config, gateway.Options{Log: slog.New(slog.DiscardHandler)}))
	listener := orPanic(new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0"))
	done := make(chan error)
	go func() { done <- g.Serve(b.Context(), listener) }()
	b.Cleanup(func() {
		succeed(b, <-done)
		succeed(b, g.Close())
	})

	best := inTurns(b, run(node, "-e", "0"), run(binary, "version"),
		run(binary, "hook", "claude-code", "--token-file", token, "--gateway", "http://"+listener.Addr().String()),
		run(binary, "hook", "claude-code", "--token-file", token, "-c", path))
	b.ReportMetric(best[1]/1e6, "version-ms")
	b.ReportMetric(best[1]/best[0], "version/node")
	b.ReportMetric(best[2]/best[1], "thin/version")
	b.ReportMetric(best[3]/best[1], "local/version")
}
