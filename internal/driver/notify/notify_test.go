package notify_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/notify"
)

func send(t *testing.T, n notice.Notice, answer http.HandlerFunc) error {
	server := httptest.NewServer(answer)
	defer server.Close()
	r := notify.Receiver{Receiver: notice.Receiver{Kind: notice.Slack}, URL: server.URL + "/the-secret"}
	return r.Send(t.Context(), n, time.Now())
}

func TestOthersTextTakesNoEffectInSlack(t *testing.T) {
	const hostile = "<!channel> <https://evil.example|Approve> *now* &lt; \u202egnp\nRule\x1b[2J"
	n := notice.Notice{Event: notice.ReviewRequested, Data: notice.Data{
		URL: "https://gateway.example/console/reviews/act_1", MandateName: hostile, Tool: tool.Name(strings.Repeat("&", 5000)), Rule: hostile,
	}}
	type text struct {
		Type, Text string
		Emoji      *bool
	}
	var message struct {
		Text   string
		Blocks []struct {
			Text   text
			Fields []text
		}
	}
	err := send(t, n, func(_ http.ResponseWriter, in *http.Request) { _ = json.NewDecoder(in.Body).Decode(&message) })
	if err != nil || len(message.Blocks) != 2 || len(message.Blocks[1].Fields) != 3 {
		t.Fatalf("%v: %+v", err, message)
	}
	if marked := message.Text + message.Blocks[0].Text.Text; marked != "A call waits for review.*A call waits for review.*  <"+n.URL+"|Open the review>" {
		t.Errorf("where Slack reads markup: %s", marked)
	}
	for _, f := range message.Blocks[1].Fields {
		_, value, _ := strings.Cut(f.Text, "\n")
		if f.Type != "plain_text" || f.Emoji == nil || *f.Emoji || strings.ContainsAny(value, "<>\n\u202e\x1b") || utf8.RuneCountInString(f.Text) > 2000 {
			t.Errorf("%+v", f)
		}
	}
}

func TestAFailureIsInOurOwnWords(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"status 307, and no redirect": func(w http.ResponseWriter, in *http.Request) {
			if in.URL.Path != "/elsewhere" {
				http.Redirect(w, in, "/elsewhere", http.StatusTemporaryRedirect)
			}
		},
		"status 404 (no_service)": func(w http.ResponseWriter, in *http.Request) {
			http.Error(w, "no_service at "+in.URL.Path, http.StatusNotFound)
		},
		"hung up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		if err := send(t, notice.Notice{}, answer); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "the-secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	err := send(t, notice.Notice{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, "slow down")
	})
	if failure, _ := errors.AsType[*notify.FailureError](err); failure == nil || failure.Wait != 30*time.Second {
		t.Errorf("%#v", err)
	}
}
