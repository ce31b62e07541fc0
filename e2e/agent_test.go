package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

// agent speaks raw JSON-RPC, so that it can send what no SDK would.
type agent struct {
	t          *testing.T
	url, token string
}

func (p *process) agent(g grant) agent { return agent{p.t, p.url, g.Token} }

// reply is an answer to a call. Its code is "" for a server's own result.
type reply struct {
	raw                   string
	action, verdict, code string
	text                  string
}

func parseReply(raw string) reply {
	var m struct {
		Error  json.RawMessage
		Result struct {
			IsError bool
			Content []struct{ Text string }
			Meta    struct {
				Decision struct{ Action, Verdict, Code string } `json:"proviso/decision"`
			} `json:"_meta"`
		}
	}
	if err := json.Unmarshal([]byte(raw), &m); err != nil || m.Error != nil {
		return reply{raw: raw, code: "protocol error"}
	}
	decision := m.Result.Meta.Decision
	r := reply{raw: raw, action: decision.Action, verdict: decision.Verdict, code: decision.Code}
	for _, block := range m.Result.Content {
		r.text += block.Text
	}
	if r.code != "" && (!m.Result.IsError || r.text == "" || r.action == "") {
		r.code = "malformed refusal"
	}
	return r
}

func callMessage(id int, tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, args)
}

func (a agent) post(ctx context.Context, body string, headers ...string) (status int, r reply) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, a.url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, reply{raw: err.Error(), code: "no reply"}
	}
	defer response.Body.Close()
	raw, _ := io.ReadAll(response.Body) // a short read fails to parse
	return response.StatusCode, parseReply(string(raw))
}

// begin makes a call in the background.
func (a agent) begin(ctx context.Context, tool, args string) <-chan reply {
	replies := make(chan reply, 1)
	go func() {
		_, r := a.post(ctx, callMessage(1, tool, args))
		replies <- r
	}()
	return replies
}

// call requires the code want.
func (a agent) call(tool, args, want string) reply {
	a.t.Helper()
	return expect(a.t, a.begin(a.t.Context(), tool, args), want)
}

func expect(t *testing.T, replies <-chan reply, want string) reply {
	t.Helper()
	r := receive(t, replies)
	if r.code != want {
		t.Fatalf("got the code %q, want %q: %.600s", r.code, want, r.raw)
	}
	return r
}

const (
	acme    = `{"customer":"acme"}`
	payment = `{"customer":"acme","amount":40}`
	payee   = `{"name":"acme"}`
)

func (a agent) lookUp() { a.t.Helper(); a.call("credit_check", acme, "") }

func (a agent) pay(want string) reply { a.t.Helper(); return a.call("pay", payment, want) }

// piped is an agent with a `proviso stdio` of its own.
type piped struct {
	*process
	in      io.WriteCloser
	replies chan reply
}

func (d *deployment) stdio(g grant) piped {
	cmd := d.command("stdio")
	cmd.Env = append(cmd.Environ(), "PROVISO_TOKEN="+g.Token)
	out, theirs, err := os.Pipe()
	check(err)
	cmd.Stdout = theirs
	p := piped{in: must(cmd.StdinPipe()), replies: make(chan reply, 100)}
	p.process = d.start(cmd)
	check(theirs.Close())
	go func() {
		defer func() { _ = out.Close() }()
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if strings.Contains(lines.Text(), `"id":`) {
				p.replies <- parseReply(lines.Text())
			}
		}
	}()
	p.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	expect(d.t, p.replies, "")
	return p
}

// send writes all its lines at once.
func (p piped) send(lines ...string) { must(io.WriteString(p.in, strings.Join(lines, "\n")+"\n")) }
