package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/fence"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

const resumePause = 100 * time.Millisecond

var (
	errBroken      = errors.New("the connection broke before its answer was complete")
	errSessionLost = errors.New("it has lost the gateway's session")
)

// statusError is an HTTP status that brings no result.
type statusError int

func (status statusError) Error() string {
	text := fmt.Sprintf("it answered HTTP %d %s", int(status), http.StatusText(int(status)))
	if status/100 == 3 {
		text += ", and the gateway follows no redirect: give the final url"
	}
	return text
}

// isRefusal reports whether err is a status with which a server turns a request
// away before working on it.
func isRefusal(err error) bool {
	switch status, _ := errors.AsType[statusError](err); status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusTooManyRequests:
		return true
	}
	return isFenceRefusal(err)
}

// isTransient reports whether a refusal says "not now".
func isTransient(err error) bool {
	return errors.Is(err, errSessionLost) || errors.Is(err, statusError(http.StatusTooManyRequests)) || errors.Is(err, fenceError(fence.Late))
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// readAnswer returns the answer to sent. A refusal may come with the server's
// own error as well.
func (t *httpTransport) readAnswer(ctx context.Context, response *http.Response, sent mcpwire.Message, via *openCall) (mcpwire.Message, error) {
	status := statusError(response.StatusCode)
	switch {
	case status == http.StatusOK && isEventStream(response):
		return t.readResuming(ctx, response, sent.ID, via)
	case status == http.StatusOK:
		return readJSON(response, sent.ID)
	case !isRefusal(status):
		return mcpwire.Message{}, status
	}

	answer, err := readJSON(response, sent.ID)
	// The protocol has 404 for an unknown session, and many servers say 400. One
	// without sessions that says either in no JSON-RPC may have changed its era.
	lost := (status == http.StatusNotFound || status == http.StatusBadRequest) && (err != nil || t.sessionID.Load() != nil)
	if lost && t.session.established && sent.Method != mcpwire.Listen && answer.ErrorCode() != mcpwire.CodeMethodNotFound {
		t.session.end(errSessionLost)
		return mcpwire.Message{}, fmt.Errorf("%w: %w", errSessionLost, status)
	}
	if answer.Result != nil {
		return mcpwire.Message{}, fmt.Errorf("it answered both HTTP %d and a result", response.StatusCode)
	}
	return answer, status
}

func readJSON(response *http.Response, id jsontext.Value) (mcpwire.Message, error) {
	body, err := mcpwire.ReadBody(response.Body, response.ContentLength)
	if err != nil {
		return mcpwire.Message{}, readFailure(err)
	}
	m, problem := mcpwire.FromServer(body)
	if problem != nil {
		return mcpwire.Message{}, unreadable(problem)
	}
	if !answers(m, id) {
		return mcpwire.Message{}, errors.New("what it sent is no answer to the request")
	}
	return m, nil
}

// readResuming reads on where a legacy server has ended a stream early, as it may
// once it has given an event an id. That sends no part of the request again.
func (t *httpTransport) readResuming(ctx context.Context, response *http.Response, id jsontext.Value, via *openCall) (mcpwire.Message, error) {
	events := mcpwire.NewEventReader(response.Body)
	answer, err := t.readEvents(events, id, via)
	for errors.Is(err, errBroken) && events.LastID != "" && t.session.version() != mcpwire.Modern && sleep.For(ctx, max(events.Retry, resumePause)) {
		header := t.sessionHeader()
		header.Set("Last-Event-Id", events.LastID)
		next, failure := t.roundTrip(ctx, trip{method: http.MethodGet, url: t.url, header: header}) //nolint:bodyclose // it takes the place of the first, which the caller closes
		if failure != nil {
			break
		}
		response.Body.Close()
		if response.Body = next.Body; next.StatusCode != http.StatusOK || !isEventStream(next) {
			break
		}
		last := events
		events = mcpwire.NewEventReader(next.Body)
		events.LastID, events.Retry = last.LastID, last.Retry
		answer, err = t.readEvents(events, id, via)
	}
	return answer, err
}

// readEvents hands a stream's messages to the session, up to the answer to id.
func (t *httpTransport) readEvents(events *mcpwire.EventReader, id jsontext.Value, via *openCall) (mcpwire.Message, error) {
	for {
		data, err := events.Next()
		if err != nil {
			return mcpwire.Message{}, readFailure(err)
		}
		switch m, problem := mcpwire.FromServer(data); {
		case problem != nil && answers(m, id):
			return mcpwire.Message{}, unreadable(problem)
		case problem != nil:
			t.session.log.Debug("an event from the server is skipped", "error", problem)
		case answers(m, id):
			return m, nil
		default:
			t.session.receive(m, via)
		}
	}
}

// answers reports whether m, from the response to the request with that id, is
// its answer.
func answers(m mcpwire.Message, id jsontext.Value) bool {
	return m.IsResponse() && mcpwire.SameID(m.ID, id)
}

func readFailure(err error) error {
	if errors.Is(err, mcpwire.ErrTooLong) {
		return unreadable(err)
	}
	return errBroken
}
