package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// server is an MCP server that a test can steer, and that keeps its own record
// of every call that reached it. It outlives the gateways in front of it.
type server struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	received []received
	answers  map[string]string                    // by tool
	once     map[string]func(http.ResponseWriter) // by tool; runs before its next answer
	members  sync.Map                             // further members of a tool's definition
}

type received struct{ tool, args, meta string }

var serverTools = []string{"credit_check", "sanctions_screen", "pay", "add_payee", "note", "close_account"}

func newServer(t *testing.T) *server {
	s := &server{t: t, answers: map[string]string{}, once: map[string]func(http.ResponseWriter){}}
	s.score("credit_check", safe)
	s.score("sanctions_screen", safe)
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			Arguments json.RawMessage
			Meta      json.RawMessage `json:"_meta"`
		}
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	answer := `"error":{"code":-32601,"message":"unknown method"}`
	switch m.Method {
	case "initialize":
		answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bank","version":"1"}}`
	case "tools/list":
		var tools []string
		for _, name := range serverTools {
			members, _ := s.members.LoadOrStore(name, "")
			tools = append(tools, fmt.Sprintf(`{"name":%q,%s"inputSchema":{"type":"object","properties":{"amount":{"type":"number"}}}}`, name, members))
		}
		answer = `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
	case "tools/call":
		answer = s.perform(w, received{m.Params.Name, string(m.Params.Arguments), string(m.Params.Meta)})
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, answer)
}

func (s *server) perform(w http.ResponseWriter, call received) string {
	s.mu.Lock()
	s.received = append(s.received, call)
	answer, set := s.answers[call.tool]
	if !set {
		answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"receipt %d"}]}`, len(s.received))
	}
	first := s.once[call.tool]
	delete(s.once, call.tool)
	s.mu.Unlock()
	if first != nil {
		first(w)
	}
	return answer
}

// answer sets the members that follow the id in a tool's answers.
func (s *server) answer(tool, members string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[tool] = members
}

func (s *server) score(tool, score string) {
	s.answer(tool, `"result":{"content":[],"structuredContent":{"score":`+score+`}}`)
}

// next runs f after the tool's next call has taken effect, before its answer.
func (s *server) next(tool string, f func(http.ResponseWriter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.once[tool] = f
}

// dropNext loses the answer to the tool's next call.
func (s *server) dropNext(tool string) {
	s.next(tool, func(http.ResponseWriter) { panic(http.ErrAbortHandler) })
}

// stallNext keeps the answer to the tool's next call back until release.
func (s *server) stallNext(tool string) (arrived <-chan struct{}, release func()) {
	in, out := make(chan struct{}), make(chan struct{})
	s.next(tool, func(http.ResponseWriter) {
		close(in)
		<-out
	})
	release = sync.OnceFunc(func() { close(out) })
	s.t.Cleanup(release)
	return in, release
}

// calls returns the arguments of each call of a tool so far.
func (s *server) calls(tool string) (args []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.received {
		if call.tool == tool {
			args = append(args, call.args)
		}
	}
	return args
}

func (s *server) want(tool string, n int) {
	s.t.Helper()
	if calls := s.calls(tool); len(calls) != n {
		s.t.Fatalf("the server got %d calls of %s, want %d: %.200q", len(calls), tool, n, calls)
	}
}
