package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proviso-gate/proviso/internal/driver/login"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// began is when the samples' story is set. By the real clock, all that can expire
// in it has. So a check that leans on the date fails at once, and not in some years.
var began = time.Date(2025, 3, 3, 9, 0, 0, 0, time.UTC)

// stage is what one script's commands share.
type stage struct {
	halt func() // nil unless a gateway runs
}

func stageOf(ts *testscript.TestScript) *stage { return ts.Value("stage").(*stage) }

func serve(ts *testscript.TestScript, _ bool, args []string) {
	config, err := gateway.LoadConfig(ts.MkAbs("proviso.yaml"))
	ts.Check(err)
	shift, r := time.Until(began.Add(must(time.ParseDuration(args[0])))), stageOf(ts)
	ctx, stop := context.WithCancel(context.Background())
	ts.Defer(stop)
	g, err := gateway.Start(ctx, config, gateway.Options{Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Now().Add(shift) }})
	ts.Check(err)
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	ended := make(chan error)
	go func() { ended <- g.Serve(ctx, listener) }()
	r.halt = func() {
		stop()
		ts.Check(errors.Join(<-ended, g.Close()))
	}
	ts.Defer(func() { halt(ts, false, nil) })

	if ts.Getenv("ADMIN") == "" {
		_, token, err := g.State.AddOperator("ada", "admin", "test")
		ts.Check(err)
		set(ts, "ADMIN", string(token))
	}
	ts.Setenv("PROVISO_GATEWAY", fmt.Sprint("http://", listener.Addr()))
	ts.Setenv("PROVISO_OPERATOR_TOKEN", ts.Getenv("ADMIN"))
}

func halt(ts *testscript.TestScript, _ bool, _ []string) {
	r := stageOf(ts)
	if end := r.halt; end != nil {
		r.halt = nil
		ts.Setenv("PROVISO_GATEWAY", "")
		end()
	}
}

func ask(ts *testscript.TestScript, token, method, path, body, key string) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, method, ts.Getenv("PROVISO_GATEWAY")+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Content-Type", "application/json")
	if strings.HasPrefix(body, "token=") {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func api(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, "", "")
	fmt.Fprint(ts.Stdout(), ask(ts, args[0], args[1], args[2], args[3], args[4]))
}

func call(ts *testscript.TestScript, _ bool, args []string) {
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, args[1], args[2])
	api(ts, false, []string{args[0], http.MethodPost, "/mcp", message})
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := ask(ts, ts.Getenv("ADMIN"), http.MethodGet, args[0], "", "")
		if regexp.MustCompile(args[1]).MatchString(got) {
			fmt.Fprint(ts.Stdout(), got)
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting: %s", got)
		}
	}
}

func logIn(ts *testscript.TestScript, _ bool, args []string) {
	l := login.Login{Server: args[0], URL: ts.Getenv("PEERS") + "/" + args[0], State: ts.MkAbs("state")}
	ts.Check(l.In(context.Background(), func(address string) {
		go func() {
			if page, err := http.DefaultClient.Do(must(http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil))); err == nil {
				page.Body.Close()
			}
		}()
	}))
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	type entry struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	var file struct {
		MCPServers map[string]entry
		Hooks      map[string][]struct{ Hooks []entry }
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &file))
	if server, is := file.MCPServers["proviso"]; is {
		ts.Setenv("PROVISO_TOKEN", server.Env["PROVISO_TOKEN"])
		defer ts.Setenv("PROVISO_TOKEN", "")
		ts.Check(ts.Exec(server.Command, server.Args...))
	} else {
		ts.Check(ts.Exec("/bin/sh", "-c", file.Hooks["PreToolUse"][0].Hooks[0].Command))
	}
}
