package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// problem is an error of the console's own, in the form of the API's.
func problem(status int, detail string) error { return &client.Error{Status: status, Detail: detail} }

// refusal returns the words of an error that the visitor can mend or must
// accept, and after which nothing has changed.
func refusal(err error) (why string, refused bool) {
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Status != http.StatusBadRequest && e.Status != http.StatusConflict && e.Status != http.StatusNotFound {
		return "", false
	}
	return sentence(e.Detail), true
}

var errorTitles = map[int]string{
	http.StatusBadRequest:            "That cannot be used",
	http.StatusForbidden:             "Not allowed",
	http.StatusNotFound:              "Not found",
	http.StatusConflict:              "That cannot be done",
	http.StatusRequestEntityTooLarge: "Too large",
	http.StatusServiceUnavailable:    "The gateway cannot use its state",
}

// fail answers with an error's page, or with the way to sign in.
func (v *visit) fail(err error) {
	e, known := errors.AsType[*client.Error](err)
	if v.ctx.Err() != nil {
		return // the visitor has gone
	}
	if !known {
		v.Log.Error("cannot show a page of the console", "route", v.in.Pattern, "error", err)
		e = &client.Error{Status: http.StatusInternalServerError, Detail: "The gateway's log has the cause."}
	}
	page := struct {
		Title, Detail  string
		SignIn, Unsure bool
	}{Title: errorTitles[e.Status], Detail: sentence(e.Detail)}
	switch posted := v.in.Method == http.MethodPost; {
	case e.Code == client.CodeUnauthenticated && !posted && !v.live():
		_ = v.redirect("/signin?" + url.Values{"next": {v.in.URL.RequestURI()}}.Encode())
		return
	case e.Code == client.CodeUnauthenticated:
		page.Title, page.Detail, page.SignIn = "You are signed out", "Your session has ended, so nothing was done.", true
	case page.Title == "":
		page.Title = "Something went wrong"
		fallthrough
	default:
		page.Unsure = posted && e.Status >= http.StatusInternalServerError
	}
	if v.renderStatus(e.Status, "error", page) != nil {
		http.Error(v.w, e.Detail, e.Status)
	}
}

// need spares a role a form that the API would refuse.
func (v *visit) need(role mandate.Role) error {
	if mandate.Role(v.who.Role).Includes(role) {
		return nil
	}
	return problem(http.StatusForbidden, fmt.Sprintf("This needs the role %s, and yours is %s.", role, v.who.Role))
}
