package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// worker is an MCP server with a tool that never answers, slow, and one that
// runs as a task, job. It counts the messages that it gets, by method.
type worker struct {
	obeys bool // it ends the task when asked to
	agent <-chan reply

	mu     sync.Mutex
	got    map[string]int
	status string // of the task
	call   string // the ID of the call of slow
}

// atWork starts a gateway in front of a worker, and an agent's call of a tool.
func atWork(t *testing.T, tool string, obeys bool) (*world, *worker, grant) {
	w, s := newWorld(t, ""), &worker{obeys: obeys, got: map[string]int{}, status: "working"}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	w.write("proviso.yaml", fmt.Sprintf("version: 1\nlisten: 127.0.0.1:0\nservers: {bank: {url: %q, timeout: 10m}}\n", server.URL))
	w.write("policy.yaml", "version: 1\nrules: [{name: all, tools: [bank/*], allow: true}]\n")
	m := w.grant()
	s.agent = w.gateway().agent(m).begin(t.Context(), tool, "{}")
	s.await(t, "tools/call")
	return w, s, m
}

func (s *worker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			RequestID json.RawMessage
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&m) // what has no body has no ID
	s.mu.Lock()
	switch {
	case m.Params.Name == "slow":
		s.call = string(m.ID)
	case m.Method == "tasks/cancel" && s.obeys:
		s.status = "cancelled"
	}
	if m.Method != "notifications/cancelled" || string(m.Params.RequestID) == s.call {
		s.got[m.Method]++
	}
	task := fmt.Sprintf(`{"taskId":"t1","status":%q,"createdAt":"2030-01-01T00:00:00Z","lastUpdatedAt":"2030-01-01T00:00:00Z","ttl":null}`, s.status)
	s.mu.Unlock()

	result, known := map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","serverInfo":{"name":"worker","version":"1"},` +
			`"capabilities":{"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}}}`,
		"tools/list": `{"tools":[{"name":"slow","inputSchema":{"type":"object"}},` +
			`{"name":"job","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`,
		"tools/call": `{"task":` + task + `}`, "tasks/get": task, "tasks/cancel": task, "tasks/result": `{"content":[]}`,
	}[m.Method]
	switch w.Header().Set("Content-Type", "application/json"); {
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Params.Name == "slow":
		<-r.Context().Done()
	case known:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown method"}}`, m.ID)
	}
}

func (s *worker) count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.got[method]
}

func (s *worker) await(t *testing.T, method string) {
	t.Helper()
	eventually(t, "the server gets "+method, func() bool { return s.count(method) > 0 })
}

func TestStopCancelsACall(t *testing.T) {
	w, s, m := atWork(t, "slow", false)
	w.account(m.ID, "0s")
	s.await(t, "notifications/cancelled")
	expect(t, s.agent, "outcome_uncertain") // so it was not the agent's leaving that cancelled it
	eventually(t, "the call is given up", func() bool { return w.account(m.ID, "0s").Status != "incomplete" })
	w.stop(m.ID, "0s", "unknown", "unknown")
}

func TestAcknowledgedCancellationProvesNothing(t *testing.T) {
	w, s, m := atWork(t, "job", true)
	s.await(t, "tasks/get")
	w.stop(m.ID, "1h", "unknown", "unknown")
	s.await(t, "tasks/cancel")
}

func TestTaskThatIgnoresItsCancellationIsFollowed(t *testing.T) {
	w, s, m := atWork(t, "job", false)
	s.await(t, "tasks/get")
	w.stop(m.ID, "0s", "incomplete", "pending")
	s.await(t, "tasks/cancel")
	asked := s.count("tasks/get")
	eventually(t, "the task is asked about again", func() bool { return s.count("tasks/get") > asked })
	w.stop(m.ID, "0s", "incomplete", "pending")

	s.mu.Lock()
	s.status = "completed"
	s.mu.Unlock()
	w.stop(m.ID, "1h", "stopped", "completed_after_cut")
}
