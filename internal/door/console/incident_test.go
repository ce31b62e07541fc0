package console_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/door/console"
)

// slowReports gives a desk a cut mandate, whose reports take until they are released.
func slowReports(d *desk) (page string, asked *atomic.Int32, release func()) {
	m, err := d.admin.Grant(d.Context(), client.Terms{Name: "old", Tools: []string{"*"}})
	d.ok(err)
	ready, asked := make(chan struct{}), new(atomic.Int32)
	slow := http.NewServeMux()
	slow.Handle("/", d.api)
	slow.HandleFunc("GET /v1/mandates/{id}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"id":%q,"status":"revoked","cut":3,"report":7}`, m.ID)
	})
	for _, route := range []string{"GET /v1/mandates/{id}/report", "POST /v1/mandates/{id}/stop"} {
		slow.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			<-ready
			_, _ = fmt.Fprint(w, `{"entry":7,"status":"stopped"}`)
		})
	}
	d.console = console.NewHandler(console.Config{
		API: client.Config{URL: api.LocalURL, Transport: api.InProcess(slow)}, URL: "http://localhost:7740", Log: slog.New(slog.DiscardHandler),
	})
	return "/console/mandates/" + m.ID, asked, sync.OnceFunc(func() { close(ready) })
}

func TestAnIncidentDoesNotWaitForItsReport(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	mandate, asked, release := slowReports(d)
	defer release()
	for _, token := range []string{d.ada, d.bo} {
		if page := d.visit(token, mandate+"/incident", "").Body.String(); !strings.Contains(page, "is being read") || !strings.Contains(page, `data-seen="-1"`) {
			t.Fatal(page)
		}
	}
	release()
	page := ""
	for tries := 0; tries < 60 && !strings.Contains(page, "Cut, and stopped"); tries++ {
		page = d.visit(d.bo, mandate+"/incident", "").Body.String()
	}
	if !strings.Contains(page, "Cut, and stopped") || asked.Load() != 1 {
		t.Errorf("the report was made %d times: %s", asked.Load(), page)
	}
}

func TestAStopAnswersOnceItsCutStands(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	mandate, _, release := slowReports(d)
	server := httptest.NewServer(d.console)
	defer server.Close()
	defer release()
	in, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+mandate+"/stop", strings.NewReader(d.csrf(d.ada)))
	d.ok(err)
	in.Host = "localhost:7740"
	in.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	in.Header.Set("Cookie", "proviso_session_7740="+d.ada)
	out, err := server.Client().Transport.RoundTrip(in)
	d.ok(err)
	if d.ok(out.Body.Close()); out.Header.Get("Location") != mandate+"/incident" {
		t.Errorf("got %s, to %q", out.Status, out.Header.Get("Location"))
	}
}
