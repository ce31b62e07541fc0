package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// largeResult is the size of the result of the tool "export".
const largeResult = 32 << 20

const (
	protocol = "2025-11-25" // the one that every contender speaks
	paid     = `{"content":[{"type":"text","text":"paid"}],"structuredContent":{"state":"paid","receipt":"r-20481","balance":1250.75}}`
	screened = `{"content":[],"structuredContent":{"source":"credit","region":"home","entity":"firm","score":0.2,"exposure":0.3,"confidence":0.9}}`
	tools    = `{"tools":[
		{"name":"pay","inputSchema":{"type":"object","required":["customer","amount"],
			"properties":{"customer":{"type":"string"},"amount":{"type":"number"},"memo":{"type":"string"}}}},
		{"name":"screen","inputSchema":{"type":"object"}},
		{"name":"export","inputSchema":{"type":"object"}}]}`
)

// answer is the whole of the server. It returns nil for a notification.
func answer(request []byte) []byte {
	id := mcpwire.Get(request, "id")
	if id == nil {
		return nil
	}
	response := mcpwire.Message{ID: id}
	switch mcpwire.GetText(request, "method") + " " + mcpwire.GetText(mcpwire.Get(request, "params"), "name") {
	case "tools/call pay":
		response.Result = []byte(paid)
	case "tools/call screen":
		response.Result = []byte(screened)
	case "tools/call export":
		response.Result = fmt.Appendf(nil, `{"content":[{"type":"text","text":"%s"}]}`, strings.Repeat("paid", largeResult/4))
	case "tools/list ":
		response.Result = []byte(tools)
	case "initialize ":
		response.Result = []byte(`{"protocolVersion":"` + protocol + `","capabilities":{"tools":{}},"serverInfo":{"name":"bank","version":"1"}}`)
	default:
		response.Error = []byte(`{"code":-32601,"message":"no such method"}`)
	}
	return response.AppendLine(nil)
}

func serveStdio() error {
	in, out := bufio.NewReader(os.Stdin), bufio.NewWriter(os.Stdout)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil //nolint:nilerr // its client has gone
		}
		if _, err = out.Write(answer(bytes.TrimSpace(line))); err == nil && in.Buffered() == 0 {
			err = out.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// serveRaw does without http.Server, which would cost as much as a bare proxy does.
func serveRaw(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer func() { _ = conn.Close() }()
			for in := bufio.NewReader(conn); serveRequest(in, conn) == nil; { //nolint:revive // until the connection ends
			}
		}()
	}
}

func serveRequest(in *bufio.Reader, out io.Writer) error {
	request, err := http.ReadRequest(in)
	if err != nil {
		return err
	}
	body, err := mcpwire.ReadBody(request.Body, request.ContentLength)
	if err != nil {
		return err
	}
	status := "200 OK"
	if body = answer(body); request.Method != http.MethodPost {
		status = "405 Method Not Allowed"
	} else if body == nil {
		status = "202 Accepted"
	}
	head := "HTTP/1.1 " + status + "\r\nContent-Type: application/json\r\nContent-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n"
	_, err = out.Write(append([]byte(head), body...))
	return err
}
