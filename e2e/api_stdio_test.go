package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// thin runs `proviso stdio` for the gateway at a URL, in a folder that has
// neither configuration nor state.
func (s *served) thin(url string, g grant) piped {
	cmd := s.command("stdio", "--gateway", url)
	cmd.Dir, cmd.Env = s.t.TempDir(), append(cmd.Environ(), "PROVISO_TOKEN="+g.Token)
	out, theirs := io.Pipe()
	s.t.Cleanup(func() { check(theirs.Close()) })
	cmd.Stdout = theirs
	p := piped{in: must(cmd.StdinPipe()), replies: make(chan reply, 100)}
	p.process = s.start(cmd)
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if r := parseReply(lines.Text()); strings.Contains(r.raw, `"id":`) {
				p.replies <- r
			}
		}
	}()
	return p
}

// behind puts a proxy before the gateway.
func (s *served) behind(proxy func(w http.ResponseWriter, r *http.Request, pass http.Handler)) *httptest.Server {
	pass := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { proxy(w, r, pass) }))
	s.t.Cleanup(front.Close)
	return front
}

func TestAThinClientRelaysCallsUntouched(t *testing.T) {
	s := serveAPI(t)
	m := s.proposer()
	p := s.thin(s.url, m.grant)
	p.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	mentions(t, expect(t, p.replies, "").raw, `"name":"credit_check"`)

	const args, result = `{ "n": 9007199254740993 }`, `"result":{"content":[],"x":1.10}`
	s.bank.answer("note", result)
	p.send(callMessage(2, "note", args))
	mentions(t, expect(t, p.replies, "").raw, `"id":2,`+result)
	same(t, "what the server got", s.bank.calls("note")[0], args)

	must(s.admin.Revoke(s.ctx, m.ID, client.Remark{}))
	p.send(callMessage(3, "note", args))
	expect(t, p.replies, "mandate_revoked")
	s.bank.want("note", 1)
}

func TestAThinClientNeverSendsACallTwice(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"dropped":   func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"cut short": func(w http.ResponseWriter) { fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"resu`) },
		"502":       func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
		"redirected": func(w http.ResponseWriter) {
			w.Header().Set("Location", "/mcp")
			w.WriteHeader(http.StatusTemporaryRedirect)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveAPI(t)
			front := s.behind(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				if r.Method != http.MethodPost {
					pass.ServeHTTP(w, r)
					return
				}
				pass.ServeHTTP(httptest.NewRecorder(), r)
				fail(w)
			})
			p := s.thin(front.URL, s.proposer().grant)
			p.send(callMessage(1, "note", `{}`))
			mentions(t, receive(t, p.replies).raw, `"code":"outcome_uncertain"`)
			s.bank.want("note", 1)
		})
	}
}

func TestAThinClientWhoseGatewayDies(t *testing.T) {
	s := serveAPI(t)
	p := s.thin(s.url, s.proposer().grant)
	arrived, _ := s.bank.stallNext("note")
	p.send(callMessage(1, "note", `{}`))
	receive(t, arrived)
	s.gateway.kill()
	mentions(t, receive(t, p.replies).raw, `"code":"outcome_uncertain"`)
	p.send(callMessage(2, "note", `{}`))
	mentions(t, receive(t, p.replies).raw, `"code":"state_unavailable"`)
	s.bank.want("note", 1)
}

func TestAThinClientsRetryDoesNotOvertakeItsCancellation(t *testing.T) {
	s := serveAPI(t)
	var slow atomic.Bool
	front := s.behind(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if slow.Load() && r.ContentLength < 200 { // the notice, and not the call
			time.Sleep(300 * time.Millisecond)
		}
		pass.ServeHTTP(w, r)
	})
	p := s.thin(front.URL, s.proposer().grant)
	args := fmt.Sprintf(`{"padding":"%0200d"}`, 0)
	arrived, _ := s.bank.stallNext("note")
	p.send(callMessage(1, "note", args))
	receive(t, arrived)
	slow.Store(true)
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, callMessage(2, "note", args))
	expect(t, p.replies, "outcome_uncertain")
	s.bank.want("note", 1)
}

func TestAThinClientThatLeavesFinishesAnAttemptButNotAWait(t *testing.T) {
	s := serveAPI(t, "hold: 0s", "hold: 5m")
	p := s.thin(s.url, s.proposer().grant)
	arrived, release := s.bank.stallNext("note")
	p.send(callMessage(1, "note", `{}`), callMessage(2, "add_payee", payee))
	receive(t, arrived)
	held := s.pending()

	check(p.in.Close())
	mentions(t, receive(t, p.replies).raw, `"id":2`)
	must(s.admin.Approve(s.ctx, held, client.Approval{}))
	release()
	expect(t, p.replies, "")
	receive(t, p.ended)
	same(t, "the approval", must(s.admin.Action(s.ctx, held)).State, "approved")
	s.bank.want("add_payee", 0)
}
