package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/engine/stop"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// problem is an error as it is sent.
type problem client.Error

func newProblem(status int, code, detail string) *problem {
	return &problem{Status: status, Code: code, Title: http.StatusText(status), Detail: detail}
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return "application/problem+json" }

func (p *problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = strictJSON.Marshal(w, p) // the client has gone
}

func invalid(detail string) *problem {
	return newProblem(http.StatusBadRequest, client.CodeInvalidRequest, detail)
}

func unauthenticated(detail string) *problem {
	return newProblem(http.StatusUnauthorized, client.CodeUnauthenticated, detail)
}

func forbidden(detail string) *problem {
	return newProblem(http.StatusForbidden, client.CodeForbidden, detail)
}

func notFound(detail string) *problem {
	return newProblem(http.StatusNotFound, client.CodeNotFound, detail)
}

// failed marks an error as a failure to reach an answer, not an answer of no.
func failed(err error) *problem {
	if p := problemOf(err); p.Status >= http.StatusInternalServerError {
		return p
	}
	return newProblem(http.StatusInternalServerError, client.CodeInternal, err.Error())
}

// problems translates the errors that a caller may branch on. The first match wins.
var problems = []struct {
	err    error
	status int
	code   string
}{
	{store.ErrUnavailable, http.StatusServiceUnavailable, client.CodeStateUnavailable},
	{context.Canceled, http.StatusServiceUnavailable, client.CodeStateUnavailable},
	{broker.ErrInvalidOrder, http.StatusBadRequest, client.CodeInvalidRequest},
	{broker.ErrMalformed, http.StatusBadRequest, client.CodeInvalidRequest},
	{mandate.ErrUnknown, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoAction, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoRun, http.StatusNotFound, client.CodeNotFound},
	{workflow.ErrNoExecutor, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoMonitor, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoPin, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoOffer, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoOperator, http.StatusNotFound, client.CodeNotFound},
	{store.ErrNoSession, http.StatusNotFound, client.CodeNotFound},
	{stop.ErrNoReport, http.StatusNotFound, client.CodeNotFound},
	{store.ErrKeyReused, http.StatusConflict, client.CodeKeyReused},
	{mandate.ErrRevoked, http.StatusConflict, client.CodeMandateRevoked},
	{mandate.ErrExpired, http.StatusConflict, client.CodeMandateExpired},
	{mandate.ErrFrozen, http.StatusConflict, client.CodeFrozen},
}

// problemOf takes any other error for a refusal, since the store marks all of
// its failures.
func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	for _, known := range problems {
		if errors.Is(err, known.err) {
			return newProblem(known.status, known.code, err.Error())
		}
	}
	return newProblem(http.StatusConflict, client.CodeRefused, err.Error())
}

// This variable is huma's one way to shape the errors that it finds itself.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var details []string
		for _, cause := range causes {
			if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok { // without its value, which may be the whole body
				details = append(details, d.Location+": "+d.Message)
			}
		}
		if details != nil {
			message = strings.Join(details, "; ")
		}
		switch {
		case status == http.StatusRequestEntityTooLarge:
			return newProblem(status, client.CodeTooLarge, message)
		case status >= http.StatusInternalServerError:
			return newProblem(status, client.CodeInternal, message)
		}
		return invalid(message)
	}
}

// discreet keeps what is wrong with the state, which may name paths and hosts,
// for the log.
func (s *server) discreet(err error) error {
	if !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	if errors.Is(err, store.ErrRolledBack) {
		return newProblem(http.StatusServiceUnavailable, client.CodeStateUnavailable,
			"the gateway's database was restored or rolled back: nothing starts until `proviso state recover` has been run there")
	}
	s.Log.Error("cannot answer a request", "error", err)
	return newProblem(http.StatusServiceUnavailable, client.CodeStateUnavailable, "the gateway cannot use its state: try again later")
}
