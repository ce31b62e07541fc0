package relay_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/mcp"
	"github.com/proviso-gate/proviso/internal/door/relay"
	"github.com/proviso-gate/proviso/internal/gateway"
)

var quiet = slog.New(slog.DiscardHandler)

// front runs a gateway before a server, until the test ends.
func front(t *testing.T, server *sdk.Server) (url, token string) {
	behind := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(behind.Close)
	path := filepath.Join(t.TempDir(), "proviso.yaml")
	check(os.WriteFile(path, fmt.Appendf(nil, "version: 1\nservers: {s: {url: %q}}", behind.URL), 0o600))
	check(os.WriteFile(filepath.Join(path, "../policy.yaml"), []byte("version: 1\nrules: [{name: all, tools: [s/*], allow: true}]"), 0o600))
	g := must(gateway.Start(t.Context(), must(gateway.LoadConfig(path)), gateway.Options{Log: quiet}))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	ended := make(chan error)
	go func() { ended <- g.Serve(t.Context(), listener) }()
	t.Cleanup(func() { check(<-ended); check(g.Close()) })
	_, secret, err := g.State.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*"))}, "test")
	check(err)
	return fmt.Sprint("http://", listener.Addr()), string(secret)
}

func TestTheOfficialClientHearsOfProgressAndOfNewTools(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	progressed, changed := make(chan struct{}, 1), make(chan struct{}, 100)
	work := func(ctx context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		err := r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		select { // so the call ends well only if its progress arrived
		case <-progressed:
			return &sdk.CallToolResult{}, nil, err
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "s"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "first"}, work)
	url, token := front(t, server)

	in, toRelay := io.Pipe()
	fromRelay, out := io.Pipe()
	go func() { out.CloseWithError(relay.Stdio(ctx, url, token, in, out, mcp.Options{Log: quiet})) }()
	session := must(sdk.NewClient(&sdk.Implementation{Name: "agent"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { progressed <- struct{}{} },
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
	}).Connect(ctx, &sdk.IOTransport{Reader: fromRelay, Writer: toRelay}, nil))
	defer func() { _ = session.Close() }()

	must(session.ListTools(ctx, nil))
	if result := must(session.CallTool(ctx, &sdk.CallToolParams{Name: "first", Meta: sdk.Meta{"progressToken": "p"}})); result.IsError {
		t.Errorf("the call failed: %+v", result.Content[0])
	}
	sdk.AddTool(server, &sdk.Tool{Name: "second"}, work)
	select {
	case <-changed:
	case <-ctx.Done():
		t.Fatal("no change was announced")
	}
	if tools := must(session.ListTools(ctx, nil)).Tools; len(tools) != 2 {
		t.Errorf("there are %d tools, want 2", len(tools))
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
