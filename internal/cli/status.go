package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/proviso-gate/proviso/client"
)

// The exit statuses.
const (
	exitYes      = 0
	exitNo       = 1 // refused, failed
	exitCouldNot = 2 // could not run
)

// noError is an answer of no, as opposed to a failure to reach an answer.
type noError struct{ error }

func (e noError) Unwrap() error { return e.error }

// no makes err end the command with exit status 1 instead of 2.
func no(err error) error { return noError{err} }

// errSaidNo ends a command with exit status 1 when its output has said why.
var errSaidNo = no(errors.New("no"))

// withStatus gives an error of the API its exit status.
func withStatus(err error) error {
	if saidNo(err) {
		return no(err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; if a private CA signed it, set %s to that CA's certificate", err, caVariable)
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w; check that the gateway runs at that URL", err)
	}
	return err
}

// saidNo reports whether the API understood a request and refused it.
func saidNo(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	if !ok {
		return false
	}
	switch e.Code {
	case "", client.CodeUnauthenticated, client.CodeForeignRequest, client.CodeNoRoute:
		return false
	}
	return e.Status < http.StatusInternalServerError
}

func notFound(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && e.Code == client.CodeNotFound
}

// hint says where to look for what was not found.
func hint(err error, where string) error {
	if notFound(err) {
		return fmt.Errorf("%w; %s", err, where)
	}
	return err
}
