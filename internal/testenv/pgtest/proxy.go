package pgtest

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands between one node and its server. While it holds, it passes nothing
// on and closes nothing: to the node that is a partition, and to the server a
// node that has frozen.
type Proxy struct {
	listener net.Listener
	server   string

	mu       sync.Mutex
	released chan struct{} // nil unless it holds
	holdAt   []byte
	holding  chan struct{} // closes when holdAt is met
	dropAt   []byte
}

// Proxy returns a new one, which passes everything on.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, server: s.Address}
	t.Cleanup(func() {
		p.Release()
		_ = listener.Close()
	})
	go func() {
		for {
			node, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(node)
		}
	}()
	return p
}

// Via returns a URL of the server that leads through the proxy.
func (p *Proxy) Via(url string) string {
	return strings.Replace(url, p.server, p.listener.Addr().String(), 1)
}

// Hold holds from now on.
func (p *Proxy) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hold()
}

func (p *Proxy) hold() {
	if p.released == nil {
		p.released = make(chan struct{})
	}
}

// HoldAt holds once the node sends a text, from just before it. So the server
// may be left in the middle of a message.
func (p *Proxy) HoldAt(text string) (holding <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holdAt, p.holding = []byte(text), make(chan struct{})
	return p.holding
}

// Release passes on what was held, and all that follows.
func (p *Proxy) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released != nil {
		close(p.released)
		p.released = nil
	}
}

// DropAnswerTo passes on the node's next message that has a text, and breaks
// that connection in place of the answer.
func (p *Proxy) DropAnswerTo(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropAt = []byte(text)
}

func (p *Proxy) serve(node net.Conn) {
	defer func() { _ = node.Close() }()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.server)
	if err != nil {
		return
	}
	var dropping atomic.Bool
	go func() {
		defer func() { _ = server.Close() }()
		p.pass(node, server, func(data []byte) (int, bool) {
			before, drop := p.inspect(data)
			if drop {
				dropping.Store(true)
			}
			return before, true
		})
	}()
	p.pass(server, node, func([]byte) (int, bool) { return 0, !dropping.Load() })
}

// pass copies until either end closes, or until look says to go no further. What
// look counts is passed on even if the proxy holds.
func (p *Proxy) pass(from, to net.Conn, look func([]byte) (atOnce int, goOn bool)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		atOnce, goOn := look(buffer[:n])
		_, _ = to.Write(buffer[:atOnce]) // the next write fails too
		p.mu.Lock()
		released := p.released
		p.mu.Unlock()
		if released != nil {
			<-released
		}
		if err != nil || !goOn {
			return
		}
		if _, err := to.Write(buffer[atOnce:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) inspect(data []byte) (before int, drop bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if drop = p.dropAt != nil && bytes.Contains(data, p.dropAt); drop {
		p.dropAt = nil
	}
	if i := bytes.Index(data, p.holdAt); p.holdAt != nil && i >= 0 {
		p.hold()
		close(p.holding)
		p.holdAt, before = nil, i
	}
	return before, drop
}
