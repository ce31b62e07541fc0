package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// process is a running gateway.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	url   string
	ended chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

func (d *deployment) serve() *process {
	if strings.HasPrefix(d.t.Name(), "TestOnPostgresNodes/") {
		return d.balanced()
	}
	return d.listen(d.command("serve"))
}

var listening = regexp.MustCompile(`https?://127\.0\.0\.1:\d+/mcp`)

func (d *deployment) listen(cmd *exec.Cmd) *process {
	d.t.Helper()
	p := d.start(cmd)
	eventually(d.t, "the gateway listens", func() bool {
		select {
		case <-p.ended:
			d.t.Fatalf("the gateway ended: %s", p.logged())
		default:
		}
		p.url = listening.FindString(p.logged())
		return p.url != ""
	})
	return p
}

func (d *deployment) start(cmd *exec.Cmd) *process {
	cmd.Env = append(cmd.Environ(), "BANK_KEY="+bankKey)
	p := &process{t: d.t, cmd: cmd, ended: make(chan struct{})}
	stderr := must(cmd.StderrPipe())
	check(cmd.Start())
	go func() {
		defer close(p.ended)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			p.mu.Lock()
			fmt.Fprintln(&p.log, lines.Text())
			p.mu.Unlock()
		}
		_, _ = io.Copy(io.Discard, stderr)
		_ = cmd.Wait()
	}()
	d.t.Cleanup(func() {
		p.kill()
		if log := p.logged(); d.t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			d.t.Errorf("the gateway's log:\n%.20000s", log)
		}
	})
	return p
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}
