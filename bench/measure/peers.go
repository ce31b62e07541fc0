package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// play is this program as the server or as a baseline, each of which has a process
// of its own. It returns at once unless the arguments name such a role.
func play(args []string) {
	var err error
	switch {
	case len(args) == 1 && args[0] == "stdio-server":
		err = serveStdio()
	case len(args) == 1 && args[0] == "server":
		err = listen(serveRaw)
	case len(args) == 2 && args[0] == "bare-proxy":
		err = serveHandler(bareProxy(args[1]))
	case len(args) == 2 && args[0] == "sdk-proxy":
		err = serveHandler(sdkProxy(context.Background(), args[1]))
	default:
		return
	}
	exit(err)
}

func listen(serve func(net.Listener) error) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "http://%s/mcp\n", listener.Addr())
	return serve(listener)
}

func serveHandler(handler http.Handler, err error) error {
	if err != nil {
		return err
	}
	return listen((&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve)
}

// pooled keeps a connection for each client. Go's default keeps two in all, which
// would make a baseline spend its time on connecting.
func pooled() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
}

// bareProxy reads nothing of what it passes on.
func bareProxy(server string) (http.Handler, error) {
	target, err := url.Parse(server)
	return &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL = target },
		Transport:  pooled(),
		BufferPool: &buffers{Pool: sync.Pool{New: func() any { return new(buffer) }}},
	}, err
}

type (
	buffer  = [32 << 10]byte
	buffers struct{ sync.Pool }
)

func (b *buffers) Get() []byte       { return b.Pool.Get().(*buffer)[:] }
func (b *buffers) Put(buffer []byte) { b.Pool.Put((*[32 << 10]byte)(buffer)) }

// sdkProxy is the official SDK's client behind its server, with arguments left raw.
// The server is a URL, or else this program's role.
func sdkProxy(ctx context.Context, server string) (http.Handler, error) {
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: server, HTTPClient: &http.Client{Transport: pooled()}}
	if !strings.HasPrefix(server, "http:") {
		transport = &mcp.CommandTransport{Command: exec.CommandContext(ctx, self(), server)}
	}
	name := &mcp.Implementation{Name: "proxy", Version: "1"}
	session, err := mcp.NewClient(name, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, err
	}
	front := mcp.NewServer(name, nil)
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		front.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return session.CallTool(ctx, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return front }, &mcp.StreamableHTTPOptions{JSONResponse: true}), nil
}
