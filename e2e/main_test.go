// Package e2e tests the built binary from outside: as agents, operators and
// servers meet it. Whether a call took effect is always read from the server.
package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	_ "github.com/proviso-gate/proviso/internal/cli" // so that go test's cache follows the binary's source
)

// binary is the proviso command, built for this run.
var binary string

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role, os.Args[1:])
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir := must(os.MkdirTemp("", "proviso-e2e-"))
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "proviso")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	args := []string{"build", "-ldflags=-w", "-o", binary} // debug information is most of the time to link
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
		check(os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"))
	}
	if out, err := exec.CommandContext(context.Background(), "go", append(args, "../cmd/proviso")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot build proviso: %v\n%s", err, out)
		return 1
	}
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 64 // or a crowd of agents uses up the ports
	defer func() { closeBrowser() }()
	return m.Run()
}

// patience bounds every wait. No test depends on how long something takes.
const patience = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
