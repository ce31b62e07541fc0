package upstream

import (
	"bytes"
	"cmp"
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
)

const (
	// A request on a connection that the server is just closing is uncertain, so
	// the gateway closes first. Common servers keep an idle one for 2 s or more.
	idleTimeout = 1500 * time.Millisecond
	dialTimeout = 10 * time.Second
)

// endpoint is a server's address, credentials and connections. It uses no
// http.Client, so nothing follows a redirect.
type endpoint struct {
	url    *url.URL
	header http.Header
	login  Login
	pool   *http.Transport
}

// newEndpoint returns an endpoint that speaks HTTP/1.1.
func newEndpoint(config Config) (*endpoint, error) {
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
	pool := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		Protocols:           new(http.Protocols),
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: 256,
		DisableCompression:  true,
	}
	pool.Protocols.SetHTTP1(true)
	return &endpoint{url: u, header: base.Header, login: config.Login, pool: pool}, nil
}

// trip is one HTTP request.
type trip struct {
	method string
	url    *url.URL
	header http.Header
	// body is nil only where a second copy of the request would be harmless.
	// Otherwise a request without a body has an empty one.
	body []byte
	sent *atomic.Bool // unless nil, it is set before the first byte leaves
	sign Signer       // nil unless it takes a permit
}

func (e *endpoint) sendOnce(ctx context.Context, t trip) (*http.Response, error) {
	sent := cmp.Or(t.sent, new(atomic.Bool))
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	request := http.Request{Method: t.method, URL: t.url, Host: t.header.Get("Host"), Header: t.header}
	if t.body != nil {
		// When a connection fails, net/http may send a request again unless it has
		// a Body and no GetBody. http.NewRequest would set GetBody.
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(t.body)), int64(len(t.body))
		if len(t.body) == 0 {
			request.TransferEncoding = []string{"identity"} // so that no trace of a body is on the wire
		}
	}
	response, err := e.pool.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case sent.Load():
		err = errBroken // err may quote what the server sent, which may echo the request
	default:
		err = fmt.Errorf("it could not be reached: %w", err)
	}
	if !sent.Load() {
		err = unsent{err}
	}
	return nil, err
}
