package upstream

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fence"
)

func TestAFencesRefusalIsFinalOnlyIfNoCopyWasAccepted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get(fence.PermitHeader) != fence.Digest(r.Method, r.RequestURI, body) {
			t.Errorf("what was signed is not %s %s %s", r.Method, r.RequestURI, body)
		}
		code, refusal, _ := strings.Cut(r.URL.Query().Get("answer"), " ")
		status, _ := strconv.Atoi(code)
		w.Header().Set(fence.RefusalHeader, refusal)
		w.WriteHeader(status)
	}))
	defer server.Close()
	path, _ := ParsePath("/pay")
	servers := Start([]Config{{
		Name: "bank", URL: server.URL + "/a%2Fb", Fenced: true,
		Operations: []Operation{{Name: "pay", Method: http.MethodPost, Path: path, Query: []string{"answer"}, Final: []int{http.StatusConflict}}},
	}}, "test", slog.New(slog.DiscardHandler))
	defer servers.Close()
	pay, err := servers.Named(t.Context(), "bank/pay")
	if err != nil {
		t.Fatal(err)
	}
	for said, want := range map[string]action.Outcome{
		"403 late": action.Rejected, "403 revoked": action.Rejected, "403 invalid": action.Rejected, "403 early": action.Rejected,
		"409 replayed": action.Uncertain, "403 replayed": action.Uncertain, "403 new": action.Uncertain, "502 late": action.Uncertain,
	} {
		a := pay.Send(t.Context(), Request{Args: []byte(`{"amount":40,"answer":"` + said + `"}`), Sign: func(digest string) string { return digest }})
		if a.Outcome != want || a.Result != nil || a.Transient != (said == "403 late") {
			t.Errorf("%s gives %+v, want %s", said, a, want)
		}
	}
}
