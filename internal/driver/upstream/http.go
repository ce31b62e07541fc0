package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

const (
	// A request on a connection that the server is just closing is uncertain, so
	// the gateway closes first. Common servers keep an idle one for 2 s or more.
	idleTimeout = 1500 * time.Millisecond
	dialTimeout = 10 * time.Second
	noteTimeout = 10 * time.Second // for a message that gets no answer
)

// httpTransport speaks streamable HTTP. It uses no http.Client, so nothing
// follows a redirect.
type httpTransport struct {
	// gateway, not the session, bounds a request: calls under way may still be
	// answered after another call has found the session lost.
	gateway   context.Context
	session   *session
	url       *url.URL
	header    http.Header
	pool      *http.Transport
	sessionID atomic.Pointer[string]
}

func newHTTP(gateway context.Context, s *session, config Config) (*httpTransport, error) {
	u, err := url.Parse(config.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its url must be a valid http:// or https:// address") // err would quote it
	}
	base := http.Request{Header: http.Header{"User-Agent": {"proviso"}}}
	if password, _ := u.User.Password(); u.User != nil {
		base.SetBasicAuth(u.User.Username(), password)
		u.User = nil
	}
	for name, value := range config.Headers {
		base.Header.Set(name, value)
	}
	base.Header.Set("Content-Type", "application/json")
	base.Header.Set("Accept", "application/json, text/event-stream")
	return &httpTransport{gateway: gateway, session: s, url: u, header: base.Header, pool: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: 256,
		DisableCompression:  true,
	}}, nil
}

func (t *httpTransport) exchange(ctx context.Context, m mcpwire.Message, r request) (mcpwire.Message, error) {
	// The response outlives ctx by a moment, so that its connection can be reused.
	live, hangUp := context.WithCancelCause(t.gateway)
	defer context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })()

	response, err := t.roundTrip(live, http.MethodPost, t.headerFor(m, r), m.Append(nil))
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
	answer, err := t.readAnswer(response, m)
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
	response, err := t.roundTrip(ctx, http.MethodPost, t.headerFor(m, request{}), m.Append(nil))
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
	response, err := t.roundTrip(t.session.ctx, http.MethodGet, t.sessionHeader(), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusConflict
	}
	signal(t.session.stale) // the stream says nothing of changes before it opened
	_, _ = t.readEvents(response.Body, nil)
	return false
}

func (t *httpTransport) close() {
	// A session that was lost needs no ending, and may still have calls under way.
	if t.sessionID.Load() != nil && (t.gateway.Err() != nil || !t.session.established) {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		if response, err := t.roundTrip(ctx, http.MethodDelete, t.sessionHeader(), nil); err == nil {
			response.Body.Close()
		}
	}
	t.pool.CloseIdleConnections()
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
	if r.tool != nil {
		header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(r.tool.Name.Bare()))
		for _, mirror := range r.tool.Mirrors {
			if text, ok := mirror.Text(r.args); ok {
				header.Set(mirror.Header, mcpwire.EncodeHeader(text))
			}
		}
	}
	return header
}

// roundTrip makes one HTTP request.
func (t *httpTransport) roundTrip(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request := http.Request{Method: method, URL: t.url, Host: header.Get("Host"), Header: header}
	if body != nil {
		// GetBody must stay nil, and http.NewRequest would set it. With it,
		// net/http sends a request again when a connection fails, in HTTP/1 and 2.
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := t.pool.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case connected.Load():
		err = errBroken // err may quote what the server sent, which may echo the request
	default:
		err = fmt.Errorf("it could not be reached: %w", err)
	}
	if !connected.Load() {
		err = unsent{err}
	}
	return nil, err
}
