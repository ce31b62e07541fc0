package upstream

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

const noteTimeout = 10 * time.Second // for a message that gets no answer

// httpTransport speaks streamable HTTP.
type httpTransport struct {
	*endpoint
	// gateway, not the session, bounds a request: calls under way may still be
	// answered after another call has found the session lost.
	gateway   context.Context
	session   *session
	sessionID atomic.Pointer[string]
}

func newHTTP(gateway context.Context, s *session, config Config) (*httpTransport, error) {
	e, err := newEndpoint(config)
	if err != nil {
		return nil, err
	}
	e.header.Set("Content-Type", "application/json")
	e.header.Set("Accept", "application/json, text/event-stream")
	e.pool.Protocols.SetHTTP2(true)
	e.pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second}
	return &httpTransport{endpoint: e, gateway: gateway, session: s}, nil
}

func (t *httpTransport) exchange(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error) {
	// The response outlives ctx by a moment, so that its connection can be reused.
	live, hangUp := context.WithCancelCause(t.gateway)
	defer context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })()

	response, err := t.post(live, m, r)
	if err != nil {
		if isUnsent(err) && live.Err() == nil && t.session.established {
			t.session.end(err)
		}
		hangUp(nil)
		return mcpwire.Message{}, err
	}
	if id := response.Header.Get(mcpwire.HeaderSession); id != "" && m.Method == mcpwire.Initialize {
		t.sessionID.Store(&id)
	}
	answer, err := t.readAnswer(live, response, m, r.call)
	if err != nil && live.Err() != nil && !isRefusal(err) {
		err = context.Cause(live)
	}
	if err == nil && isEventStream(response) {
		go drain(response, hangUp)
	} else {
		response.Body.Close()
		hangUp(nil)
	}
	return answer, err
}

// drain waits briefly for the end of a stream that has given its answer.
func drain(response *http.Response, hangUp context.CancelCauseFunc) {
	defer time.AfterFunc(idleTimeout, func() { hangUp(nil) }).Stop()
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	hangUp(nil)
}

func (t *httpTransport) send(ctx context.Context, m mcpwire.Message) error {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	response, err := t.post(ctx, m, request{})
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	return nil
}

// holdStream reads a legacy session's own event stream until it ends.
func (t *httpTransport) holdStream() (refused bool) {
	response, err := t.roundTrip(t.session.ctx, trip{method: http.MethodGet, url: t.url, header: t.sessionHeader()})
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusConflict
	}
	signal(t.session.stale) // the stream says nothing of changes before it opened
	_, _ = t.readEvents(mcpwire.NewEventReader(response.Body), nil, nil)
	return false
}

func (t *httpTransport) close() {
	// A session that was lost needs no ending, and may still have calls under way.
	if t.sessionID.Load() != nil && (t.gateway.Err() != nil || !t.session.established) {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		if response, err := t.roundTrip(ctx, trip{method: http.MethodDelete, url: t.url, header: t.sessionHeader()}); err == nil {
			response.Body.Close()
		}
	}
	t.pool.CloseIdleConnections()
}

func (t *httpTransport) post(ctx context.Context, m mcpwire.Message, r request) (*http.Response, error) {
	return t.roundTrip(ctx, trip{method: http.MethodPost, url: t.url, header: t.headerFor(m, r), body: m.Append(nil), sent: r.sent, sign: r.sign})
}

func (t *httpTransport) sessionHeader() http.Header {
	header := t.header.Clone()
	if id := t.sessionID.Load(); id != nil {
		header.Set(mcpwire.HeaderSession, *id)
	}
	if version := t.session.version(); version != "" {
		header.Set(mcpwire.HeaderVersion, version)
	}
	return header
}

func (t *httpTransport) headerFor(m mcpwire.Message, r request) http.Header {
	header := t.sessionHeader()
	if t.session.version() != mcpwire.Modern || m.IsResponse() {
		return header
	}
	header.Set(mcpwire.HeaderMethod, m.Method)
	if r.name != "" {
		header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(r.name))
	}
	for _, mirror := range r.mirrors {
		if text, ok := mirror.Text(r.args); ok {
			header.Set(mirror.Header, mcpwire.EncodeHeader(text))
		}
	}
	return header
}
