package mcp

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// gatherFor is how long a question waits for others of its round, which a reviewer may hold.
const gatherFor = time.Second

var errTooManyJobs = mcpwire.Errorf(mcpwire.CodeInternal,
	"the request was not started: the limit of %d tasks and calls that wait for input is reached", maxOpen)

// job is a call that may outlast the request that made it: one whose client is
// asked for input, or has it as a task.
type job struct {
	first   *request
	started time.Time
	cancel  context.CancelCauseFunc
	done    chan struct{}
	reply   broker.Reply // once done
	ended   time.Time

	collected atomic.Bool // its client has had the reply

	mu        sync.Mutex
	changed   chan struct{} // closes at the next change of what follows
	questions map[string]*question
	asked     int
	offered   jsontext.Value // responses that came before their requests
	accepted  bool           // its server has made a task of it
	withdrawn bool           // its client has cancelled it as a task
	listener  *request       // the one that gets its notifications, through out
	out       *outbox
}

type question struct {
	broker.Question
	since    time.Time
	shown    bool
	answered chan mcpwire.Message // closed if it is skipped
}

// jobs are the door's jobs. A client names one by a handle: a random text that
// is good for one mandate, and leads to this process.
type jobs struct {
	load    load
	running sync.WaitGroup

	mu       sync.Mutex
	all      map[*job]*time.Timer // once it is done, the timer that forgets it
	byHandle map[handle]*job
	handles  map[*job]handle
	kept     load // the bytes of those that are done
}

type handle struct {
	mandate mandate.ID
	text    string
	isTask  bool
}

// newJob returns a job for the call, and the function that starts it.
func (d *door) newJob(ctx context.Context, r *request, c broker.Call) (j *job, start func(), _ *mcpwire.Error) {
	js := &d.jobs
	if !js.makeRoom(r.mandate.Root) {
		return nil, nil, errTooManyJobs
	}
	j = &job{first: r, started: time.Now(), done: make(chan struct{}), changed: make(chan struct{}), questions: map[string]*question{}}
	ctx, j.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	c.Client.Ask, c.Client.Log = j.ask, j.log
	c.Client.Accepted = func() { j.update(func() { j.accepted = true }) }
	if r.meta.ProgressToken != nil {
		c.Progress = j.progress
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.all == nil {
		js.all, js.byHandle, js.handles = map[*job]*time.Timer{}, map[handle]*job{}, map[*job]handle{}
	}
	js.all[j] = nil
	return j, func() {
		js.running.Go(func() {
			j.reply, j.ended = d.broker.Call(ctx, c), time.Now()
			j.cancel(nil)
			js.keep(j)
		})
	}, nil
}

// name gives a job that has no handle a new one.
func (d *door) name(j *job, isTask bool) string {
	js, h := &d.jobs, handle{j.first.mandate.ID, d.nodes.newName(), isTask}
	js.mu.Lock()
	defer js.mu.Unlock()
	if _, known := js.all[j]; known {
		js.byHandle[h], js.handles[j] = j, h
	}
	return h.text
}

// find returns the job with that handle, or nil. A handle that is no task's is
// used up, unless fits says that the request is not the job's.
func (js *jobs) find(h handle, fits func(*job) bool) *job {
	js.mu.Lock()
	j := js.byHandle[h]
	js.mu.Unlock()
	if j == nil || h.isTask {
		return j
	}
	if !fits(j) {
		return nil
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	j = js.byHandle[h] // of two requests at once, one gets it
	delete(js.byHandle, h)
	return j
}

// close ends every job, and waits until their outcomes are recorded.
func (js *jobs) close() {
	js.mu.Lock()
	all := slices.Collect(maps.Keys(js.all))
	js.mu.Unlock()
	for _, j := range all {
		j.cancel(errGone)
		js.forget(j)
	}
	js.running.Wait()
}

func (j *job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

// ask holds a question until a request of the client takes it away and another
// brings the answer.
func (j *job) ask(ctx context.Context, asked broker.Question) (mcpwire.Message, error) {
	q := &question{Question: asked, since: time.Now(), answered: make(chan mcpwire.Message, 1)}
	j.update(func() {
		for q.Key == "" || j.questions[q.Key] != nil {
			j.asked++
			q.Key = "request-" + strconv.Itoa(j.asked)
		}
		if result := mcpwire.Get(j.offered, q.Key); result != nil {
			j.offered = mcpwire.Without(j.offered, func(key []byte) bool { return string(key) == q.Key })
			q.answered <- mcpwire.Message{Result: result}
		} else {
			j.questions[q.Key] = q
		}
	})
	defer j.update(func() { maps.DeleteFunc(j.questions, func(_ string, other *question) bool { return other == q }) })
	select {
	case response, given := <-q.answered:
		if !given {
			return response, broker.ErrSkipped
		}
		return response, nil
	case <-ctx.Done():
		return mcpwire.Message{}, context.Cause(ctx)
	}
}

// give answers the questions that the client has seen. If final is set, it has
// skipped the rest of those.
func (j *job) give(responses jsontext.Value, final bool) {
	j.update(func() {
		for key, q := range j.questions {
			switch result := mcpwire.Get(responses, key); {
			case !q.shown || result == nil && !final:
				continue
			case result != nil:
				q.answered <- mcpwire.Message{Result: result}
			}
			close(q.answered)
			delete(j.questions, key)
		}
	})
}

// show returns the open questions as inputRequests, or nil. The lock must be held.
func (j *job) show() (requests jsontext.Value) {
	for _, key := range slices.Sorted(maps.Keys(j.questions)) {
		q := j.questions[key]
		q.shown = true
		requests = mcpwire.With(requests, key, mcpwire.With(mcpwire.With(nil, "method", mcpwire.Quote(q.Method)), "params", q.Params))
	}
	return requests
}

// listen sends the job's notifications ahead of the response to r, until stop is called.
func (j *job) listen(r *request) (stop func()) {
	if r.notify == nil {
		return func() {}
	}
	out := &outbox{notify: r.notify}
	j.update(func() { j.listener, j.out = r, out })
	return out.close
}

func (j *job) progress(params jsontext.Value) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.listener != nil && j.listener.meta.ProgressToken != nil {
		j.out.add(j.listener.progress(params))
	}
}

func (j *job) log(params jsontext.Value) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.listener != nil && (j.listener.meta.LogLevel != "" || !j.listener.modern()) {
		j.out.add(mcpwire.Message{Method: mcpwire.Log, Params: params})
	}
}
