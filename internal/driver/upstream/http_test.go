package upstream

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// rawWeb is a legacy HTTP server whose one tool answers as a test tells it.
type rawWeb struct {
	onCall                   func(w http.ResponseWriter, r *http.Request, m mcpwire.Message)
	calls, sessions, deleted atomic.Int32
}

func (web *rawWeb) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch m, _ := mcpwire.FromClient(body); {
	case r.Method == http.MethodDelete && r.Header.Get(mcpwire.HeaderSession) != "":
		web.deleted.Add(1)
	case m.Method == mcpwire.Initialize:
		w.Header().Set(mcpwire.HeaderSession, fmt.Sprint(web.sessions.Add(1)))
		reply(w, m, `"result":{"protocolVersion":"2025-06-18"}`)
	case r.Header.Get(mcpwire.HeaderSession) == "" || r.Header.Get(mcpwire.HeaderVersion) != "2025-06-18":
		w.WriteHeader(http.StatusBadRequest)
	case m.Method == mcpwire.ListTools:
		reply(w, m, `"result":{"tools":[{"name":"pay"}]}`)
	case m.Method == mcpwire.CallTool:
		web.calls.Add(1)
		web.onCall(w, r, m)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func reply(w io.Writer, m mcpwire.Message, member string) {
	fmt.Fprint(w, strings.ReplaceAll(answering(member), "$ID", string(m.ID)))
}

func TestOutcomesOverHTTP(t *testing.T) {
	const events, refusal = "text/event-stream", `"error":{"code":-32000,"message":"no"}`
	for _, c := range []struct {
		status            int
		contentType, body string
		outcome           action.Outcome
		says              string
	}{
		{200, "", answering("\n\"result\":{\n}"), action.Applied, "{\n}"},
		{200, events, "id: 1\ndata:\n\ndata: junk\n\ndata: " + answering(`"result":{"n":1.10}`) + "\n\n", action.Applied, "1.10"},
		{200, events, "id: 1\ndata:\n\n", action.Uncertain, "broke"},
		{200, events, `data: {"jsonrpc":"2.0","id":$ID,"result":{"n":`, action.Uncertain, "ends too early"},
		{200, "", `{"jsonrpc":"2.0","id":999,"result":{}}`, action.Uncertain, "no answer"},
		{200, "", "<html>", action.Uncertain, "could not be read"},
		{202, "", "", action.Uncertain, "202"},
		{307, "", "", action.Uncertain, "no redirect"},
		{408, "", "", action.Uncertain, "408"},
		{500, "", answering(`"error":{"code":-32602}`), action.Uncertain, "500"},
		{503, "", "", action.Uncertain, "503"},
		{403, "", answering(`"result":{}`), action.Uncertain, "both"},
		{401, "", "", action.Rejected, "401"},
		{403, "", answering(refusal), action.Rejected, `"no"`},
		{413, "", "", action.Rejected, "413"},
		{429, "", "", action.Rejected, "429"},
		{429, "", answering(refusal), action.Rejected, `"no"`},
		{404, "", "", action.Rejected, "lost"},
		{400, "", answering(refusal), action.Rejected, "lost"},
	} {
		web := &rawWeb{onCall: func(w http.ResponseWriter, _ *http.Request, m mcpwire.Message) {
			w.Header().Set("Content-Type", c.contentType)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, strings.ReplaceAll(c.body, "$ID", string(m.ID)))
		}}
		s, _ := start(t, serve(t, web))
		a := send(t, s, "pay", `{}`)
		if expect(t, a, c.outcome, c.says); a.Transient != (c.status == 429 || c.says == "lost") {
			t.Errorf("%d %s: Transient is %v", c.status, c.body, a.Transient)
		}
		find(t, s, "pay")
		s.Close()
		sessions := int32(1)
		if c.says == "lost" {
			sessions = 2
		}
		if web.calls.Load() != 1 || web.sessions.Load() != sessions || web.deleted.Load() != 1 {
			t.Errorf("%d %s: %d calls, %d sessions, %d ended", c.status, c.body, web.calls.Load(), web.sessions.Load(), web.deleted.Load())
		}
	}
}

func TestDroppedConnectionIsNeverRetried(t *testing.T) {
	web := &rawWeb{onCall: func(http.ResponseWriter, *http.Request, mcpwire.Message) { panic(http.ErrAbortHandler) }}
	config := serve(t, web)
	config.Headers = map[string]string{"Idempotency-Key": "k"} // which invites net/http to retry
	s, _ := start(t, config)
	expect(t, send(t, s, "pay", `{}`), action.Uncertain, "broke")
	if n := web.calls.Load(); n != 1 {
		t.Errorf("the call arrived %d times", n)
	}
}

func TestLostSessionSparesCallsUnderWay(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	s, _ := start(t, serve(t, &rawWeb{onCall: func(w http.ResponseWriter, _ *http.Request, m mcpwire.Message) {
		args := mcpwire.Get(m.Params, "arguments")
		if string(args) == `{}` {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		close(arrived)
		<-release
		reply(w, m, `"result":`+string(args))
	}}))
	const args = "{\n\"n\": 1.10}"
	slow, pay := make(chan action.Answer), find(t, s, "pay")
	go func() { slow <- pay.Send(t.Context(), Request{Args: []byte(args)}) }()
	<-arrived
	expect(t, send(t, s, "pay", `{}`), action.Rejected, "lost")
	find(t, s, "pay")
	close(release)
	expect(t, <-slow, action.Applied, args)
}

func TestUnreachableServerLeaksNoSecret(t *testing.T) {
	web := httptest.NewServer(&rawWeb{onCall: func(w http.ResponseWriter, r *http.Request, _ mcpwire.Message) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret-1" || r.Header.Get("X-Key") != "secret-3" {
			t.Errorf("the server got %v", r.Header)
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
		_ = conn.Close()
	}})
	defer web.Close()
	address := strings.Replace(web.URL, "//", "//me:secret-1@", 1) + "/mcp?key=secret-2"
	s, log := start(t, Config{Name: "web", URL: address, Headers: map[string]string{"X-Key": "secret-3"}}, Config{Name: "bad", URL: " " + address})
	pay := find(t, s, "pay")
	garbled := pay.Send(t.Context(), Request{})
	expect(t, garbled, action.Uncertain, "broke")

	web.Close()
	refused := pay.Send(t.Context(), Request{})
	expect(t, refused, action.NotSent, "could not be reached")
	_, err := s.Find(t.Context(), "pay")
	if !errors.Is(err, ErrUnavailable) {
		t.Errorf("finding the tool: %v", err)
	}
	if said := fmt.Sprint(garbled.Problem, refused.Problem, err, log); strings.Contains(said, "secret-") {
		t.Errorf("a secret leaked: %s", said)
	}
}

func TestRestartedServerIsNoticedBeforeACall(t *testing.T) {
	var current atomic.Value
	current.Store(sdkHandler(mcpwire.Legacy))
	streaming := make(chan struct{}, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			signal(streaming)
		}
		current.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s, _ := start(t, Config{Name: "web", URL: web.URL})
	find(t, s, "echo")
	<-streaming
	before := s.servers[0].connected()
	current.Store(sdkHandler(mcpwire.Legacy))
	web.CloseClientConnections()
	eventually(t, "the session is given up", func() bool { return s.servers[0].connected() != before })
	expect(t, send(t, s, "echo", `{}`), action.Applied, "")
}
