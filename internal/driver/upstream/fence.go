package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/proviso-gate/proviso/internal/core/fence"
)

// Signer returns the permit for the request that has this [fence.Digest].
type Signer func(digest string) string

// Fenced reports whether the tool's server wants a signed permit with each call.
func (t *Tool) Fenced() bool { return t.server.Fenced && t.deliver == nil }

// fenceError is a fence's word that it has accepted no copy of a request.
type fenceError string

var fenceRefusals = map[fenceError]string{
	fence.Invalid: "the server must have the key that `proviso key show fence` prints and its name here, and no proxy may change the request",
	fence.Early:   "the gateway's clock is ahead of the server's",
	fence.Late:    "the request was held up, or the gateway's clock is behind the server's",
	fence.Revoked: "the server was told that the mandate is revoked",
}

func (r fenceError) Error() string {
	return fmt.Sprintf("its fence refused the permit as %s: %s", string(r), fenceRefusals[r])
}

var errMayHaveAccepted = errors.New("its fence refused the request, but may have accepted a copy: look for a proxy that retries, a restart, or a wrong clock")

// sendSigned is sendOnce with the trip's permit, if it takes one. A refusal is an
// error, and never a result that a look-up could read as "not found".
func (e *endpoint) sendSigned(ctx context.Context, t trip) (*http.Response, error) {
	if t.sign == nil {
		return e.sendOnce(ctx, t)
	}
	t.header = t.header.Clone()
	t.header.Set(fence.PermitHeader, t.sign(fence.Digest(t.method, t.url.RequestURI(), t.body)))
	response, err := e.sendOnce(ctx, t)
	if err != nil || response.Header.Get(fence.RefusalHeader) == "" {
		return response, err
	}
	response.Body.Close()
	if refusal := fenceError(response.Header.Get(fence.RefusalHeader)); response.StatusCode == http.StatusForbidden && fenceRefusals[refusal] != "" {
		return nil, refusal
	}
	return nil, errMayHaveAccepted
}

func isFenceRefusal(err error) bool {
	_, refused := errors.AsType[fenceError](err)
	return refused
}
