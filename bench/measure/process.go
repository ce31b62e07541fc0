package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// contender is a process that serves MCP over HTTP.
type contender struct {
	name    string
	address string
	token   string
	cmd     *exec.Cmd
}

func self() string {
	path, _ := os.Executable() // or else starting it fails
	return path
}

var listening = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/mcp`)

// start runs a program that says on standard error where it listens.
func start(ctx context.Context, name, program string, args ...string) (*contender, error) {
	c := &contender{name: name, token: "none", cmd: exec.CommandContext(ctx, program, args...)}
	log, err := c.cmd.StderrPipe()
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			c.address = match[1]
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return c, nil
		}
	}
	c.stop()
	return nil, fmt.Errorf("%s ended: %s", name, strings.Join(said, "\n"))
}

func (c *contender) url() string { return "http://" + c.address + "/mcp" }

func (c *contender) stop() {
	if c.cmd.Process.Signal(os.Interrupt) != nil {
		_ = c.cmd.Process.Kill()
	}
	defer time.AfterFunc(10*time.Second, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Wait()
}

// proc returns the words of one of the files that Linux has for the process.
func (c *contender) proc(file string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", c.cmd.Process.Pid, file))
	return strings.Fields(string(text))
}

// cpu returns the time that the process has run, or zero where that is not known.
func (c *contender) cpu() (used time.Duration) {
	const user, system, tick = 13, 14, 10 * time.Millisecond
	if stat := c.proc("stat"); len(stat) > system {
		for _, ticks := range stat[user : system+1] {
			n, _ := strconv.Atoi(ticks)
			used += time.Duration(n) * tick
		}
	}
	return used
}

// The resident memory of a process, which includes the pages of its program.
const (
	resident = "VmRSS:"
	peak     = "VmHWM:"
)

// memory is in MiB, or NaN where it is not known.
func (c *contender) memory(kind string) float64 {
	status := c.proc("status")
	for i := 1; i < len(status); i++ {
		if kiB, err := strconv.ParseFloat(status[i], 64); err == nil && status[i-1] == kind {
			return kiB / 1024
		}
	}
	return math.NaN()
}
