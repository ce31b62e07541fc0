package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// Request is one call of a tool. Its values must be valid JSON objects, or nil.
type Request struct {
	Args jsontext.Value
	Meta jsontext.Value // the client's _meta, without its progress token and the protocol's keys
	// Progress, unless nil, gets the params of each progress notification, with
	// the gateway's token in them. It runs on the server's reader, so it must
	// not block. It is not called after Send has returned.
	Progress func(params jsontext.Value)
}

var errTimeout = errors.New("timeout")

// Send sends the call once, and never again whatever happens. The arguments
// leave byte for byte, except that a child gets spaces for the line breaks
// between their tokens. Ending ctx passes the cancellation on to the server.
func (t *Tool) Send(ctx context.Context, r Request) action.Answer {
	srv := t.server
	s := srv.connected()
	if s == nil {
		return t.failed(action.NotSent, srv.trouble())
	}
	ctx, cancel := context.WithTimeoutCause(ctx, srv.Timeout, errTimeout)
	defer cancel()
	params := mcpwire.With(mcpwire.With(nil, "name", mcpwire.Quote(t.Name.Bare())), "arguments", r.Args)
	answer, err := s.request(ctx, request{
		method: mcpwire.CallTool, params: params, meta: r.Meta, progress: r.Progress, tool: t, args: r.Args,
	})
	if answer.ErrorCode() == mcpwire.CodeHeaderMismatch {
		signal(s.stale) // the tool's schema has probably changed
	}

	switch {
	case isUnsent(err):
		return t.failed(action.NotSent, err)
	case isRefusal(err) && answer.Error != nil:
		return action.Answer{Outcome: action.Rejected, Error: answer.Error}
	case isRefusal(err):
		return t.failed(action.Rejected, err)
	case err != nil:
		return t.failed(action.Uncertain, err)
	case answer.Error == nil:
		return t.judge(answer.Result)
	case precedesWork(answer.ErrorCode()) || srv.FinalErrors.Match(t.Name):
		return action.Answer{Outcome: action.Rejected, Error: answer.Error}
	}
	return action.Answer{Outcome: action.Uncertain, Error: answer.Error}
}

func (t *Tool) judge(result jsontext.Value) action.Answer {
	var isError, hasContent, hasTask bool
	kind := "complete"
	for name, value := range mcpwire.Members(result) {
		switch string(name) {
		case "isError":
			isError = mcpwire.IsTrue(value)
		case "content":
			hasContent = true
		case "task":
			hasTask = true
		case "resultType":
			if value.Kind() != 'n' {
				kind, _ = mcpwire.Text(value)
			}
		}
	}
	switch {
	case kind == "input_required":
		return t.failed(action.Uncertain, errors.New("it asked for more input, which the gateway does not relay"))
	case kind == "task", hasTask && !hasContent:
		return t.failed(action.Uncertain, errors.New("it started a task, which the gateway does not follow"))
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
	cause := err.Error()
	switch {
	case errors.Is(err, errTimeout):
		cause = fmt.Sprintf("it did not answer within %v", t.server.Timeout)
	case errors.Is(err, context.Canceled):
		cause = "the call was cancelled"
	}
	return action.Answer{Outcome: outcome, Problem: "server " + t.server.Name + ": " + cause}
}

// unreadable is the failure of a request whose answer did not parse.
func unreadable(err error) error { return fmt.Errorf("its answer could not be read: %w", err) }
