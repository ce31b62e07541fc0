package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Error is a response other than success, as RFC 9457 problem details.
// An action that is refused is no error: see [Action].
type Error struct {
	Status int    `json:"status"`
	Code   string `json:"code" doc:"What went wrong, for programs. Codes never change, and more may be added."`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"What went wrong and what to do, for people."`
}

func (e *Error) Error() string { return e.Detail }

// The codes of an [Error]. Its code is empty if the response was not a
// gateway's, such as a proxy's error page.
const (
	CodeInvalidRequest   = "invalid_request"   // 400
	CodeUnauthenticated  = "unauthenticated"   // 401: the token is missing, unknown, or of the other kind
	CodeForbidden        = "forbidden"         // 403: the caller may not do this
	CodeForeignRequest   = "foreign_request"   // 403: the Host or Origin header is not allowed
	CodeNotFound         = "not_found"         // 404: it does not exist, or is not the agent's to see
	CodeNoRoute          = "no_route"          // 404: the API has no such method and path
	CodeRefused          = "refused"           // 409: it cannot be done as things stand
	CodeKeyReused        = "key_reused"        // 409: the idempotency key was used for another call
	CodeMandateRevoked   = "mandate_revoked"   // 409
	CodeMandateExpired   = "mandate_expired"   // 409
	CodeFrozen           = "frozen"            // 409
	CodeTooLarge         = "too_large"         // 413
	CodeInternal         = "internal"          // 500
	CodeStateUnavailable = "state_unavailable" // 503: a change may or may not have been made
)

func invalid(detail string) *Error {
	return &Error{Status: http.StatusBadRequest, Code: CodeInvalidRequest, Title: http.StatusText(http.StatusBadRequest), Detail: detail}
}

func readError(in *http.Response) *Error {
	var e Error
	if json.NewDecoder(io.LimitReader(in.Body, 1<<20)).Decode(&e) != nil || e.Code == "" || e.Detail == "" {
		e = Error{Title: http.StatusText(in.StatusCode), Detail: fmt.Sprintf("the answer, %s, is not a Proviso gateway's: check the URL", in.Status)}
	}
	e.Status = in.StatusCode
	return &e
}
