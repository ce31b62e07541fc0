package upstream

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// api is a server that is a plain HTTP API.
//
// It keeps to HTTP/1.1. In HTTP/2, net/http sends a request again unless it has
// a body, and there even an empty body shows, which servers may refuse in a GET.
type api struct {
	*endpoint
	keyHeader string
}

func newAPI(config Config) (*api, error) {
	e, err := newEndpoint(config)
	if err != nil {
		return nil, err
	}
	e.header.Set("Accept", cmp.Or(e.header.Get("Accept"), "application/json, */*;q=0.5"))
	return &api{endpoint: e, keyHeader: config.KeyHeader}, nil
}

func (a *api) close() { a.pool.CloseIdleConnections() }

// operate is Send for an HTTP operation.
func (t *Tool) operate(ctx context.Context, r Request) action.Answer {
	srv := t.server
	if !srv.up() {
		return t.failed(action.NotSent, srv.trouble())
	}
	request, err := srv.api.prepare(t.operation, r)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return t.failed(action.NotSent, err)
	}
	call := awaited[action.Answer]{run: func(ctx context.Context, sent *atomic.Bool) (action.Answer, error) {
		request.sent = sent
		return srv.api.exchange(ctx, t.operation, request)
	}}
	conclude := func(answer action.Answer, err error) action.Answer {
		switch {
		case isUnsent(err):
			return t.failed(action.NotSent, err)
		case isFenceRefusal(err):
			return t.failed(action.Rejected, err)
		case err != nil:
			return t.failed(action.Uncertain, err)
		}
		return answer
	}
	if r.Late != nil {
		call.late = func(answer action.Answer, err error) { r.Late(conclude(answer, err)) }
	}
	return conclude(await(ctx, srv, call))
}

// prepare checks the arguments again, so that nothing unsafe can be sent by
// leaving out [Tool.Check].
func (a *api) prepare(op *Operation, r Request) (trip, error) {
	text := r.Args
	if text == nil {
		text = jsontext.Value(`{}`)
	}
	args, err := strictjson.ParseObject(text)
	if err != nil {
		return trip{}, err
	}
	at, err := op.locate(args)
	if err != nil {
		return trip{}, err
	}
	request := trip{method: op.Method, url: a.resolve(at), header: a.header.Clone(), body: []byte{}, sign: r.Sign}
	if op.hasBody() {
		request.body = op.body(text)
		request.header.Set("Content-Type", cmp.Or(a.header.Get("Content-Type"), "application/json"))
	}
	if a.keyHeader != "" && r.Key != "" {
		request.header.Set(a.keyHeader, r.Key)
	}
	if r.Trace != "" { // and no tracestate, which is an agent's text that no rule has seen
		request.header.Set(traceKey, r.Trace)
	}
	return request, nil
}

// resolve extends the base URL. It parses nothing, so the host cannot change.
func (a *api) resolve(at location) *url.URL {
	u := *a.url
	u.RawPath = strings.TrimSuffix(u.EscapedPath(), "/") + at.path
	u.Path, _ = url.PathUnescape(u.RawPath) // both parts are well escaped
	if u.RawQuery != "" && at.query != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += at.query
	return &u
}

// exchange returns an error for whatever leaves the outcome unknown.
func (a *api) exchange(ctx context.Context, op *Operation, request trip) (action.Answer, error) {
	if op.Model != nil {
		return a.converse(ctx, op.Model, request)
	}
	response, err := a.roundTrip(ctx, request)
	if err != nil {
		return action.Answer{}, err
	}
	defer response.Body.Close()
	status := response.StatusCode
	outcome := op.outcome(status)
	if outcome == action.Uncertain {
		return action.Answer{}, statusError(status)
	}
	var body []byte
	if op.Method != http.MethodHead { // whose length is that of a body not sent
		if body, err = mcpwire.ReadBody(response.Body, response.ContentLength); err != nil {
			return action.Answer{}, cmp.Or(context.Cause(ctx), readFailure(err))
		}
	}
	result := toolResult(status, body, outcome == action.Rejected)
	if len(result) > mcpwire.MaxMessage {
		return action.Answer{}, unreadable(mcpwire.ErrTooLong)
	}
	return action.Answer{Outcome: outcome, Result: result, Transient: slices.Contains(notNow, status)}, nil
}

// notNow are the statuses with which a rejection invites another try.
var notNow = []int{http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable}

// toolResult writes a response as the result of an MCP tool.
func toolResult(status int, body []byte, isError bool) jsontext.Value {
	result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]`, mcpwire.Quote(string(body)))
	if object := jsontext.Value(bytes.Trim(body, " \t\r\n")); object.Kind() == '{' && object.IsValid() {
		result = append(append(result, `,"structuredContent":`...), object...)
	}
	if isError {
		result = append(result, `,"isError":true`...)
	}
	return fmt.Appendf(result, `,"_meta":{%q:{"status":%d}}}`, mcpwire.MetaHTTP, status)
}
