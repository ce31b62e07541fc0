package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// A client's task is a job of the door, whether or not its server has made a
// task of it too. So a client never learns a server's handle, and the broker
// follows the server's task whatever the client does.

const pollEvery = 500 * time.Millisecond

var errNoTask = mcpwire.Errorf(mcpwire.CodeInvalidParams,
	"there is no such task: it may have expired, or the gateway have restarted; do not repeat its call before the user has checked")

func (r *request) takesTasks() bool {
	return mcpwire.Get(r.meta.Capabilities, "extensions", mcpwire.TasksExtension) != nil
}

// callAsTask serves a legacy client that asks for a task.
func (d *door) callAsTask(ctx context.Context, r *request, c broker.Call) (result, failure jsontext.Value, err *mcpwire.Error) {
	j, start, err := d.newJob(ctx, r, c)
	if err != nil {
		return nil, nil, err
	}
	d.inFlight.link(ctx, j.cancel)
	state := d.taskState(j, d.name(j, true), false)
	start()
	return mcpwire.With(nil, "task", state), nil, nil
}

// task serves a request about one task.
func (d *door) task(ctx context.Context, r *request) (result, failure jsontext.Value, err *mcpwire.Error) {
	if r.modern() && !r.takesTasks() {
		err = mcpwire.Errorf(mcpwire.CodeMissingCapability, "%s needs the extension %s among the client's capabilities", r.Method, mcpwire.TasksExtension)
		err.Data = fmt.Appendf(nil, `{"requiredCapabilities":{"extensions":{%q:{}}}}`, mcpwire.TasksExtension)
		return nil, nil, err
	}
	id := mcpwire.GetText(r.Params, "taskId")
	j := d.jobs.find(handle{r.mandate.ID, id, true}, nil)
	if j == nil {
		return nil, nil, errNoTask
	}
	switch r.Method {
	case mcpwire.TaskResult:
		return d.taskResult(ctx, r, j, id)
	case mcpwire.UpdateTask:
		responses, err := inputResponses(r)
		if err == nil {
			j.give(responses, false)
		}
		return nothing, nil, err
	case mcpwire.CancelTask:
		var late bool
		j.update(func() {
			late = j.withdrawn || j.isDone()
			j.withdrawn = j.withdrawn || !late
		})
		if j.cancel(broker.ErrCancelled); r.modern() {
			return nothing, nil, nil
		} else if late {
			return nil, nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "the task has ended already")
		}
	}
	return d.taskState(j, id, r.modern()), nil, nil
}

func (j *job) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// taskState describes a task in the words of an era.
func (d *door) taskState(j *job, id string, modern bool) jsontext.Value {
	j.mu.Lock()
	defer j.mu.Unlock()
	status, updated, details := "working", j.started, jsontext.Value(nil)
	switch {
	case j.withdrawn:
		j.collected.Store(true) // nothing more will be told of it
		status = "cancelled"
		details = mcpwire.With(nil, "statusMessage", mcpwire.Quote("The server was told to stop. Its work may or may not have taken effect."))
	case j.isDone():
		result, failure := d.render(j.first, j.reply)
		if status, updated = "completed", j.ended; failure != nil || !modern && mcpwire.IsTrue(mcpwire.Get(result, "isError")) {
			status = "failed"
		}
		if modern {
			details = mcpwire.With(mcpwire.With(nil, "result", complete(result)), "error", failure)
			j.collected.Store(true)
		}
	case len(j.questions) > 0:
		if status = "input_required"; modern {
			details = mcpwire.With(nil, "inputRequests", j.show())
		}
	}
	ttl, unit := "null", "" // it lasts for as long as it runs
	if status == "completed" || status == "failed" {
		ttl = fmt.Sprint((updated.Sub(j.started) + keepFor).Milliseconds())
	}
	if modern {
		unit = "Ms"
	}
	state := fmt.Appendf(nil, `{"taskId":%q,"status":%q,"createdAt":%q,"lastUpdatedAt":%q,"ttl%s":%s,"pollInterval%[5]s":%[7]d}`,
		id, status, j.started.UTC().Format(time.RFC3339), updated.UTC().Format(time.RFC3339), unit, ttl, pollEvery.Milliseconds())
	for name, value := range mcpwire.Members(details) {
		state = mcpwire.With(state, string(name), value)
	}
	return state
}

// taskResult waits for the end of a legacy client's task, and meanwhile puts the
// server's requests to it.
func (d *door) taskResult(ctx context.Context, r *request, j *job, id string) (result, failure jsontext.Value, _ *mcpwire.Error) {
	relate := func(object jsontext.Value) jsontext.Value {
		related := mcpwire.With(nil, "taskId", mcpwire.Quote(id))
		return mcpwire.With(object, "_meta", mcpwire.With(mcpwire.Get(object, "_meta"), mcpwire.MetaRelatedTask, related))
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.meta.ProgressToken = j.first.meta.ProgressToken // which holds for the task's whole life
	defer j.listen(r)()
	for {
		j.mu.Lock()
		changed := j.changed
		for _, q := range j.questions {
			if !q.shown && r.notify != nil && r.scope == j.first.scope {
				q.shown = true
				asking.Go(func() {
					response, err := d.ask(ctx, r, mcpwire.Message{Method: q.Method, Params: relate(q.Params)})
					j.update(func() {
						if q.shown = err == nil; q.shown && j.questions[q.Key] == q {
							delete(j.questions, q.Key)
							q.answered <- response
						}
					})
				})
			}
		}
		j.mu.Unlock()
		select {
		case <-changed:
		case <-j.done:
			j.collected.Store(true)
			if result, failure = d.render(j.first, j.reply); result != nil {
				result = relate(result)
			}
			return result, failure, nil
		case <-r.gone:
			return nil, nil, mcpwire.Errorf(mcpwire.CodeInternal, "the gateway is stopping, and the task may or may not have taken effect")
		case <-ctx.Done():
			return nil, nil, mcpwire.Errorf(mcpwire.CodeInternal, "the request was cancelled")
		}
	}
}

// listTasks returns a mandate's tasks in one page, oldest first.
func (d *door) listTasks(r *request) jsontext.Value {
	d.jobs.mu.Lock()
	own := maps.Clone(d.jobs.handles)
	d.jobs.mu.Unlock()
	maps.DeleteFunc(own, func(_ *job, h handle) bool { return !h.isTask || h.mandate != r.mandate.ID })
	var tasks []jsontext.Value
	for _, j := range slices.SortedFunc(maps.Keys(own), func(a, b *job) int { return a.started.Compare(b.started) }) {
		tasks = append(tasks, d.taskState(j, own[j].text, false))
	}
	return mcpwire.With(nil, "tasks", mcpwire.Array(tasks))
}
