// Package demo tells Proviso's story on the real path: a scripted agent, which
// is an ordinary MCP client, calls an example bank, which is an ordinary MCP
// server, through a gateway. All that it prints is read back from them.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// What the story leaves in its folder.
const (
	book     = "payments.jsonl" // the bank's own record
	evidence = "incident"       // the stop's report
)

//go:embed policy.yaml
var policy []byte

const configuration = `version: 1
policy: policy.yaml
servers:
  bank:
    command: %s
    args: [demo, bank, %s]
    idempotent: [credit_check, sanctions_screen]
executors:
  payroll: {module: payroll.wasm, tools: [bank/*]}
  tampered: {module: tampered.wasm, tools: [bank/*]}
`

// SetUp writes a deployment into dir, which must be empty, and returns its
// configuration. The bank is this program's own "demo bank" command.
func SetUp(dir string) (*gateway.Config, error) {
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		return nil, fmt.Errorf("%s is not empty: give the demo a new folder", dir)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "proviso.yaml")
	command := strconv.Quote(strings.ReplaceAll(self, "${", "$${"))
	if err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(path, fmt.Appendf(nil, configuration, command, book), 0o600),
		os.WriteFile(filepath.Join(dir, "policy.yaml"), policy, 0o600),
		setUpExecutors(dir),
	); err != nil {
		return nil, err
	}
	return gateway.LoadConfig(path)
}

// Line is one line of the story. Without a speaker it is a heading.
type Line struct {
	Speaker string `json:"speaker,omitzero"`
	Text    string `json:"text"`
}

// Run plays the story. It fails if anything happens otherwise than told.
func Run(ctx context.Context, config gateway.Config, version string, tell func(Line)) error {
	return perform(ctx, config, version, tell, (*story).play)
}

// perform runs a gateway for as long as a part of the story takes.
func perform(ctx context.Context, config gateway.Config, version string, tell func(Line), part func(*story, context.Context) error) (err error) {
	config.Review.Hold = 0 // nobody is there to answer
	options := gateway.Options{Version: version, Log: slog.New(slog.DiscardHandler)}
	g, err := gateway.Start(ctx, &config, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()

	operator, err := client.NewOperator(g.Local("demo"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- g.Serve(serving, listener) }()

	s := &story{state: g.State, operator: operator, url: "http://" + listener.Addr().String(), dir: config.Dir, tell: tell}
	err = part(s, ctx)
	stop()
	return errors.Join(err, <-served)
}
