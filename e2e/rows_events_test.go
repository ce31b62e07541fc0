package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/testenv/issuermock"
)

// Row 8.
func eventsAndLeases(t *testing.T) {
	together(t, 2, []part{{"a lease", aLeaseHolderIsPartitioned}, {"events", func(t *testing.T) {
		receiver, provider := newListener(t, 0), issuermock.New(t, nil)
		w := newFleet(t, fleetOptions{config: strings.TrimSuffix(signalsTo(receiver, ", enforcer: edge"), "servers:") +
			fmt.Sprintf("agent_issuers: [{issuer: %q}]\ntransmitters:\n  idp: {issuer: %[1]q, audience: gateway}\n", provider.URL)})
		w.eventsOut(receiver)
		w.eventsIn(provider)
	}}})
}

func (w *world) enforcer() string {
	return must(w.operator(w.nodes[1]).AddOperator(w.t.Context(), "edge", "enforcer")).Token
}

func whole(r client.StopReport) (all report.Report) {
	check(json.Unmarshal(r.JSON, &all))
	return all
}

func (w *world) eventsOut(receiver *listener) {
	t, ctx, root := w.t, w.t.Context(), w.mandate()
	child := must(w.nodes[0].Load().holder(root).Delegate(ctx, client.Terms{Name: "child", Tools: everyTool}))
	edge := must(client.NewOperator(w.nodes[2].Load().config(w.enforcer())))
	shown := func(wait time.Duration) string {
		r := whole(w.stopAt(w.nodes[1], root, wait))
		return fmt.Sprint(r.Status, " ", r.Receivers[0].State)
	}

	check(w.revokeAt(w.nodes[0], root))
	receiver.hears(1, 0)
	same(t, "while an event hangs", shown(0), "unknown queued")
	receiver.status.Store(503)
	receiver.CloseClientConnections()
	receiver.hears(1, 503)
	same(t, "after one is dropped, and its repeat refused", shown(0), "unknown queued")

	receiver.status.Store(202)
	eventually(t, "it has acknowledged, and does nothing", func() bool { return shown(time.Second) == "unknown acknowledged" })
	sessions := revokedSessions(t, w.nodes[2].Load(), append(receiver.hears(1, 0), receiver.hears(2, 202)...)) // repeats keep their IDs
	same(t, "sessions", len(sessions), 2)

	must(edge.Release(ctx, child.ID, "")) // the child's event overtook its parent's
	same(t, "after its word on a part", shown(0), "unknown acknowledged")
	must(edge.Release(ctx, root.ID, ""))
	same(t, "after its word on the whole", shown(patience), "stopped enforced")
}

func (w *world) eventsIn(provider *issuermock.Provider) {
	t, before := w.t, len(w.entries(ledger.Cut))
	bind := func() {
		must(w.operator(w.nodes[1]).Grant(t.Context(), client.Terms{Name: "bot", Tools: everyTool, Subject: client.Subject{ID: "bot"}}))
	}
	push := func(m *machine, jti string, age time.Duration, status, cuts int) {
		t.Helper()
		got, text := exchange(t, http.MethodPost, m.Load().config("").URL+"/signals", "application/secevent+jwt", provider.Sign(provider.Key(), "secevent+jwt", issuermock.Claims{
			"exp": nil, "aud": "gateway", "jti": jti, "sub_id": issuermock.Claims{"format": "iss_sub", "iss": provider.URL, "sub": "bot"},
			"events": issuermock.Claims{sessionRevoked: issuermock.Claims{"event_timestamp": time.Now().Add(-age).Unix()}},
		}))
		same(t, "the status, with "+text, got, status)
		same(t, "cuts", len(w.entries(ledger.Cut))-before, cuts)
	}
	bind()
	w.nodes[0].link.Reset()
	push(w.nodes[0], "second", 0, 503, 0) // not acknowledged, so it is sent again
	w.nodes[0].link.Release()
	push(w.nodes[1], "second", 0, 202, 1)
	bind()
	push(w.nodes[2], "second", 0, 202, 1)        // a repeat, at another node
	push(w.nodes[2], "first", time.Hour, 202, 1) // one that was overtaken
	push(w.nodes[1], "third", 0, 202, 2)
}

// The holder reaches only a node that is cut off.
func aLeaseHolderIsPartitioned(t *testing.T) {
	w := newFleet(t, fleetOptions{})
	g, token, near := w.mandate(), w.enforcer(), w.nodes[0]
	var admitsUntil time.Time
	renew := func() bool {
		asked, form := time.Now(), strings.NewReader(url.Values{"token": {g.Token}}.Encode())
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, near.Load().config("").URL+"/v1/oauth/introspect", form))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.SetBasicAuth("edge", token)
		response, err := http.DefaultClient.Do(r)
		check(err)
		defer response.Body.Close()
		var answer struct {
			Active    bool
			ExpiresIn int `json:"expires_in"`
		}
		if check(json.NewDecoder(response.Body).Decode(&answer)); answer.Active {
			admitsUntil = asked.Add(time.Duration(answer.ExpiresIn) * time.Second)
		}
		return answer.Active
	}
	shown := func(wait time.Duration) string {
		r := whole(w.stopAt(w.nodes[1], g, wait))
		return fmt.Sprint(r.Status, " ", r.Leases[0].State)
	}

	same(t, "leased", renew(), true)
	near.link.Reset()
	same(t, "at the cut", shown(0), "incomplete open")
	same(t, "renewed by a node that has not seen the cut", renew(), false)
	eventually(t, "the lease has lapsed", func() bool {
		got := shown(8 * time.Second)
		if got != "incomplete open" {
			same(t, "once it has run out", got, "unknown lapsed")
		}
		return got != "incomplete open"
	})
	if lapsed := w.entries(ledger.Lapse)[0].Time; lapsed.Before(admitsUntil) {
		t.Errorf("the lease was called lapsed at %v, but its holder admits calls until %v", lapsed, admitsUntil)
	}

	near.link.Release()
	w.recovered()
	same(t, "renewed after the partition", renew(), false)
	must(must(client.NewOperator(near.Load().config(token))).Release(t.Context(), g.ID, "drained"))
	same(t, "after its holder's word", shown(patience), "stopped released")
}
