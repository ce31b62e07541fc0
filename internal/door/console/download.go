package console

import (
	"net/http"
)

// attach makes the answer a file to save. The name is our own.
func (v *visit) attach(name, contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}

// endDownload breaks the connection after an error, so that half a file never looks whole.
func (v *visit) endDownload(err error) error {
	if err == nil {
		return nil
	}
	if v.ctx.Err() == nil {
		v.Log.Error("cannot finish a download", "route", v.in.Pattern, "error", err)
	}
	panic(http.ErrAbortHandler)
}
