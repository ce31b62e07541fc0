package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// startGateway runs a real gateway before a bank that pays whatever it is asked to.
func startGateway() (url, adminToken string, stop func()) {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, map[string]any) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	bank := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))

	dir := must(os.MkdirTemp("", "proviso-example-"))
	path := filepath.Join(dir, "proviso.yaml")
	check(os.WriteFile(path, fmt.Appendf(nil, "version: 1\nservers: {bank: {url: %q}}", bank.URL), 0o600))
	check(os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte("version: 1\nrules: [{name: all, tools: [bank/pay], allow: true}]"), 0o600))

	ctx, cancel := context.WithCancel(context.Background())
	g := must(gateway.Start(ctx, must(gateway.LoadConfig(path)), gateway.Options{Log: slog.New(slog.DiscardHandler)}))
	_, token, err := g.State.AddOperator("ada", "admin", "example")
	check(err)
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	ended := make(chan error)
	go func() { ended <- g.Serve(ctx, listener) }()
	return fmt.Sprint("http://", listener.Addr()), string(token), func() {
		cancel()
		check(errors.Join(<-ended, g.Close(), os.RemoveAll(dir)))
		bank.Close()
	}
}

// recorded returns an agent of a server that notes each request, and then answers it.
func recorded(t *testing.T, answer http.HandlerFunc) (_ *client.Agent, requests func() []string) {
	var mu sync.Mutex
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen = append(seen, r.Method+" "+r.URL.EscapedPath())
		mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return must(client.NewAgent(client.Config{URL: server.URL})), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func TestAProposalIsSentOnce(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"dropped":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirected": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
	} {
		agent, requests := recorded(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				fail(w, r)
			}
			fmt.Fprint(w, "{}")
		})
		must(agent.Mandate(t.Context())) // net/http repeats a request only on a connection that it has used
		if _, err := agent.Propose(t.Context(), client.Proposal{Tool: "bank/pay", Key: "k"}); err == nil || len(requests()) != 2 {
			t.Errorf("%s: got %v after %q", name, err, requests())
		}
	}
}

func TestAnIDStaysOneSegment(t *testing.T) {
	agent, requests := recorded(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	must(agent.Cancel(t.Context(), "../x?y"))
	if _, err := agent.Action(t.Context(), ""); err == nil {
		t.Error("an empty ID was taken")
	}
	if got := requests(); !slices.Equal(got, []string{"POST /v1/agent/actions/%2E%2E%2Fx%3Fy/cancel"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheStandardLibraryIsImported(t *testing.T) {
	out := must(exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Imports " "}}`).Output())
	if strings.Contains(string(out), ".") {
		t.Errorf("the imports are %s", out)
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
