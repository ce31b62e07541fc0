package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// Request is one call of a tool. Its values must be valid JSON objects, or nil.
type Request struct {
	Args jsontext.Value
	Meta jsontext.Value // the client's _meta, without its progress token and the protocol's keys
	// Progress, unless nil, gets the params of each progress notification, with
	// the gateway's token in them. It runs on the server's reader, so it must
	// not block. It is not called after Send has returned.
	Progress   func(params jsontext.Value)
	Caller     *Caller     // nil if the server may reach no client
	Subscriber *Subscriber // of a subscription
	// Input, in a further round, has the inputResponses and the requestState.
	Input jsontext.Value

	// Action and Mandate are for the gateway's own tools, and are sent to no server.
	Action  action.ID
	Mandate *mandate.Mandate

	// Key, unless empty, is the idempotency key, which is the same for every
	// attempt at one action. It travels in an API's header, or in _meta.
	Key string
	// Sign is for a server that is [Tool.Fenced].
	Sign Signer
	// Trace, unless empty, is the traceparent, in place of any that the client gave.
	Trace string

	// Late, unless nil, lets Send give up without losing the answer. If it
	// returns an answer with Listening set, and only then, Late is called exactly
	// once: with the server's answer, or with an uncertain one when listening
	// ends. It runs on another goroutine, perhaps before Send has returned.
	Late func(action.Answer)
}

var errTimeout = errors.New("timeout")

// Send sends the call once, and never again whatever happens. The arguments
// leave byte for byte, except that a child gets spaces for the line breaks
// between their tokens. Ending ctx passes the cancellation on to an MCP server.
func (t *Tool) Send(ctx context.Context, r Request) action.Answer {
	ctx, cancel := context.WithTimeoutCause(ctx, t.server.Timeout, errTimeout)
	defer cancel()
	if t.deliver != nil {
		return t.deliver(ctx, r)
	}
	if t.IsMethod() {
		return t.relay(ctx, r)
	}
	if t.IsOperation() {
		return t.operate(ctx, r)
	}
	return t.call(ctx, r)
}

// Cancellable reports whether ending the context of [Tool.Send] tells the server
// to stop and still leaves a way for its answer to arrive.
func (t *Tool) Cancellable() bool {
	s := t.server.attempt.Load().session
	return t.IsMethod() || s != nil && !s.cancelsByClosing()
}

// call is Send for an MCP server.
func (t *Tool) call(ctx context.Context, r Request) action.Answer {
	s := t.server.connected()
	if s == nil {
		return t.failed(action.NotSent, t.server.trouble())
	}
	call := request{
		method:   mcpwire.CallTool,
		params:   mcpwire.With(mcpwire.With(nil, "name", mcpwire.Quote(t.Name.Bare())), "arguments", r.Args),
		meta:     mcpwire.Without(r.Meta, mcpwire.IsGatewayKey),
		progress: r.Progress,
		sign:     r.Sign,
		name:     t.Name.Bare(), mirrors: t.Mirrors, args: r.Args,
		call: &openCall{caller: r.Caller},
	}
	if t.IsMethod() {
		call.method, call.params = t.method, r.Args
		call.name = mcpwire.Subject(mcpwire.Message{Method: t.method, Params: r.Args})
	}
	for name, value := range mcpwire.Members(r.Input) {
		call.params = mcpwire.With(call.params, string(name), value)
	}
	if r.Key != "" {
		call.meta = mcpwire.With(call.meta, mcpwire.MetaIdempotencyKey, mcpwire.Quote(r.Key))
	}
	if r.Trace != "" {
		call.meta = mcpwire.With(call.meta, traceKey, mcpwire.Quote(r.Trace))
	}
	if t.mustAskForTask(s) {
		call.params = mcpwire.With(call.params, "task", jsontext.Value(`{}`))
	}
	if r.Late != nil {
		call.late = func(answer mcpwire.Message, err error) { r.Late(t.lateOutcome(s, answer, err)) }
	}
	answer, err := s.request(ctx, call)
	if answer.ErrorCode() == mcpwire.CodeHeaderMismatch {
		signal(s.stale) // the tool's schema has probably changed
	}
	return t.outcome(answer, err)
}

func (t *Tool) outcome(answer mcpwire.Message, err error) action.Answer {
	switch {
	case isUnsent(err):
		return t.failed(action.NotSent, err)
	case isRefusal(err) && answer.Error != nil:
		return action.Answer{Outcome: action.Rejected, Error: answer.Error, Transient: isTransient(err)}
	case isRefusal(err):
		return t.failed(action.Rejected, err)
	case err != nil:
		return t.failed(action.Uncertain, err)
	case answer.Error == nil:
		return t.judge(answer.Result)
	case precedesWork(answer.ErrorCode()) || t.server.FinalErrors.Match(t.Name):
		return action.Answer{Outcome: action.Rejected, Error: answer.Error}
	}
	return action.Answer{Outcome: action.Uncertain, Error: answer.Error}
}

// lateOutcome doubts a failure that follows a cancellation. Servers report
// "context canceled" as the tool's own error, however far the tool had got.
func (t *Tool) lateOutcome(s *session, answer mcpwire.Message, err error) action.Answer {
	a := t.outcome(answer, err)
	if a.Outcome == action.Rejected && err == nil && !s.cancelsByClosing() {
		a = t.failed(action.Uncertain, errors.New("it reported a failure after it was told to stop, perhaps with part of the work done"))
		a.Result, a.Error = answer.Result, answer.Error
	}
	return a
}

func (t *Tool) judge(result jsontext.Value) action.Answer {
	var isError, hasContent bool
	var task jsontext.Value
	kind := "complete"
	for name, value := range mcpwire.Members(result) {
		switch string(name) {
		case "isError":
			isError = mcpwire.IsTrue(value)
		case "content":
			hasContent = true
		case "task":
			task = value
		case "resultType":
			if value.Kind() != 'n' {
				kind, _ = mcpwire.Text(value)
			}
		}
	}
	switch {
	case kind == "input_required":
		a := t.failed(action.Rejected, errors.New("it asked for more input"))
		a.Wants = result
		return a
	case kind == "task":
		return t.accepted(result)
	case task != nil && !hasContent:
		return t.accepted(task)
	case kind != "complete":
		return t.failed(action.Uncertain, errors.New("its result has an unknown resultType"))
	case isError:
		return action.Answer{Outcome: action.Rejected, Result: result}
	}
	return action.Answer{Outcome: action.Applied, Result: result}
}

// precedesWork reports whether an error code means that the tool never ran.
func precedesWork(code int) bool {
	switch code {
	case mcpwire.CodeParse, mcpwire.CodeInvalidRequest, mcpwire.CodeMethodNotFound, mcpwire.CodeInvalidParams,
		mcpwire.CodeHeaderMismatch, mcpwire.CodeMissingCapability, mcpwire.CodeUnsupportedVersion:
		return true
	}
	return false
}

func (t *Tool) failed(outcome action.Outcome, err error) action.Answer {
	cause := t.server.explain(err).Error()
	switch {
	case errors.Is(err, errTimeout):
		cause = fmt.Sprintf("it did not answer within %v", t.server.Timeout)
	case errors.Is(err, context.Canceled):
		cause = "the call was cancelled"
	}
	return action.Answer{
		Outcome:   outcome,
		Problem:   "server " + t.server.Name + ": " + cause,
		Transient: outcome == action.Rejected && isTransient(err),
		Listening: isOverdue(err),
	}
}

// unreadable is the failure of a request whose answer did not parse.
func unreadable(err error) error { return fmt.Errorf("its answer could not be read: %w", err) }
