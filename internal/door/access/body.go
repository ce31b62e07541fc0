package access

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

// Body returns a request's body, or else answers it in plain text.
func Body(w http.ResponseWriter, in *http.Request, limit int64) (body []byte, ok bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // a writer without deadlines is not on a network
	body, err := io.ReadAll(http.MaxBytesReader(w, in.Body, limit))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		http.Error(w, fmt.Sprintf("the body is past the limit of %d MiB", limit>>20), http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, "the body did not arrive whole", http.StatusBadRequest)
	} else {
		_ = control.SetReadDeadline(time.Time{}) // or it would end a wait for review
	}
	return body, err == nil
}

// Answer writes a JSON body.
func Answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // the client has gone
}
