// Package web makes the HTTP clients for the gateway's own requests.
package web

import (
	"net/http"
	"time"
)

// NewClient returns a client that follows no redirect, which would take a request's
// body and credentials to an address that nobody declared. A nil transport is the
// default one, and a zero timeout is none.
func NewClient(transport http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
