package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// taskTimeout bounds a request about a task, which involves none of its work.
const taskTimeout = 30 * time.Second

var (
	errTaskTimeout = fmt.Errorf("it did not answer about the task within %v", taskTimeout)
	errUnknownTask = errors.New("it does not know the task")
)

// mustAskForTask reports whether the tool runs only as a task that the client
// asks for. That is the legacy way: a modern server decides by itself.
func (t *Tool) mustAskForTask(s *session) bool {
	if s.version() == mcpwire.Modern || mcpwire.Get(s.capabilities, "tasks", "requests", "tools", "call") == nil {
		return false
	}
	support := mcpwire.GetText(t.Definition, "execution", "taskSupport")
	return support == "required"
}

// accepted is the answer to a call that has become a task.
func (t *Tool) accepted(task jsontext.Value) action.Answer {
	id := mcpwire.GetText(task, "taskId")
	if id == "" || len(id) > mcpwire.MaxName {
		return t.failed(action.Uncertain, fmt.Errorf("it started a task without an id of 1 to %d bytes to follow it by", mcpwire.MaxName))
	}
	return action.Answer{Outcome: action.Accepted, Task: id}
}

// Poll asks how a task stands, and changes nothing. The outcome is Accepted
// while the task runs, that of the tool's result once there is one, and
// Uncertain if there will be none. NotSent says nothing about the task: the
// server could not be asked just now.
func (t *Tool) Poll(ctx context.Context, task string) action.Answer {
	state, err := t.askAbout(ctx, mcpwire.GetTask, task, nil)
	if err != nil {
		return t.unpolled(err)
	}
	switch status := mcpwire.GetText(state.Result, "status"); status {
	case "working":
		return action.Answer{Outcome: action.Accepted, Task: task}
	case "completed", "failed":
		end, err := t.endOf(ctx, task, state)
		if err != nil {
			return t.unpolled(err)
		}
		return t.judgeEnd(end, status == "failed")
	case "cancelled":
		return t.failed(action.Uncertain, errors.New("it cancelled the task, which does not say how much had been done"))
	case "input_required":
		return action.Answer{Outcome: action.Accepted, Task: task, Wants: state.Result}
	}
	return t.failed(action.Uncertain, errors.New("the task has an unknown status"))
}

// CancelTask asks the server to stop a task. Success proves nothing about the
// task's effects, nor even that it will stop: only [Tool.Poll] tells its end.
func (t *Tool) CancelTask(ctx context.Context, task string) error {
	if _, err := t.askAbout(ctx, mcpwire.CancelTask, task, nil); err != nil {
		return fmt.Errorf("server %s: %w", t.server.Name, err)
	}
	return nil
}

// UpdateTask gives a modern task the input that it asked for.
func (t *Tool) UpdateTask(ctx context.Context, task string, responses jsontext.Value) error {
	_, err := t.askAbout(ctx, mcpwire.UpdateTask, task, mcpwire.With(nil, "inputResponses", responses))
	return err
}

// Attend lets a legacy task put its requests to a client, which a server does
// while it is asked for the result. It returns when the task or ctx has ended.
func (t *Tool) Attend(ctx context.Context, task string, caller *Caller) {
	if s := t.server.connected(); s != nil && s.version() != mcpwire.Modern {
		params := mcpwire.With(nil, "taskId", mcpwire.Quote(task))
		_, _ = s.request(ctx, request{method: mcpwire.TaskResult, params: params, call: &openCall{caller: caller, task: task}}) // Poll reads the result
	}
}

// endOf returns what the call would have been answered had it been no task. A
// modern task holds that, and a legacy server must be asked for it.
func (t *Tool) endOf(ctx context.Context, task string, state mcpwire.Message) (mcpwire.Message, error) {
	if s := t.server.connected(); s != nil && s.version() == mcpwire.Modern {
		return mcpwire.Message{Result: mcpwire.Get(state.Result, "result"), Error: mcpwire.Get(state.Result, "error")}, nil
	}
	end, err := t.askAbout(ctx, mcpwire.TaskResult, task, nil)
	if end.Error != nil && !isRefusal(err) {
		return end, nil // the call's own error
	}
	return end, err
}

// judgeEnd believes a failed task only if its result is the tool's own
// rejection, which a legacy server counts as a failure.
func (t *Tool) judgeEnd(end mcpwire.Message, failed bool) action.Answer {
	if end.Error.Kind() == '{' {
		a := t.failed(action.Uncertain, errors.New("the task failed"))
		a.Error = end.Error
		return a
	}
	if end.Result.Kind() == '{' {
		if a := t.judge(end.Result); a.Outcome == action.Rejected && a.Wants == nil || a.Outcome == action.Applied && !failed {
			return a
		}
	}
	return t.failed(action.Uncertain, errors.New("the task ended without a result that says what was done"))
}

func (t *Tool) unpolled(err error) action.Answer {
	if errors.Is(err, errUnknownTask) {
		return t.failed(action.Uncertain, err)
	}
	return t.failed(action.NotSent, err)
}

// askAbout makes one request about a task. The server's error is an error too.
func (t *Tool) askAbout(ctx context.Context, method, task string, params jsontext.Value) (mcpwire.Message, error) {
	if t.IsOperation() {
		return mcpwire.Message{}, errUnknownTask
	}
	s := t.server.connected()
	if s == nil {
		return mcpwire.Message{}, t.server.trouble()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, taskTimeout, errTaskTimeout)
	defer cancel()
	answer, err := s.request(ctx, request{method: method, params: mcpwire.With(params, "taskId", mcpwire.Quote(task)), name: task})
	if code := answer.ErrorCode(); method == mcpwire.GetTask && (code == mcpwire.CodeInvalidParams || code == mcpwire.CodeMethodNotFound) {
		return answer, errUnknownTask
	}
	_, err = s.resultOf(method, answer, err)
	return answer, err
}
