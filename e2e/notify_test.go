package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/proviso-gate/proviso/client"
)

// listener is a receiver, which keeps what it is sent.
type listener struct {
	*httptest.Server
	t      *testing.T
	status atomic.Int64 // zero is no answer at all

	mu  sync.Mutex
	got []delivery
}

type delivery struct {
	header http.Header
	body   string
	status int
}

func newListener(t *testing.T, status int64) *listener {
	l := &listener{t: t}
	l.status.Store(status)
	l.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		h := delivery{in.Header, string(body), int(l.status.Load())}
		l.mu.Lock()
		l.got = append(l.got, h)
		l.mu.Unlock()
		if h.status == 0 {
			<-in.Context().Done()
			return
		}
		w.WriteHeader(h.status)
	}))
	t.Cleanup(l.Close)
	return l
}

// hears waits until it has given so many answers of a status, and returns all such.
func (l *listener) hears(n, status int) (got []delivery) {
	l.t.Helper()
	eventually(l.t, fmt.Sprintf("%d messages are answered with %d", n, status), func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		got = slices.DeleteFunc(slices.Clone(l.got), func(h delivery) bool { return h.status != status })
		return len(got) >= n
	})
	return got
}

func (d *deployment) backlog(name string) client.Receiver {
	var all []client.Receiver
	check(json.Unmarshal([]byte(d.ok("receiver", "list", "--json")), &all))
	return all[slices.IndexFunc(all, func(r client.Receiver) bool { return r.Name == name })]
}

var oldSecret, newSecret = "whsec_" + strings.Repeat("b2xk", 8), "whsec_" + strings.Repeat("bmV3", 8)

func webhook(name string, l *listener) string {
	return fmt.Sprintf("  %s: {webhook: %q, secret: [%s, %s]}\n", name, l.URL+"/private-path", newSecret, oldSecret)
}

func TestReviewsAndStopsAreAnnounced(t *testing.T) {
	hook, slack, stuck := newListener(t, 500), newListener(t, 200), newListener(t, 0)
	s := serveAPI(t, "servers:", "public_url: https://gateway.example\nreceivers:\n"+webhook("a-stuck", stuck)+webhook("hook", hook)+
		fmt.Sprintf("  team: {slack: %q, events: review.requested}\nservers:", slack.URL))
	p := s.proposer()
	id := p.queue(bankCall("add_payee", `{"name":"private-argument"}`))
	link := "https://gateway.example/console/reviews/" + id
	stuck.hears(1, 0)
	mentions(t, slack.hears(1, 200)[0].body, link, "bank/add_payee")

	eventually(t, "the problem shows", func() bool { return s.backlog("hook").Problem != "" })
	mentions(t, s.ok("receiver", "list"), "it answered with HTTP status 500")
	s.no("did not take the message", "receiver", "test", "hook")
	hook.status.Store(204)
	same(t, "the ID of a retry", hook.hears(1, 204)[0].header.Get("Webhook-Id"), hook.hears(1, 500)[0].header.Get("Webhook-Id"))

	s.ok("stop", p.ID, "--note", "private-note")
	hook.hears(3, 204)
	s.ok("receiver", "test", "hook")
	got := hook.hears(4, 204)
	for i, want := range [][]string{{`"type":"review.requested"`, link}, {`"type":"mandate.revoked"`, p.ID + "/incident"}, {`"type":"stop.reported"`, `"status":"stopped"`}, {`"type":"test"`}} {
		mentions(t, got[i].body, want...)
		for _, secret := range []string{oldSecret, newSecret} {
			check(must(standardwebhooks.NewWebhook(secret)).Verify([]byte(got[i].body), got[i].header))
		}
	}
	same(t, "Slack's messages", len(slack.hears(1, 200)), 1)
	if all := fmt.Sprint(got, slack.hears(1, 200), s.gateway.logged(), s.ok("receiver", "list")); strings.Contains(all, "private-") || strings.Contains(all, "whsec") {
		t.Errorf("something private got out: %s", all)
	}
}

func TestGatewaysShareTheOutboxAndTakeItOver(t *testing.T) {
	hook := newListener(t, 0)
	s := serveAPI(t, "servers:", "receivers:\n"+webhook("hook", hook)+"servers:")
	must(s.admin.Revoke(s.ctx, s.proposer().ID, client.Remark{}))
	first := hook.hears(1, 0)[0].header.Get("Webhook-Id")
	var cut []string
	for range 20 {
		cut = append(cut, s.proposer().ID)
	}
	s.gateway.kill() // in the middle of a delivery

	hook.status.Store(200)
	admin := (&world{deployment: s.deployment}).administrator()(s.serve())
	s.serve()
	for _, id := range cut {
		must(admin.Revoke(s.ctx, id, client.Remark{}))
	}
	eventually(t, "nothing waits", func() bool { return s.backlog("hook").Waiting == 0 })
	got := hook.hears(21, 200)
	same(t, "deliveries", len(got), 21)
	same(t, "the one that was cut off is among them", slices.ContainsFunc(got, func(h delivery) bool { return h.header.Get("Webhook-Id") == first }), true)
}

func TestStdioDeliversByItself(t *testing.T) {
	hook := newListener(t, 200)
	d := deploy(t, "servers:", "receivers:\n  away: {slack: \"${UNSET_URL}\"}\n"+webhook("hook", hook)+"servers:")
	cmd := d.command("stdio")
	cmd.Env = append(cmd.Environ(), "PROVISO_TOKEN="+d.grant().Token)
	must(cmd.StdinPipe())
	p := d.start(cmd)
	eventually(t, "it has declared its receivers", func() bool { return strings.Contains(d.ok("receiver", "list"), "hook") })
	d.ok("mandate", "revoke", d.grant().ID)
	hook.hears(1, 200)
	mentions(t, p.logged(), "UNSET_URL")
	same(t, "what waits for a process that has the variable", d.backlog("away").Waiting, 1)
}
