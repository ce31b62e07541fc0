package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// TestServedScripts plays the transcripts in testdata/served twice: on local
// state, and through the gateway, as the admin ada. Their further commands are:
//
//	serve                                  runs a gateway before the example bank, at $URL
//	propose NAME TOKEN TOOL ARGS [DELAY]   queues a call, and sets $NAME to its action
//	await TOKEN ACTION STATE               waits until the action is in that state
func TestServedScripts(t *testing.T) {
	for name, remote := range map[string]bool{"local": false, "gateway": true} {
		t.Run(name, func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Dir:                 "testdata/served",
				RequireExplicitExec: true,
				Condition:           func(string) (bool, error) { return remote, nil }, // [gateway]
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"status": status, "capture": capture, "propose": propose, "await": await,
					"serve": func(ts *testscript.TestScript, _ bool, _ []string) { serve(ts, remote) },
				},
			})
		})
	}
}

const servedPolicy = `version: 1
rules:
  - {name: look-ups, tools: [bank/credit_check], allow: true}
  - {name: payments, tools: [bank/pay], review: true}
`

func serve(ts *testscript.TestScript, remote bool) {
	ts.Check(errors.Join(
		os.WriteFile(ts.MkAbs("policy.yaml"), []byte(servedPolicy), 0o600),
		os.WriteFile(ts.MkAbs("proviso.yaml"), []byte("version: 1\nservers: {bank: {command: proviso, args: [demo, bank, book]}}\n"), 0o600),
	))
	config, err := gateway.LoadConfig(ts.MkAbs("proviso.yaml"))
	ts.Check(err)
	ctx, stop := context.WithCancel(context.Background())
	ts.Defer(stop)
	g, err := gateway.Start(ctx, config, gateway.Options{Log: slog.New(slog.DiscardHandler)})
	ts.Check(err)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	ts.Check(err)
	ended := make(chan error)
	go func() { ended <- g.Serve(ctx, listener) }()
	ts.Defer(func() {
		stop()
		ts.Check(errors.Join(<-ended, g.Close()))
	})

	_, token, err := g.State.AddOperator("ada", "admin", "test")
	ts.Check(err)
	ts.Setenv("URL", fmt.Sprint("http://", listener.Addr()))
	if remote {
		ts.Check(os.Remove(ts.MkAbs("proviso.yaml"))) // so that no command can fall back on local state
		ts.Setenv("PROVISO_GATEWAY", ts.Getenv("URL"))
		ts.Setenv("PROVISO_OPERATOR_TOKEN", string(token))
	}
}

func agentOf(ts *testscript.TestScript, token string) *client.Agent {
	agent, err := client.NewAgent(client.Config{URL: ts.Getenv("URL"), Token: token})
	ts.Check(err)
	return agent
}

func propose(ts *testscript.TestScript, _ bool, args []string) {
	p := client.Proposal{Tool: args[2], Args: json.RawMessage(args[3])}
	if len(args) > 4 {
		delay, err := time.ParseDuration(args[4])
		ts.Check(err)
		p.At = time.Now().Add(delay)
	}
	a, err := agentOf(ts, args[1]).Propose(context.Background(), p)
	ts.Check(err)
	ts.Setenv(args[0], a.ID)
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for agent := agentOf(ts, args[0]); ; time.Sleep(10 * time.Millisecond) {
		a, err := agent.Action(ctx, args[1])
		if ts.Check(err); a.State == args[2] {
			return
		}
		if !a.Active {
			ts.Fatalf("the action has ended: %+v", a)
		}
	}
}
