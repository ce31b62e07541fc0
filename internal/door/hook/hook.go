// Package hook is the door for a coding agent's own tools. The agent's host runs
// a hook before each call and after it, and lets the call through if the hook
// fails. So nothing here fails: it refuses.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
)

// Gateway is asked and told, under one mandate.
type Gateway interface {
	Ask(context.Context, client.OwnCall) (client.Permission, error)
	ReportOutcome(context.Context, client.Outcome) (client.Action, error)
}

// Door answers one event.
type Door struct {
	Host *Host
	// Timeout is the host's. The door gives up after nine tenths of it, and holds
	// a call for a reviewer for up to eight.
	Timeout time.Duration
	// Connect is called at most once, and use only while the gateway is open.
	Connect func(ctx context.Context, use func(Gateway) error) error
	// Governed reports whether the gateway itself serves an MCP tool, and so judges it anyway.
	Governed func(*Event) bool
}

// Answer writes a refusal, or nothing. An error is a refusal that could not be put
// in the host's format: every host takes one from exit status 2 and standard error.
func (d Door) Answer(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, d.Timeout/10*9, errors.New("there was no answer in time"))
	defer cancel()
	type answer struct {
		refusal string
		err     error
	}
	var event atomic.Pointer[Event]
	done := make(chan answer, 1)
	go func() { // which may be stuck on its input, a lock or a disk
		a := answer{err: errors.New("it ended early")}
		defer func() {
			if fault := recover(); fault != nil {
				a.err = fmt.Errorf("it has a fault: %v", fault)
			}
			done <- a
		}()
		a.refusal, a.err = d.handle(ctx, in, &event)
	}()
	var a answer
	select {
	case a = <-done:
	case <-ctx.Done():
		a.err = context.Cause(ctx)
	}

	e := event.Load()
	switch {
	case a.err == nil && a.refusal == "":
		return nil
	case a.err == nil:
	case e == nil:
		return a.err
	case e.IsBefore():
		a.refusal = fmt.Sprintf("Proviso could not check this call, so it was not run: %v. Do not seek the same effect by other means: tell the user.", a.err)
	default:
		a.refusal = fmt.Sprintf("This call ran, but Proviso could not record its outcome: %v. Do not repeat it: tell the user.", a.err)
	}
	if json.MarshalWrite(out, e.Refusal(a.refusal), json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return errors.New(a.refusal)
	}
	return nil
}

func (d Door) handle(ctx context.Context, in io.Reader, read *atomic.Pointer[Event]) (refusal string, err error) {
	e, err := d.Host.Read(in)
	if err != nil {
		return "", err
	}
	if read.Store(e); e.IsMCP() && d.Governed(e) {
		return "", nil
	}
	if !e.IsBefore() {
		return "", d.Connect(ctx, func(g Gateway) error {
			_, err := g.ReportOutcome(ctx, e.outcome())
			return err
		})
	}
	call, err := e.call()
	if err != nil {
		return "", err
	}
	var p client.Permission
	err = d.Connect(ctx, func(g Gateway) (err error) {
		deadline, _ := ctx.Deadline()
		call.Wait = max(0, min(time.Until(deadline)-d.Timeout/10, maxWait)).Truncate(time.Second)
		p, err = g.Ask(ctx, call)
		return err
	})
	if err != nil || p.Allowed {
		return "", err
	}
	return cmp.Or(p.Message, "Proviso did not allow this call."), nil
}

// maxWait is the longest that the API holds a request.
const maxWait = 5 * time.Minute
