package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"runtime"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestOfficialClientsAndServersInAnyPairing(t *testing.T) {
	for _, client := range []string{"2024-11-05", mcpwire.Legacy, mcpwire.Modern} {
		for _, server := range []string{mcpwire.Legacy, mcpwire.Modern} {
			t.Run("http "+client+" to "+server, func(t *testing.T) {
				pair(t, client, server, func(b Broker) sdk.Transport {
					return &sdk.StreamableClientTransport{Endpoint: serveHTTP(t, b).URL, HTTPClient: &http.Client{Transport: bearer("alice")}}
				})
			})
			t.Run("stdio "+client+" to "+server, func(t *testing.T) {
				pair(t, client, server, func(b Broker) sdk.Transport {
					p := serveStdio(t, b)
					return &sdk.IOTransport{Reader: p.out, Writer: p.in}
				})
			})
		}
	}
}

func pair(t *testing.T, clientVersion, serverVersion string, connect func(Broker) sdk.Transport) {
	config, server, events := sdkConfig(t, serverVersion)
	progress, changed := make(chan any, 1), make(chan bool, 1)
	client := sdk.NewClient(&sdk.Implementation{Name: "client"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { progress <- r.Params.ProgressToken },
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { changed <- true },
	})
	session, err := client.Connect(t.Context(), connect(newBroker(t, rawConfig(), config)), &sdk.ClientSessionOptions{ProtocolVersion: clientVersion})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	if got := session.InitializeResult(); got.ProtocolVersion != clientVersion || got.ServerInfo.Name != "proviso" {
		t.Errorf("connected as %+v", got)
	}
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 4 {
		t.Fatalf("the list is %+v, %v", list, err)
	}

	const args = `{"zone":"é","n":9007199254740993}`
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "sdk__echo", Arguments: json.RawMessage(args), Meta: sdk.Meta{"progressToken": "mine"}})
	if err != nil || result.Content[0].(*sdk.TextContent).Text != args {
		t.Fatalf("the result is %+v, %v", result, err)
	}
	if token := receive(t, progress); token != "mine" {
		t.Errorf("progress came for %v", token)
	}

	result, err = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "refused"})
	if err != nil || !result.IsError || fmt.Sprint(result.Meta["proviso/decision"]) != "map[action:act_1 code:review_pending verdict:review]" {
		t.Errorf("the refusal is %+v, %v", result, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = session.CallTool(ctx, &sdk.CallToolParams{Name: "hang"}) }()
	receive(t, events)
	cancel()
	contains(t, receive(t, events), "cancelled")

	server.RemoveTools("hang")
	receive(t, changed)
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 3 {
		t.Errorf("the list is then %+v, %v", list, err)
	}
}

func TestLargeResultCostsASmallMultiple(t *testing.T) {
	const size = 32 << 20
	p := serveStdio(t, newBroker(t, rawConfig()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p.send(message("1", mcpwire.CallTool, `{"name":"big",`+modernMeta+`}`))
	received := 0
	for more := true; more; {
		var piece []byte
		piece, more, _ = p.lines.ReadLine()
		received += len(piece)
	}
	runtime.ReadMemStats(&after)
	multiple := float64(after.TotalAlloc-before.TotalAlloc) / size
	if t.Logf("allocated %.2f times the result", multiple); received < size || multiple > 6 {
		t.Errorf("received %d bytes", received)
	}
}

// BenchmarkRelay makes one call at a time to a child, directly and through the
// door and upstream, with a broker that decides nothing.
func BenchmarkRelay(b *testing.B) {
	line := message("1", mcpwire.CallTool, `{"name":"echo","arguments":{"customer":"c-17","amount":40.5}}`)
	run := func(b *testing.B, p *pipes) {
		b.ReportAllocs()
		for b.Loop() {
			if p.send(line); mcpwire.Get([]byte(p.next()), "result", "arguments") == nil {
				b.Fatal("no result")
			}
		}
	}
	b.Run("direct", func(b *testing.B) { run(b, startRaw(b)) })
	b.Run("stdio", func(b *testing.B) { run(b, serveStdio(b, newBroker(b, rawConfig()))) })
}

func startRaw(b *testing.B) *pipes {
	cmd := exec.CommandContext(b.Context(), rawConfig().Command)
	cmd.Env = []string{"TEST_ROLE=raw"}
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	return &pipes{in: in, lines: bufio.NewReader(out)}
}
