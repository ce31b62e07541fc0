package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// client is one MCP session on one connection. It does without http.Client, which
// would cost as much as a bare proxy does.
type client struct {
	conn     net.Conn
	in       *bufio.Reader
	head     string
	request  []byte
	body     bytes.Buffer
	lastID   int64
	customer string // a member of an object
}

func dial(ctx context.Context, to *contender) (*client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	c := &client{conn: conn, in: bufio.NewReader(conn)}
	c.head = "POST /mcp HTTP/1.1\r\nHost: " + to.address + "\r\nAuthorization: Bearer " + to.token +
		"\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
	header, err := c.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + protocol +
		`","capabilities":{},"clientInfo":{"name":"load","version":"1"}}}`)
	if err == nil {
		c.head += "Mcp-Protocol-Version: " + protocol + "\r\n"
		if session := header.Get("Mcp-Session-Id"); session != "" {
			c.head += "Mcp-Session-Id: " + session + "\r\n"
		}
		_, err = c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("%s: %w", to.name, err)
	}
	return c, nil
}

func (c *client) close() { _ = c.conn.Close() }

func (c *client) post(message string) (http.Header, error) {
	c.request = append(append(c.request[:0], c.head...), "Content-Length: "...)
	c.request = append(append(strconv.AppendInt(c.request, int64(len(message)), 10), "\r\n\r\n"...), message...)
	_ = c.conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := c.conn.Write(c.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err = c.body.ReadFrom(response.Body); err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("HTTP %s: %.300s", response.Status, &c.body)
	}
	return response.Header, err
}

// call fails unless the answer has the server's own word in it, so that a quick
// refusal cannot pass for a call.
func (c *client) call(tool, args, want string) error {
	c.lastID++
	_, err := c.post(`{"jsonrpc":"2.0","id":` + strconv.FormatInt(c.lastID, 10) + `,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + args + `}}`)
	if err == nil && !bytes.Contains(c.body.Bytes(), []byte(want)) {
		err = fmt.Errorf("%s did not reach the server: %.300s", tool, &c.body)
	}
	return err
}

var invoices atomic.Int64

// pay makes a call that is unlike any other.
func (c *client) pay() error {
	return c.call("pay", "{"+c.customer+`,"amount":40.5,"memo":"invoice `+strconv.FormatInt(invoices.Add(1), 10)+`"}`, "r-20481")
}
