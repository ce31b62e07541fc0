package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

const (
	// maxInFlight bounds one client's open requests. Past it they are refused, not
	// queued, because the line after them may be a cancellation.
	maxInFlight = 1024
	// grace is how long requests may go on after the input has ended.
	grace = 10 * time.Second
)

var errBusy = mcpwire.Errorf(mcpwire.CodeInternal,
	"the request was not started: the limit of %d open requests is reached, so wait for a response", maxInFlight)

// ServeStdio serves one client, whose mandate is m, until in or ctx ends or out
// fails. When in ends, calls that wait for review are dropped, and the others
// have a short while to finish and be answered. If ctx ends first, one read of
// in may outlast the return.
func ServeStdio(ctx context.Context, b Broker, m *mandate.Mandate, in io.Reader, out io.Writer, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &stdioClient{
		door: newDoor(b, o), mandate: m, roots: o.Roots, out: out, failed: make(chan error, 1),
		gone: make(chan struct{}), slots: make(chan struct{}, maxInFlight),
	}
	ended := make(chan error, 1)
	go func() { ended <- c.read(ctx, in) }()

	var err error
	select {
	case err = <-ended:
	case err = <-c.failed:
		cancel()
	case <-ctx.Done():
	}
	close(c.gone)

	idle := make(chan struct{})
	go func() {
		for range maxInFlight {
			c.slots <- struct{}{}
		}
		close(idle)
	}()
	// Cancelled calls get a wait of their own, to record their outcomes. It is
	// bounded, because a client that does not read would block their responses.
	for range 2 {
		select {
		case <-idle:
		case <-time.After(grace):
		}
		cancel()
	}
	c.close()
	select {
	case err = <-c.failed:
	default:
	}
	return err
}

type stdioClient struct {
	*door
	mandate  *mandate.Mandate
	roots    func(*mandate.Mandate, *broker.Client)
	gone     chan struct{}
	slots    chan struct{}  // holds one value for each open request
	watching sync.Map       // the notices that a legacy client gets
	declared jsontext.Value // its capabilities; the reader's own

	writing sync.Mutex
	out     io.Writer
	failed  chan error // gets the first error of out
	broken  bool
}

func (c *stdioClient) read(ctx context.Context, in io.Reader) error {
	lines := mcpwire.NewLineReader(in)
	for {
		line, err := lines.Next()
		select {
		case <-c.gone: // ServeStdio has stopped waiting for this read
			return nil
		default:
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read from the client: %w", err)
		}
		m, refusal := line.Parse(mcpwire.FromClient)
		if refusal == nil {
			refusal = c.handle(ctx, m)
		}
		if refusal != nil {
			c.write(refusal.Response(m.ID))
		}
	}
}

func (c *stdioClient) scope() scope { return scope{c.mandate.Root, c.mandate.ID, "stdio"} }

// lasting are the requests, besides lists, that may have to wait.
var lasting = []string{
	mcpwire.CallTool, mcpwire.GetPrompt, mcpwire.ReadResource, mcpwire.Complete, mcpwire.Subscribe, mcpwire.Listen, mcpwire.TaskResult,
}

// handle starts on one message. When it returns, a request can be cancelled and
// a cancellation has taken effect.
func (c *stdioClient) handle(ctx context.Context, m mcpwire.Message) (err *mcpwire.Error) {
	if !m.IsRequest() {
		c.inFlight.notice(c.scope(), m)
		c.asked.answer(c.scope(), m)
		if m.Method == mcpwire.Initialized || m.Method == mcpwire.RootsChanged {
			c.offerRoots()
		}
		return nil
	}
	defer func() {
		if err != nil {
			c.noteRefusal(ctx, m, nil, err)
		}
	}()
	if m.Method == mcpwire.Initialize {
		c.declared = mcpwire.Get(m.Params, "capabilities")
	}
	r := &request{Message: m, mandate: c.mandate, scope: c.scope(), declared: c.declared, notify: c.write, gone: c.gone}
	if r.meta, err = mcpwire.ReadMeta(m.Params); err != nil {
		return err
	}
	if err := r.checkEra(); err != nil {
		return err
	}
	if !slices.Contains(lasting, m.Method) && lists[m.Method].Method == "" {
		c.answer(ctx, r) // it is brief, so its response keeps its place in the output
		return nil
	}

	select {
	case c.slots <- struct{}{}:
	default:
		return errBusy
	}
	own, remove := c.inFlight.add(ctx, c.scope(), m.ID)
	go func() {
		defer func() { <-c.slots }()
		defer remove()
		if !r.modern() {
			c.follow(ctx, m.Method)
		}
		c.answer(own, r)
	}()
	return nil
}

func (c *stdioClient) offerRoots() {
	if c.roots != nil && mcpwire.CanAnswer(c.declared, mcpwire.Message{Method: mcpwire.ListRoots}) {
		r := &request{scope: c.scope(), notify: c.write, gone: c.gone}
		c.roots(c.mandate, &broker.Client{Capabilities: c.declared, Ask: c.asker(r)})
	}
}

// follow starts the notices that a legacy client's request calls for. Such a
// client does not subscribe to a list: once it has one, it is told of changes.
func (c *stdioClient) follow(ctx context.Context, method string) {
	first := func(notice string) bool {
		_, again := c.watching.LoadOrStore(notice, true)
		return !again
	}
	if list, isList := lists[method]; isList && first(list.Changed) {
		go c.newWatch(ctx, c.mandate, list).run(ctx, c.gone, nil, c.write, nil)
	}
	if method == mcpwire.Subscribe && first(mcpwire.ResourceUpdated) {
		updates, _ := c.sessions.attach(c.scope()) // for good
		go c.newWatch(ctx, c.mandate).run(ctx, c.gone, updates, c.write, nil)
	}
}

func (c *stdioClient) answer(ctx context.Context, r *request) {
	ctx, span := c.telemetry.Serve(ctx, r.Message, nil)
	response, err := c.serve(ctx, r)
	if span.End(response, err); err != nil {
		response = err.Response(r.ID)
	}
	if !cancelled(ctx) {
		c.write(response)
	}
}

func (c *stdioClient) write(m mcpwire.Message) {
	line := m.AppendLine(nil)
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.broken {
		return
	}
	if _, err := c.out.Write(line); err != nil {
		c.broken = true
		c.failed <- fmt.Errorf("write to the client: %w", err)
	}
}
