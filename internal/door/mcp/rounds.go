package mcp

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

var errState = mcpwire.Errorf(mcpwire.CodeInvalidParams,
	"the requestState is unknown, used up, or that of another call, so this request did nothing; an earlier one may have taken effect, so have the user check before calling afresh")

func (r *request) resumes() bool {
	state := mcpwire.Get(r.Params, "requestState")
	return state != nil && state.Kind() != 'n' && string(state) != `""`
}

// callInRounds serves a modern call whose server may ask for input. The call
// stays one action in the broker. The client gets a handle for its requestState,
// and its next request with that handle only brings the answers.
func (d *door) callInRounds(ctx context.Context, r *request, c broker.Call) (result, failure jsontext.Value, err *mcpwire.Error) {
	responses, err := inputResponses(r)
	if err != nil {
		return nil, nil, err
	}
	var j *job
	var proceed func()
	if r.resumes() {
		h := handle{mandate: r.mandate.ID, text: mcpwire.GetText(r.Params, "requestState")}
		if j = d.jobs.find(h, func(j *job) bool { return sameCall(j.first, r) }); j == nil {
			return nil, nil, errState
		}
		proceed = func() { j.give(responses, true) }
	} else {
		if j, proceed, err = d.newJob(ctx, r, c); err != nil {
			return nil, nil, err
		}
		j.offered = responses
	}
	d.inFlight.link(ctx, j.cancel)
	defer j.listen(r)()
	proceed()

	for {
		requests, accepted, changed, patience := j.poll()
		switch {
		case accepted && r.takesTasks() && r.Method == mcpwire.CallTool:
			return mcpwire.With(d.taskState(j, d.name(j, true), true), "resultType", jsontext.Value(`"task"`)), nil, nil
		case requests != nil:
			result = mcpwire.With(jsontext.Value(`{"resultType":"input_required"}`), "inputRequests", requests)
			return mcpwire.With(result, "requestState", mcpwire.Quote(d.name(j, false))), nil, nil
		}
		select {
		case <-changed:
			continue
		case <-patience:
			continue
		case <-ctx.Done():
			j.cancel(context.Cause(ctx))
			<-j.done
		case <-j.done:
		}
		d.jobs.forget(j)
		result, failure = d.render(r, j.reply)
		return result, failure, nil
	}
}

// poll returns the questions of a round once all have come, or have been waited for.
func (j *job) poll() (requests jsontext.Value, accepted bool, changed <-chan struct{}, patience <-chan time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, q := range j.questions {
		if len(j.questions) >= q.Among || time.Since(q.since) >= gatherFor {
			return j.show(), j.accepted, nil, nil
		}
		patience = time.After(gatherFor - time.Since(q.since))
	}
	return nil, j.accepted, j.changed, patience
}

func inputResponses(r *request) (jsontext.Value, *mcpwire.Error) {
	responses := mcpwire.Get(r.Params, "inputResponses")
	valid, count := responses == nil || responses.Kind() == '{' || responses.Kind() == 'n', 0
	for _, response := range mcpwire.Members(responses) {
		count++
		valid = valid && response.Kind() == '{' && count <= mcpwire.MaxKeys
	}
	if !valid {
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "inputResponses must be an object of at most %d objects", mcpwire.MaxKeys)
	}
	return responses, nil
}

// sameCall reports whether two requests have one method and parameters of one value.
func sameCall(a, b *request) bool {
	canonical := func(r *request) []byte {
		params, err := strictjson.ParseObject(mcpwire.Arguments(r.Params))
		if err != nil {
			return mcpwire.Arguments(r.Params)
		}
		if arguments, isObject := params["arguments"].(map[string]any); params["arguments"] == nil || isObject && len(arguments) == 0 {
			delete(params, "arguments")
		}
		return strictjson.AppendCanonical(nil, params)
	}
	return a.Method == b.Method && bytes.Equal(canonical(a), canonical(b))
}
