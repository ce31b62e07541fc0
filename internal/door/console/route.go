package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// A handler answers with [visit.render] or [visit.finish]. An error that it
// returns becomes the page.
type handler func(*visit) error

// visit is one request, and whose it is.
type visit struct {
	*console
	w   http.ResponseWriter
	in  *http.Request
	ctx context.Context
	// nook is empty, or what stands between /console and the route's path.
	nook string
	// again is the address at which the script asks for the page again, if not its own.
	again string

	// These are zero on a public route.
	token string
	op    *client.Operator
	who   client.Credential
	size  int64 // the ledger's, from before the page read anything

	still bool // the page is costly, so the script does not ask for it again
}

func (c *console) newVisit(w http.ResponseWriter, in *http.Request) *visit {
	nook, _ := in.Context().Value(nookKey{}).(string)
	return &visit{console: c, w: w, in: in, ctx: in.Context(), nook: nook}
}

// maxForm is far above a note or a grant, and leaves room for a call to try.
const maxForm = 1 << 20

// public adds a route that needs no session.
func (c *console) public(method, path string, handle handler) {
	c.mux.HandleFunc(method+" "+root+path, func(w http.ResponseWriter, in *http.Request) {
		v := c.newVisit(w, in)
		err := v.readForm()
		if err == nil {
			err = handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// page adds a route that only reads.
func (c *console) page(path string, handle handler) {
	c.public(http.MethodGet, path, func(v *visit) error {
		if err := v.admit(); err != nil {
			return err
		}
		if v.readCookie(nextCookie) != "" && !v.live() {
			v.clearCookie(nextCookie) // left on the way from a plain link to the nook
		}
		if err := v.awaitNews(); err != nil {
			return err
		}
		return handle(v)
	})
}

// form adds a route that may change something.
func (c *console) form(path string, handle handler) {
	c.public(http.MethodPost, path, func(v *visit) error {
		if err := v.admit(); err != nil {
			return err
		}
		if !v.sealed(sealForm, "", v.field("csrf")) {
			return problem(http.StatusForbidden, "This form belongs to another session, so nothing was done. Load its page again.")
		}
		return handle(v)
	})
}

func (v *visit) readForm() error {
	if v.in.Method != http.MethodPost {
		return nil
	}
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // a test's recorder has none
	v.in.Body = http.MaxBytesReader(v.w, v.in.Body, maxForm)
	err := v.in.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return problem(http.StatusRequestEntityTooLarge, fmt.Sprintf("A form may hold %d KiB, so nothing was done. Shorten it.", maxForm>>10))
	}
	if err != nil {
		return problem(http.StatusBadRequest, "The form could not be read, so nothing was done. Load its page again.")
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

// field returns a posted value, as it was meant: browsers send line breaks as CRLF.
func (v *visit) field(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.in.PostForm.Get(name), "\r\n", "\n"))
}

func (v *visit) query(name string) string { return strings.TrimSpace(v.in.URL.Query().Get(name)) }

// id is the {id} of the route's path.
func (v *visit) id() string { return v.in.PathValue("id") }

// redirect goes to a path of the console.
func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.in, root+v.nook+path, http.StatusSeeOther)
	return nil
}
