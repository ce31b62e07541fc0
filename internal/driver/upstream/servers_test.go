package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func sdkHandler(version string) http.Handler {
	server := sdkServer(version)
	modern := version == mcpwire.Modern
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: modern, PropagateRequestCancellation: modern})
}

func serve(t testing.TB, h http.Handler) Config {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return Config{Name: "web", URL: web.URL}
}

func TestOfficialServers(t *testing.T) {
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", mcpwire.Legacy, mcpwire.Modern} {
		t.Run("stdio "+version, func(t *testing.T) { exercise(t, childConfig("sdk", version), version) })
		t.Run("http "+version, func(t *testing.T) { exercise(t, serve(t, sdkHandler(version)), version) })
	}
}

func exercise(t *testing.T, config Config, version string) {
	s, log := start(t, config)
	if tools := s.Tools(t.Context()); len(tools) != 4 {
		t.Fatalf("got %d tools of two pages\n%s", len(tools), log)
	}
	if got := s.servers[0].connected().version(); got != version {
		t.Errorf("the version is %s", got)
	}

	var calls sync.WaitGroup
	echo := find(t, s, "echo")
	for i := range 50 {
		calls.Go(func() {
			args := fmt.Sprintf(`{"region":"é %d","n":9007199254740993,"price":1.10}`, i)
			if a := echo.Send(t.Context(), Request{Args: []byte(args)}); a.Outcome != action.Applied || textOf(a) != args {
				t.Errorf("%s came back as %+v", args, a)
			}
		})
	}
	calls.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	expect(t, find(t, s, "hang").Send(ctx, Request{Args: []byte(`{}`), Progress: func(jsontext.Value) { cancel() }}), action.Uncertain, "cancelled")
	expect(t, send(t, s, "cancelled", `{}`), action.Applied, "yes")

	changed := s.Changed()
	send(t, s, "grow", `{}`)
	eventually(t, "the change is announced", func() bool { return isClosed(changed) })
	find(t, s, "grown")
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func aliases(tools []*Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Alias)
	}
	return names
}

func TestClashGoesByOrderNotBySpeed(t *testing.T) {
	release := make(chan struct{})
	slow := sdkHandler(mcpwire.Modern)
	second := childConfig("second", "raw")
	second.Idempotent, _ = tool.ParseGlobs("second/echo")
	s, _ := start(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-release
		slow.ServeHTTP(w, r)
	})), second)
	eventually(t, "the second connects", func() bool { return s.servers[1].connected() != nil })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got, err := s.Find(ended, "echo"); err == nil {
		t.Errorf("%s took the name before the first server could", got.Name)
	}
	close(release)

	if got := find(t, s, "echo"); got.Name != "web/echo" || got.Idempotent {
		t.Errorf("echo is %+v", got)
	}
	later := find(t, s, "second__echo")
	if later.Name != "second/echo" || !later.Idempotent || string(later.Definition) != `{"name":"second__echo","x":9007199254740993}` {
		t.Errorf("second__echo is %s, %s", later.Name, later.Definition)
	}
	expect(t, later.Send(t.Context(), Request{}), action.Applied, `{"name":"echo"}`)
	if _, err := s.Find(t.Context(), "nothing"); !errors.Is(err, ErrNoTool) {
		t.Errorf("an unknown tool: %v", err)
	}
}

func TestNamed(t *testing.T) {
	s, _ := start(t, childConfig("broken", "broken"), childConfig("first", "raw"), childConfig("second", "raw"))
	s.Tools(t.Context())
	expect(t, send(t, s, "second__exit", `{}`), action.Uncertain, "")
	echo, err := s.Named(t.Context(), "second/echo")
	if err != nil || echo.Alias != "second__echo" {
		t.Fatalf("got %+v, %v", echo, err)
	}
	expect(t, echo.Send(t.Context(), Request{}), action.Applied, "")
	for name, want := range map[tool.Name]error{"first/none": ErrNoTool, "none/echo": ErrNoTool, "broken/echo": ErrUnavailable} {
		if _, err := s.Named(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestDeadServersTakeNoOtherTools(t *testing.T) {
	var healthy atomic.Bool
	sdk := sdkHandler(mcpwire.Modern)
	s, log := start(t, childConfig("broken", "broken"), Config{Name: "missing", Command: "proviso-no-such-command"}, childConfig("raw", "raw"),
		serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !healthy.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			sdk.ServeHTTP(w, r)
		})))
	want := []string{"echo", "say", "big", "ask", "env", "pids", "deaf", "exit"}
	if got := aliases(s.Tools(t.Context())); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	expect(t, send(t, s, "echo", `{}`), action.Applied, "")
	if _, err := s.Find(t.Context(), "grow"); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a tool that a dead server may have: %v", err)
	}
	eventually(t, "the log explains", func() bool { return strings.Contains(log.String(), `last_output="no licence key"`) })

	changed := s.Changed()
	healthy.Store(true)
	comesUp(t, s, "grow")
	if !isClosed(changed) {
		t.Error("the recovery was not announced")
	}
}

// comesUp allows for a handshake that began while the server was still failing.
func comesUp(t *testing.T, s *Servers, alias string) {
	t.Helper()
	eventually(t, alias+" is found", func() bool {
		_, err := s.Find(t.Context(), alias)
		return err == nil
	})
}

func TestANameStaysWithItsServer(t *testing.T) {
	for _, c := range []struct {
		expected []string
		echo     tool.Name
	}{{nil, "raw/echo"}, {[]string{"echo"}, "web/echo"}} {
		var healthy atomic.Bool
		sdk := sdkHandler(mcpwire.Modern)
		web := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !healthy.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			sdk.ServeHTTP(w, r)
		}))
		web.Expected = c.expected
		s, _ := start(t, web, childConfig("raw", "raw"))
		if got := aliases(s.Tools(t.Context())); slices.Contains(got, "echo") != (c.echo == "raw/echo") {
			t.Errorf("with %v expected of a server that is down, the tools are %v", c.expected, got)
		}
		healthy.Store(true)
		comesUp(t, s, "grow")
		for alias, want := range map[string]tool.Name{"echo": c.echo, "web__echo": "web/echo", "raw__echo": "raw/echo"} {
			if got := find(t, s, alias); got.Name != want {
				t.Errorf("with %v expected, %s is %s", c.expected, alias, got.Name)
			}
		}
	}
}
