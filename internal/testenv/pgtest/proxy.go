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
	first    string // the server's address, as URLs have it

	mu       sync.Mutex
	server   string
	links    map[*link]bool
	refusing bool
	released chan struct{} // nil unless it holds
	holdAt   []byte
	holding  chan struct{} // closes when holdAt is met
	awaited  *awaited
}

// link is one connection through a proxy.
type link struct {
	node, server net.Conn
	dropping     atomic.Bool
	following    *awaited
	seen         int // how many of its texts
}

// awaited is a message whose answer is to be dropped or held.
type awaited struct {
	texts []string
	drop  bool
	met   chan struct{}
}

// Proxy returns a new one, which passes everything on.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, first: s.Address, server: s.Address, links: map[*link]bool{}}
	t.Cleanup(func() {
		p.Reset()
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
	return strings.Replace(url, p.first, p.listener.Addr().String(), 1)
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

// Reset breaks every connection, losing what was held, and each new one until [Proxy.Release].
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = true
	for l := range p.links {
		l.reset()
	}
	p.unhold()
}

func (l *link) reset() {
	_ = l.node.(*net.TCPConn).SetLinger(0) // either may be closed already
	_, _ = l.node.Close(), l.server.Close()
}

// Release passes on what was held, and all that follows.
func (p *Proxy) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	p.unhold()
}

func (p *Proxy) unhold() {
	if p.released != nil {
		close(p.released)
		p.released = nil
	}
}

// LeadTo breaks every connection, and leads new ones to another server, as an
// address does that moves in a failover.
func (p *Proxy) LeadTo(s *Server) {
	p.Reset()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server, p.refusing = s.Address, false
}

// DropAnswerTo waits until the node has sent some texts, in order and on one
// connection. It passes on the message with the last, and breaks that connection
// in place of the answer.
func (p *Proxy) DropAnswerTo(texts ...string) (sent <-chan struct{}) { return p.await(texts, true) }

// HoldAnswerTo is [Proxy.DropAnswerTo], but holds from then on.
func (p *Proxy) HoldAnswerTo(texts ...string) (sent <-chan struct{}) { return p.await(texts, false) }

func (p *Proxy) await(texts []string, drop bool) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited = &awaited{texts, drop, make(chan struct{})}
	return p.awaited.met
}

func (p *Proxy) serve(node net.Conn) {
	defer func() { _ = node.Close() }()
	p.mu.Lock()
	address := p.server
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	l := &link{node: node, server: server}
	p.mu.Lock()
	if p.links[l] = true; p.refusing || address != p.server {
		l.reset()
	}
	p.mu.Unlock()
	go func() {
		p.pass(node, server, func(data []byte) (int, bool) { return p.inspect(l, data), true })
		_ = server.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}()
	p.pass(server, node, func([]byte) (int, bool) { return 0, !l.dropping.Load() })
}

// pass copies until either end closes, or until look says to go no further. What
// look counts is passed on even if the proxy holds.
func (p *Proxy) pass(from, to net.Conn, look func([]byte) (atOnce int, goOn bool)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		atOnce, goOn := look(buffer[:n])
		if atOnce > 0 {
			_, _ = to.Write(buffer[:atOnce]) // the next write fails too
		}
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

func (p *Proxy) inspect(l *link, data []byte) (atOnce int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.awaited; a != nil && l.completes(a, data) {
		if l.dropping.Store(a.drop); !a.drop {
			p.hold()
			atOnce = len(data)
		}
		close(a.met)
		p.awaited = nil
	}
	if i := bytes.Index(data, p.holdAt); p.holdAt != nil && i >= 0 {
		p.hold()
		close(p.holding)
		p.holdAt, atOnce = nil, i
	}
	return atOnce
}

func (l *link) completes(a *awaited, data []byte) bool {
	if l.following != a {
		l.following, l.seen = a, 0
	}
	for ; l.seen < len(a.texts); l.seen++ {
		var found bool
		if _, data, found = bytes.Cut(data, []byte(a.texts[l.seen])); !found {
			return false
		}
	}
	return true
}
