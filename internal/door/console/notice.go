package console

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// notice says how a form went, once, on the page that follows it.
type notice struct{ Tone, Text string }

const noticeCookie = "notice"

// finish ends a form by going to a path. There it says done, or why the API refused.
func (v *visit) finish(path string, err error, done string) error {
	text := "good " + done
	if why, refused := refusal(err); refused {
		text = "bad " + why
	} else if err != nil {
		return err
	}
	value := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%.600s", text)) // a cookie holds 4 KiB
	v.setCookie(noticeCookie, value+"."+v.seal(sealNotice, value), time.Time{})
	return v.redirect(path)
}

// takeNotice returns nil if there is none.
func (v *visit) takeNotice() *notice {
	value, seal, _ := strings.Cut(v.readCookie(noticeCookie), ".")
	if v.live() || !v.sealed(sealNotice, value, seal) {
		return nil
	}
	v.clearCookie(noticeCookie)
	text, _ := base64.RawURLEncoding.DecodeString(value) // it is sealed, and so our own
	tone, words, _ := strings.Cut(string(text), " ")
	return &notice{tone, words}
}

// refusal returns the words of an error that the visitor can mend or must
// accept, and after which nothing has changed.
func refusal(err error) (why string, refused bool) {
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Status != http.StatusBadRequest && e.Status != http.StatusConflict && e.Status != http.StatusNotFound {
		return "", false
	}
	return sentence(e.Detail), true
}

// problem is an error of the console's own, in the form of the API's.
func problem(status int, detail string) error { return &client.Error{Status: status, Detail: detail} }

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

// sentence gives one of our messages a capital and a full stop, unless it starts with a name.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.TrimFunc(first, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsLetter(r) }) == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if text != "" && !strings.HasSuffix(text, ".") {
		text += "."
	}
	return text
}

// renderForm shows a form, and if it was refused, says so in its status too.
func (v *visit) renderForm(name, refused string, data any) error {
	if refused != "" {
		return v.renderStatus(http.StatusUnprocessableEntity, name, data)
	}
	return v.render(name, data)
}

// need spares a role a form that the API would refuse.
func (v *visit) need(role mandate.Role) error {
	if mandate.Role(v.who.Role).Includes(role) {
		return nil
	}
	return problem(http.StatusForbidden, fmt.Sprintf("This needs the role %s, and yours is %s.", role, v.who.Role))
}
