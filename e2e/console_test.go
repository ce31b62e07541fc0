package e2e

import (
	"net/http"
	"testing"
)

func TestTheConsoleWithNothingInIt(t *testing.T) {
	s := serveAPI(t)
	b := s.visitor("bo", "admin")
	for _, page := range []string{"reviews"} {
		same(t, page, b.open("/"+page), http.StatusOK)
		b.inspect("empty-" + page)
	}
	same(t, "a page that is not there", b.open("/nothing"), http.StatusNotFound)
	b.inspect("error")
}
