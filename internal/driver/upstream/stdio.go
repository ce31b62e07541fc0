package upstream

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// lastWords is how long a child that is going may take to finish its output.
const lastWords = time.Second

// stdioTransport speaks to a child, one message on each line.
type stdioTransport struct {
	session *session
	child   *child
	output  *childLog
	// lines has no buffer, so a line that the writer has not taken is provably
	// unsent, and a child that stops reading holds up nobody but the writer.
	lines chan line

	inbox inbox
}

type line struct {
	text []byte
	sent *atomic.Bool // see [request]
}

func startStdio(s *session, config Config, output *childLog) (*stdioTransport, error) {
	c, err := startChild(config, output)
	if err != nil {
		return nil, err
	}
	t := &stdioTransport{session: s, child: c, output: output, lines: make(chan line)}
	s.helpers.Go(t.read)
	s.helpers.Go(t.write)
	return t, nil
}

func (t *stdioTransport) exchange(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error) {
	return t.inbox.await(ctx, t.session, m.ID, func() error { return t.hand(ctx, line{m.AppendLine(nil), r.sent}) })
}

func (t *stdioTransport) send(ctx context.Context, m mcpwire.Message) error {
	return t.hand(ctx, line{text: m.AppendLine(nil)})
}

// hand gives a line to the writer.
func (t *stdioTransport) hand(ctx context.Context, l line) error {
	select {
	case t.lines <- l:
		return nil
	case <-ctx.Done():
		return unsent{context.Cause(ctx)}
	case <-t.session.ctx.Done():
		return unsent{context.Cause(t.session.ctx)}
	}
}

func (t *stdioTransport) write() {
	ctx := t.session.ctx
	for {
		select {
		case l := <-t.lines:
			if l.sent != nil {
				l.sent.Store(true)
			}
			if _, err := t.child.stdin.Write(l.text); err == nil {
				continue
			}
		case <-t.child.exited:
		case <-ctx.Done():
		}
		// Answers may still be in the pipe, so the reader gets to end the
		// session, unless some process keeps that pipe open.
		sleep.For(ctx, lastWords)
		t.session.end(t.child.fate("it closed its input"))
		return
	}
}

func (t *stdioTransport) read() {
	lines := mcpwire.NewLineReader(t.child.stdout)
	for {
		line, err := lines.Next()
		if err != nil {
			break
		}
		t.route(line)
	}
	sleep.OrWake(t.session.ctx, lastWords/10, t.child.exited) // its exit status says more
	t.session.end(t.child.fate("it closed its output"))
}

func (t *stdioTransport) route(line mcpwire.Line) {
	m, problem := line.Parse(mcpwire.FromServer)
	switch {
	case t.inbox.deliver(m, problem):
	case line.Text == nil:
		t.output.add("stdout", []byte(problem.Message))
	case problem != nil, m.Error != nil && m.ID == nil:
		t.output.add("stdout", line.Text)
	default:
		t.session.receive(m, nil)
	}
}

func (t *stdioTransport) close() { t.child.stop() }
