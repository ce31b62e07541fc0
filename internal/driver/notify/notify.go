// Package notify sends one notice to one receiver, once.
package notify

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/signal"
	"github.com/proviso-gate/proviso/internal/driver/web"
)

// Timeout is how long a receiver has to answer.
const Timeout = 15 * time.Second

// Receiver is one with its address and secrets.
type Receiver struct {
	notice.Receiver
	URL     string
	Headers map[string]string
	Secrets []notice.Secret // of a webhook

	// Of signals:
	Issuer, Audience string
	Key              func(context.Context) (crypto.Signer, error)
}

// FailureError says why a notice was not taken, in our own words: the URL may be a
// secret, and an answer may repeat it.
type FailureError struct {
	Problem string
	Wait    time.Duration // that the receiver asked for
}

func (f *FailureError) Error() string { return f.Problem }

var client = web.NewClient(nil, Timeout)

// Send returns nil once the receiver has taken the notice.
func (r *Receiver) Send(ctx context.Context, n notice.Notice, now time.Time) error {
	body, headers, err := r.encode(ctx, n, now)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return &FailureError{Problem: "its URL is not valid"}
	}
	request.Header.Set("User-Agent", "proviso")
	for _, some := range []map[string]string{r.Headers, headers} {
		for name, value := range some {
			request.Header.Set(name, value)
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return &FailureError{Problem: unreachable(err)}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status is the answer
	if status := response.StatusCode; status == http.StatusAccepted || status/100 == 2 && r.Kind != notice.Signals {
		return nil
	}
	return refusal(response, answer, now)
}

func (r *Receiver) encode(ctx context.Context, n notice.Notice, now time.Time) (body []byte, headers map[string]string, err error) {
	headers = map[string]string{"Content-Type": "application/json"}
	switch {
	case n.Event != notice.Test && (r.Kind == notice.Signals) != (n.Event == notice.SessionRevoked):
		err = &FailureError{Problem: "the message was queued for a receiver of the same name and another kind"}
	case r.Kind == notice.Signals:
		headers = map[string]string{"Content-Type": signal.MediaType, "Accept": "application/json"}
		body, err = r.token(ctx, n, now)
	case r.Kind == notice.Slack:
		body, err = n.Slack()
	default:
		var signed map[string]string
		body, signed, err = n.Webhook(now, r.Secrets)
		maps.Copy(headers, signed)
	}
	return body, headers, err
}

func unreachable(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host's name cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "it did not answer in time"
	}
	return "it could not be reached, or hung up"
}

// codes are those that Slack and RFC 8935 answer with, and all that is quoted of an answer.
var codes = regexp.MustCompile(`\b(invalid_(request|key|issuer|audience|payload|blocks|token)|authentication_failed|access_denied|no_service|channel_not_found|channel_is_archived|action_prohibited)\b`)

func refusal(response *http.Response, answer []byte, now time.Time) *FailureError {
	f := &FailureError{Problem: fmt.Sprint("it answered with HTTP status ", response.StatusCode)}
	switch code := codes.Find(answer); {
	case response.StatusCode/100 == 2:
		f.Problem += ", and only 202 acknowledges a signal"
	case response.StatusCode/100 == 3:
		f.Problem += ", and no redirect is followed: give the final URL"
	case code != nil:
		f.Problem += fmt.Sprintf(" (%s)", code)
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		f.Wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		f.Wait = date.Sub(now)
	}
	return f
}
