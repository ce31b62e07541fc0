//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

func needPauses(*testing.T) {}

// awaitPause holds its caller until the test has stopped and continued the process.
func awaitPause() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	fmt.Fprintln(os.Stderr, pausing)
	<-continued
}

const pausing = "ready to be paused"

// pause stops the process at the point that its fault names.
func (p *process) pause() (resume func()) {
	eventually(p.t, "the gateway is ready to be paused", func() bool { return strings.Contains(p.logged(), pausing) })
	return p.freeze()
}

// freeze stops the process wherever it is.
func (p *process) freeze() (resume func()) {
	check(p.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // a failed test may have killed it
}
