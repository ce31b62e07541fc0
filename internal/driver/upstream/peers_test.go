package upstream

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	ossignal "os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// TestMain lets the test binary stand in for a server.
func TestMain(m *testing.M) {
	switch role := os.Getenv("TEST_ROLE"); role {
	case "":
		os.Exit(m.Run())
	case "raw":
		rawServer()
	case "stubborn":
		ossignal.Ignore(syscall.SIGTERM)
		rawServer()
		time.Sleep(time.Minute)
	case "sleeper":
		time.Sleep(time.Minute)
	case "broken":
		fmt.Fprintln(os.Stderr, "no licence key")
		os.Exit(3)
	case "gateway":
		s := Start([]Config{childConfig("raw", "stubborn")}, "test", nil)
		t, _ := s.Find(context.Background(), "pids")
		fmt.Printf("%s\n", t.Send(context.Background(), Request{}).Result)
		time.Sleep(time.Minute)
	default:
		_ = sdkServer(role).Run(context.Background(), &mcp.StdioTransport{})
	}
}

func childConfig(name, role string) Config {
	self, _ := os.Executable()
	return Config{Name: name, Command: self, Env: map[string]string{"TEST_ROLE": role, "GORACE": "atexit_sleep_ms=0"}}
}

// sdkServer is the official implementation, held to one version of the protocol.
func sdkServer(version string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, &mcp.ServerOptions{PageSize: 2, SupportedProtocolVersions: []string{version}})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == mcpwire.Initialize && version == mcpwire.Modern { // the SDK would go along with it
				return nil, errors.ErrUnsupported
			}
			return next(ctx, method, r)
		}
	})
	add := func(name, schema string, run func(context.Context, *mcp.CallToolRequest) string) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)},
			func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r)}}}, nil
			})
	}
	const anyObject = `{"type":"object"}`
	echo := func(_ context.Context, r *mcp.CallToolRequest) string { return string(r.Params.Arguments) }
	add("echo", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`, echo)
	add("grow", anyObject, func(context.Context, *mcp.CallToolRequest) string { add("grown", anyObject, echo); return "" })

	cancelled := make(chan struct{})
	add("hang", anyObject, func(ctx context.Context, r *mcp.CallToolRequest) string {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		<-ctx.Done()
		close(cancelled)
		return ""
	})
	add("cancelled", anyObject, func(context.Context, *mcp.CallToolRequest) string {
		select {
		case <-cancelled:
			return "yes"
		case <-time.After(5 * time.Second):
			return "no"
		}
	})
	return server
}

// rawServer is a legacy server without an SDK, so that it can misbehave.
func rawServer() {
	in := bufio.NewReader(os.Stdin)
	fmt.Println("listening on stdio")
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var m struct {
			ID, Params json.RawMessage
			Method     string
		}
		if err := json.Unmarshal(line, &m); err != nil {
			panic(err)
		}
		reply := func(result string) { fmt.Printf(`{"result":%s,"jsonrpc":"2.0","id":%s}`+"\n", result, m.ID) }
		argument := func(name string) string {
			text, _ := mcpwire.Text(mcpwire.Get([]byte(m.Params), "arguments", name))
			return text
		}
		name, _ := mcpwire.Text(mcpwire.Get([]byte(m.Params), "name"))
		switch m.Method + " " + name {
		case "initialize ":
			reply(`{"protocolVersion":"2024-11-05","capabilities":{"tools":{}}}`)
		case "tools/list ":
			reply(rawTools)
		case "tools/call echo":
			reply(string(m.Params))
		case "tools/call say":
			fmt.Println(strings.ReplaceAll(argument("text"), "$ID", string(m.ID)))
			if then := argument("then"); then != "" {
				if notice, _ := in.ReadString('\n'); strings.Contains(notice, `{"requestId":`+string(m.ID)+`}`) {
					fmt.Println(strings.ReplaceAll(then, "$ID", string(m.ID)))
				}
			}
		case "tools/call big":
			reply(`{"text":"` + strings.Repeat("x", mcpwire.MaxMessage) + `"}`)
		case "tools/call ask":
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"method":%q}`+"\n", m.ID, argument("method"))
			answer, _ := in.ReadBytes('\n')
			reply(string(bytes.TrimSpace(answer)))
		case "tools/call env":
			reply(fmt.Sprintf(`{"env":%s}`, mcpwire.Quote(strings.Join(os.Environ(), " "))))
		case "tools/call pids":
			reply(fmt.Sprintf(`{"pids":[%d%s]}`, os.Getpid(), startSleeper(argument("grandchild"))))
		case "tools/call deaf":
			reply(`{}`)
			time.Sleep(time.Minute)
		case "tools/call exit":
			os.Exit(1)
		}
	}
}

const rawTools = `{"tools":[{"name":"echo","x":9007199254740993},{"name":"say"},{"name":"big"},{"name":"ask"},{"name":"env"},` +
	`{"name":"pids"},{"name":"deaf"},{"name":"exit"},{"name":"echo"},{"title":"nameless"},null]}`

func startSleeper(wanted string) string {
	if wanted == "" {
		return ""
	}
	cmd := exec.CommandContext(context.Background(), os.Args[0])
	cmd.Env, cmd.Stdout = []string{"TEST_ROLE=sleeper"}, os.Stdout
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	return fmt.Sprint(",", cmd.Process.Pid)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func start(t testing.TB, configs ...Config) (*Servers, *logBuffer) {
	log := new(logBuffer)
	s := Start(configs, "test", log.logger())
	t.Cleanup(s.Close)
	return s, log
}

func find(t testing.TB, s *Servers, alias string) *Tool {
	t.Helper()
	found, err := s.Find(t.Context(), alias)
	if err != nil {
		t.Fatalf("find %s: %v", alias, err)
	}
	return found
}

func send(t testing.TB, s *Servers, alias, args string) action.Answer {
	t.Helper()
	return find(t, s, alias).Send(t.Context(), Request{Args: []byte(args)})
}

func textOf(a action.Answer) (text string) {
	for block := range mcpwire.Elements(mcpwire.Get(a.Result, "content")) {
		text, _ = mcpwire.Text(mcpwire.Get(block, "text"))
	}
	return text
}

// expect checks the outcome, and that the result, error or problem has some text.
func expect(t *testing.T, a action.Answer, outcome action.Outcome, says string) {
	t.Helper()
	if said := string(a.Result) + string(a.Error) + a.Problem; a.Outcome != outcome || !strings.Contains(said, says) {
		t.Errorf("got %s with %.300q, want %s with %q", a.Outcome, said, outcome, says)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}
