package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestNoRedirectIsFollowed(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
			if in.URL.Path == "/" {
				http.Redirect(w, in, "/elsewhere", status)
			}
		}))
		t.Cleanup(server.Close)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("a secret"))
		response, err := NewClient(nil, time.Minute).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != status {
			t.Errorf("after %d, the request went on, and got %d", status, response.StatusCode)
		}
	}
}
