package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

func operation(t testing.TB, name, method, path string, query ...string) Operation {
	t.Helper()
	parsed, err := ParsePath(path)
	if err != nil {
		t.Fatal(err)
	}
	return Operation{Name: name, Method: method, Path: parsed, Query: query}
}

func serveAPI(t testing.TB, h http.HandlerFunc, operations ...Operation) Config {
	config := serve(t, h)
	config.URL += "/v1/"
	config.Operations, config.KeyHeader = operations, "Idempotency-Key"
	return config
}

// mirror answers with the request.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s key=%s type=%s %s", r.Method, r.RequestURI, r.Header.Get("Idempotency-Key"), r.Header.Get("Content-Type"), body)
}

func checkCall(t testing.TB, tool *Tool, args string) error {
	t.Helper()
	parsed, err := strictjson.ParseObject([]byte(args))
	if err != nil {
		t.Fatal(err)
	}
	return tool.Check(parsed)
}

func TestWhatAnAPIReceives(t *testing.T) {
	config := serveAPI(t, mirror,
		operation(t, "pay", "POST", "/accounts/{account}/payments", "dry_run", "note"),
		operation(t, "put", "PUT", "/all"),
		operation(t, "get", "GET", "/files/{name}.json/{name}"))
	fixed := config
	fixed.Name, fixed.URL, fixed.KeyHeader = "fixed", config.URL+"a%2Fb?version=2", ""
	s, _ := start(t, config, fixed)
	const json = " key=k-1 type=application/json "
	for _, c := range []struct{ alias, args, want string }{
		{"pay", `{"n": 1.10, "account":"a-1","m":{"account":9007199254740993,"é":"\u00e9"}}`,
			"POST /v1/accounts/a-1/payments" + json + `{"n": 1.10,"m":{"account":9007199254740993,"é":"\u00e9"}}`},
		{"pay", `{"acc\u006funt":9007199254740993,"dry_run":true}`, "POST /v1/accounts/9007199254740993/payments?dry_run=true" + json + "{}"},
		{"pay", `{"account":1.10,"note":1.2345678901234567890123E22}`, "POST /v1/accounts/1.10/payments?note=12345678901234567890123" + json + "{}"},
		{"pay", `{"account":-25e-8,"note":""}`, "POST /v1/accounts/-0.00000025/payments?note=" + json + "{}"},
		{"pay", `{"account":"é @x:{note}+","note":"a&dry_run=1;#\r\nX: y"}`,
			"POST /v1/accounts/%C3%A9%20%40x%3A%7Bnote%7D%2B/payments?note=a%26dry_run%3D1%3B%23%0D%0AX%3A%20y" + json + "{}"},
		{"put", "{ \"a\" : 1 ,\n\"b\":2 }", "PUT /v1/all" + json + "{ \"a\" : 1 ,\n\"b\":2 }"},
		{"get", `{"name":"a..b"}`, "GET /v1/files/a..b.json/a..b key=k-1 type= "},
		{"fixed__pay", `{"account":"a","note":"b"}`, "POST /v1/a%2Fb/accounts/a/payments?version=2&note=b key= type=application/json {}"},
	} {
		tool := find(t, s, c.alias)
		if err := checkCall(t, tool, c.args); err != nil {
			t.Errorf("%s: %v", c.args, err)
		}
		if got := textOf(tool.Send(t.Context(), Request{Args: []byte(c.args), Key: "k-1"})); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.args, got, c.want)
		}
	}
}

func TestOperationsAreTools(t *testing.T) {
	pay := operation(t, "pay", "POST", "/accounts/{account}/payments", "dry_run")
	pay.Description = "Pays."
	pay.Schema = []byte(`{"properties":{"amount":{"maximum":9007199254740993},"account":{"type":"string"}},"required":["amount"],"additionalProperties":false}`)
	s, _ := start(t, serveAPI(t, mirror, pay, operation(t, "status", "GET", "/payments/{key}")), childConfig("raw", "raw"))

	const scalar = `{"type":["string","number","boolean"]}`
	for i, want := range []string{
		`{"name":"pay","description":"Pays.","inputSchema":{"properties":{"amount":{"maximum":9007199254740993},"account":{"type":"string"},` +
			`"dry_run":` + scalar + `},"required":["account","amount"],"additionalProperties":false,"type":"object"}}`,
		`{"name":"status","description":"GET /payments/{key}","inputSchema":{"type":"object","properties":{"key":` + scalar + `},` +
			`"required":["key"],"additionalProperties":false}}`,
	} {
		if got := string(s.Tools(t.Context())[i].Definition); got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
	for _, c := range []struct{ alias, args, want string }{
		{"pay", `{"account":"a","amount":9007199254740993,"dry_run":true}`, "<nil>"},
		{"pay", `{"account":"a","amount":9007199254740994}`, "maximum"},
		{"pay", `{"account":"a","amount":1,"DRY_RUN":true}`, "only in case"},
		{"pay", `{"account":"a","amount":1,"dry_run":[true]}`, "must be a string"},
		{"pay", `{"amount":1}`, `"account" is missing`},
		{"status", `{"key":"k","extra":1}`, `no argument "extra"`},
	} {
		if err := checkCall(t, find(t, s, c.alias), c.args); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.args, err, c.want)
		}
	}

	status := find(t, s, "status")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	expect(t, status.Send(ended, Request{Args: []byte(`{"key":1}`)}), action.NotSent, "cancelled")
	expect(t, status.Poll(t.Context(), "t"), action.Uncertain, "does not know")
	s.Close()
	expect(t, status.Send(t.Context(), Request{Args: []byte(`{"key":1}`)}), action.NotSent, "stopping")
	if got, err := s.Named(t.Context(), "web/status"); got != status || !errors.Is(err, ErrUnavailable) {
		t.Errorf("after Close: %v", err)
	}
}

func TestOutcomesOfStatuses(t *testing.T) {
	plain, final := operation(t, "plain", "POST", "/{status}"), operation(t, "final", "POST", "/{status}")
	final.Final = []int{303, 409, 500, 503}
	var calls atomic.Int32
	s, _ := start(t, serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/v1/"))
		w.Header().Set("Location", "/v1/200")
		w.WriteHeader(status)
	}, plain, final))
	for _, c := range []struct {
		alias     string
		statuses  []int
		outcome   action.Outcome
		transient bool
	}{
		{"plain", []int{200, 201, 204}, action.Applied, false},
		{"plain", []int{202}, action.Accepted, false},
		{"plain", []int{400, 401, 404, 422}, action.Rejected, false},
		{"plain", []int{425, 429}, action.Rejected, true},
		{"plain", []int{301, 303, 304, 307, 408, 409, 500, 503, 999}, action.Uncertain, false},
		{"final", []int{303, 409, 500}, action.Rejected, false},
		{"final", []int{503}, action.Rejected, true},
		{"final", []int{408, 502}, action.Uncertain, false},
	} {
		for _, status := range c.statuses {
			a := send(t, s, c.alias, fmt.Sprintf(`{"status":%d}`, status))
			expect(t, a, c.outcome, strconv.Itoa(status))
			isError := mcpwire.IsTrue(mcpwire.Get(a.Result, "isError"))
			if n := calls.Swap(0); n != 1 || a.Transient != c.transient || isError != (c.outcome == action.Rejected) || (a.Result == nil) != (c.outcome == action.Uncertain) {
				t.Errorf("%s %d: %d calls gave %+v", c.alias, status, n, a)
			}
		}
	}
}

func TestResultsOfResponses(t *testing.T) {
	var length, body string
	s, _ := start(t, serveAPI(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", cmp.Or(length, strconv.Itoa(len(body))))
		fmt.Fprint(w, body)
	}, operation(t, "get", "GET", "/"), operation(t, "head", "HEAD", "/")))
	for _, c := range []struct {
		alias, length, body string
		outcome             action.Outcome
		says                string
	}{
		{"get", "", "{\"n\": 1.10}\n", action.Applied,
			`{"content":[{"type":"text","text":"{\"n\": 1.10}\n"}],"structuredContent":{"n": 1.10},"_meta":{"proviso/http":{"status":200}}}`},
		{"get", "", `[1]`, action.Applied, `"[1]"}],"_meta"`},
		{"get", "", `{},"isError":true`, action.Applied, `true"}],"_meta"`},
		{"get", "", `{"a":1,"a":2}`, action.Applied, `2}"}],"_meta"`},
		{"get", "", "\xff", action.Applied, "\"\ufffd\""},
		{"head", "5", "", action.Applied, `"text":""`},
		{"get", "5", "{}", action.Uncertain, "broke"},
		{"get", strconv.Itoa(mcpwire.MaxMessage + 1), "", action.Uncertain, "limit of 64 MiB"},
		{"get", "", strings.Repeat("\x01", mcpwire.MaxMessage/6), action.Uncertain, "limit of 64 MiB"},
	} {
		length, body = c.length, c.body
		expect(t, send(t, s, c.alias, `{}`), c.outcome, c.says)
	}
}

// A request is most at risk of a second copy when it has no body, carries an
// idempotency key, and meets a used connection that then closes.
func TestNoMethodIsSentTwice(t *testing.T) {
	for _, method := range []string{"GET", "HEAD", "DELETE", "POST", "PUT", "PATCH"} {
		var drops, connections atomic.Int32
		web := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor != 1 {
				t.Errorf("%s went in %s, where net/http has further retries", method, r.Proto)
			}
			if r.URL.Path == "/drop" {
				drops.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		web.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context { connections.Add(1); return ctx }
		web.EnableHTTP2 = true
		web.StartTLS()
		t.Cleanup(web.Close)
		s, _ := start(t, Config{Name: "web", URL: web.URL, KeyHeader: "Idempotency-Key", Operations: []Operation{operation(t, "op", method, "/{do}")}})
		trust := web.Client().Transport.(*http.Transport).TLSClientConfig
		s.servers[0].api.pool.TLSClientConfig = &tls.Config{RootCAs: trust.RootCAs}

		expect(t, send(t, s, "op", `{"do":"warm"}`), action.Applied, "")
		expect(t, find(t, s, "op").Send(t.Context(), Request{Args: []byte(`{"do":"drop"}`), Key: "k"}), action.Uncertain, "broke")
		if drops.Load() != 1 || connections.Load() != 1 {
			t.Errorf("%s arrived %d times, with %d connections made", method, drops.Load(), connections.Load())
		}
	}
}

// wire serves one connection, and answers with the head of its request as a
// body or, if garbled, in place of a status line.
func wire(t *testing.T, garbled bool) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		_ = listener.Close()
		if err != nil {
			return
		}
		var head strings.Builder
		_, _ = http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &head)))
		if !garbled {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
		}
		fmt.Fprint(conn, head.String())
		_ = conn.Close()
	}()
	return listener.Addr().String()
}

func TestGETShowsNoBody(t *testing.T) {
	host := wire(t, false)
	s, _ := start(t, Config{Name: "web", URL: "http://" + host, Operations: []Operation{operation(t, "get", "GET", "/")}})
	want := "GET / HTTP/1.1\r\nHost: " + host + "\r\nUser-Agent: proviso\r\nAccept: application/json, */*;q=0.5\r\n\r\n"
	if got := textOf(send(t, s, "get", `{}`)); got != want {
		t.Errorf(" got %q\nwant %q", got, want)
	}
}

func TestAPILeaksNoSecret(t *testing.T) {
	config := Config{
		Name: "web", URL: "http://me:secret-1@" + wire(t, true) + "/secret-2?key=secret-3",
		Headers: map[string]string{"X-Key": "secret-4"}, Operations: []Operation{operation(t, "get", "GET", "/")},
	}
	bad := config
	bad.Name, bad.URL = "bad", " "+config.URL
	s, log := start(t, config, bad)
	garbled, refused := send(t, s, "get", `{}`), send(t, s, "get", `{}`)
	expect(t, garbled, action.Uncertain, "broke")
	expect(t, refused, action.NotSent, "could not be reached")
	_, err := s.Named(t.Context(), "bad/get")
	if said := fmt.Sprint(garbled.Problem, refused.Problem, err, log); err == nil || strings.Contains(said, "secret-") {
		t.Errorf("got %s", said)
	}
}
