package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// peers are all that the samples' gateway talks to. What reaches them is written to
// the file "received".
type peers struct{ url, received string }

func startPeers(env *testscript.Env) {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	env.Defer(server.Close)
	env.Setenv("PEERS", server.URL)
	p := peers{server.URL, filepath.Join(env.WorkDir, "received")}
	addTo(p.received, "")

	routes.Handle("POST /bank", p.mcp("credit_check", "sanctions_screen", "pay", "add_payee", "refund", "lend", "wire", "deposit"))
	routes.Handle("POST /notes", p.reply(http.StatusOK, `{"saved":true}`))
	routes.Handle("POST /chat/completions", p.reply(http.StatusOK,
		`{"choices":[{"message":{"role":"assistant","content":"Done."},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`))
	routes.Handle("POST /jobs", p.reply(http.StatusOK, `{"complete":true,"items":[{"id":"nightly","state":"cancelled","note":"at 02:00"}]}`))
	routes.Handle("POST /signals", p.reply(http.StatusAccepted, ""))
	if env.Getenv("SAMPLES") == "" { // in the story it is down, so that its messages wait
		routes.Handle("POST /pager", p.reply(http.StatusOK, ""))
	}
	p.guard(routes, "/tracker", p.mcp("list_issues"))
}

func (p peers) reply(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		addTo(p.received, fmt.Sprintf("%s %s\n", r.URL.Path, body))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	}
}

var scores = map[string]float64{"acme": 0.2, "globex": 0.46, "initech": 0.9, "hooli": 0.1, "soylent": 0.12}

func (p peers) mcp(tools ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := `"error":{"code":-32601,"message":"unknown method"}`
		switch m.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"peer","version":"1"}}`
		case "tools/list":
			const schema = `","inputSchema":{"type":"object"}}`
			answer = `"result":{"tools":[{"name":"` + strings.Join(tools, schema+`,{"name":"`) + schema + `]}`
		case "tools/call":
			addTo(p.received, fmt.Sprintf("%s %s\n", m.Params.Name, m.Params.Arguments))
			var args struct {
				Customer string
				Lose     bool
			}
			if check(json.Unmarshal(m.Params.Arguments, &args)); args.Lose {
				panic(http.ErrAbortHandler)
			}
			answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"done"}],"structuredContent":{"score":%v}}`, scores[args.Customer])
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, answer)
	}
}

// guard puts a server behind OAuth. Its first token lasts two seconds, so a kept login must be refreshed.
func (p peers) guard(routes *http.ServeMux, path string, server http.Handler) {
	routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer test-access-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	})
	routes.Handle("GET /.well-known/oauth-protected-resource"+path,
		p.reply(http.StatusOK, fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q]}`, p.url+path, p.url)))
	routes.Handle("GET /.well-known/oauth-authorization-server", p.reply(http.StatusOK, fmt.Sprintf(`{"issuer":%q,"code_challenge_methods_supported":["S256"],
		"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register"}`, p.url)))
	routes.Handle("POST /register", p.reply(http.StatusCreated, `{"client_id":"test-client","token_endpoint_auth_method":"none"}`))
	routes.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"state": {r.FormValue("state")}, "code": {"test-code"}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		known := r.FormValue("code") == "test-code" || r.FormValue("refresh_token") == "test-refresh-token"
		if !known || r.FormValue("client_id") != "test-client" || r.FormValue("resource") != p.url+path {
			p.reply(http.StatusBadRequest, `{"error":"invalid_grant"}`)(w, r)
			return
		}
		lasts := map[bool]int{true: 2, false: 3600}[r.FormValue("code") != ""]
		p.reply(http.StatusOK, fmt.Sprintf(`{"access_token":"test-access-token","refresh_token":"test-refresh-token","token_type":"Bearer","expires_in":%d}`, lasts))(w, r)
	})
}
