package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// The rules that judge a payment.
const (
	plainRule = `allow: args.amount > 0 && args.amount <= 5000`
	// Its fact is read from the state before the decision, and again at the commit.
	// One wrong label gives 8 branches, with three constraints on drifting numbers.
	certifiedRule = `needs: {risk: args.customer}
    allow: >-
      risk.score <= tables.limit[risk.source][risk.region] &&
      risk.score + 0.5 * risk.exposure <= tables.load[risk.entity] &&
      risk.confidence - 0.25 * risk.exposure >= 0.3 && args.amount <= 5000`
)

const policyHead = `version: 1
facts:
  risk:
    from: [bank/screen]
    key: args.customer
    max_age: 1h
    fields:
      source:     {read: result.source, values: [credit, sanctions, monitor], swaps: all}
      region:     {read: result.region, values: [home, eu, far, listed], swaps: all}
      entity:     {read: result.entity, values: [person, firm, bank], swaps: all}
      score:      {read: result.score, range: [0, 1]}
      exposure:   {read: result.exposure, range: [0, 1]}
      confidence: {read: result.confidence, range: [0, 1]}
    doubt: {faults: 1, drift: 0.1}
tables:
  limit:
    credit:    {home: 0.66, eu: 0.62, far: 0.57, listed: 0.52}
    sanctions: {home: 0.61, eu: 0.58, far: 0.54, listed: 0.50}
    monitor:   {home: 0.70, eu: 0.65, far: 0.60, listed: 0.55}
  load: {person: 0.9, firm: 1.0, bank: 1.1}
rules:
  - {tools: [bank/screen, bank/export], allow: true}
  - tools: [bank/pay]
    `

// policy has so many rules in all. Those beyond the first two are about other tools.
func policy(payments string, rules int) string {
	var text strings.Builder
	text.WriteString(policyHead + payments + "\n")
	for i := range rules - 2 {
		fmt.Fprintf(&text, "  - {tools: [bank/tool%d], allow: args.amount <= %[1]d}\n", i)
	}
	return text.String()
}

// overStdio, in place of a server's URL, has a contender run the server as its child.
const overStdio = "stdio-server"

// field is the contenders of one section, which are stopped together.
type field struct {
	*bench
	started []*contender
	err     error // the first; after it nothing more is started
}

func (f *field) stop() {
	for _, c := range f.started {
		c.stop()
	}
}

func (f *field) enter(start func() (*contender, error)) (c *contender) {
	if f.err == nil {
		if c, f.err = start(); f.err == nil {
			f.started = append(f.started, c)
			return c
		}
	}
	return new(contender)
}

func (f *field) peer(ctx context.Context, name string, role ...string) *contender {
	return f.enter(func() (*contender, error) { return start(ctx, name, self(), role...) })
}

// proviso is the built binary as it comes, on a new state.
func (f *field) proviso(ctx context.Context, name, server, policy string) *contender {
	return f.enter(func() (*contender, error) {
		entry := fmt.Sprintf("{url: %q}", server)
		if server == overStdio {
			entry = fmt.Sprintf("{command: %q, args: [%s]}", self(), server)
		}
		dir, err := os.MkdirTemp(f.dir, "")
		if err != nil {
			return nil, err
		}
		config := filepath.Join(dir, "proviso.yaml")
		if err := errors.Join(
			os.WriteFile(config, []byte("version: 1\nlisten: 127.0.0.1:0\nservers: {bank: "+entry+"}\n"), 0o600),
			os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(policy), 0o600),
		); err != nil {
			return nil, err
		}
		granted, err := output(ctx, f.binary, "mandate", "grant", "-c", config, "--name", "load", "--tools", "bank/*", "--json")
		var mandate struct{ Token string }
		if err == nil {
			err = json.Unmarshal(granted, &mandate)
		}
		if err != nil {
			return nil, err
		}
		c, err := start(ctx, name, f.binary, "serve", "-c", config)
		if err == nil {
			c.token = mandate.Token
		}
		return c, err
	})
}

func (b *bench) npmProgram() string {
	return filepath.Join(b.root, "e2e", "node", "node_modules", ".bin", "mcp-proxy")
}

// npmProxy takes only a child as its server.
func (f *field) npmProxy(ctx context.Context, name string) *contender {
	return f.enter(func() (*contender, error) {
		program := f.npmProgram()
		if _, err := os.Stat(program); errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("mcp-proxy is not installed: run `npm ci --prefix e2e/node --ignore-scripts`")
		}
		free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0") // it does not say which port it took
		if err != nil {
			return nil, err
		}
		port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
		c := &contender{name: name, token: "none", address: free.Addr().String()}
		c.cmd = exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--port", port, "--server", "stream", "--no-eventStore", "--", self(), overStdio)
		if err := errors.Join(free.Close(), c.cmd.Start()); err != nil {
			return nil, err
		}
		for patience := time.Now().Add(time.Minute); ; {
			probe, err := dial(ctx, c)
			if err == nil {
				probe.close()
				return c, nil
			}
			if time.Now().After(patience) || !sleep.For(ctx, 50*time.Millisecond) {
				c.stop()
				return nil, err
			}
		}
	})
}

// output runs a command, and puts what it said into any error.
func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, out, failure.Stderr)
	}
	return out, err
}
