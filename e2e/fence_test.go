package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/demo/bank"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/verify"
)

const fencedConfig = `version: 1
listen: 127.0.0.1:0
servers:
  bank:
    url: %s
    fence: %v
    settled_by:
      pay: {tool: payment_status, args: '{"key": key}', applied: result.state == "paid", rejected: result.state == "none"}
`

const forty = `{"customer":"acme","amount":40}`

// fencedBank is a deployment in front of the example bank, over HTTP.
func fencedBank(t *testing.T) (w *world, url string) {
	t.Parallel()
	w = &world{deployment: &deployment{t: t, dir: t.TempDir()}}
	w.write("proviso.yaml", "version: 1\n")
	w.write("policy.yaml", "version: 1\nrules: [{name: payments, tools: [bank/pay], allow: true}]\n")
	key := strings.TrimSpace(w.ok("key", "show", "fence"))
	url = w.listen(w.command("demo", "bank", "book.jsonl", "--fence", key, "--listen", "127.0.0.1:0")).url
	w.write("proviso.yaml", fmt.Sprintf(fencedConfig, url, true))
	return w, url
}

func (w *world) booked(want int) {
	w.t.Helper()
	same(w.t, "the bank's payments", len(must(bank.Payments(filepath.Join(w.dir, "book.jsonl")))), want)
}

// At a plain server the same payment lands: see TestPausedAfterTheCommit.
func TestAFenceRefusesASenderThatWasPausedAfterItsLastCheck(t *testing.T) {
	needPauses(t)
	w, _ := fencedBank(t)
	m, g := w.grant(), w.node(fault{Pause: broker.Permit})
	paying := g.agent(m).begin(t.Context(), "pay", forty)
	resume := g.pause()

	w.stop(m.ID, "0s", "incomplete", "pending")
	out := w.ok("stop", m.ID, "--wait", "1m", "--out", "incident") // with no other gateway to ask for it
	mentions(t, strings.Join(strings.Fields(out), " "), "STOPPED", "rests on a server's fence", "clock margin of 2s", "rejected, known by a look-up")
	w.ok("verify", "incident", "--key", strings.TrimSpace(w.ok("ledger", "key")))

	resume()
	receive(t, paying)
	eventually(t, "the refusal is recorded", func() bool { return len(w.entries(ledger.Late)) == 1 })
	w.booked(0)
	w.stop(m.ID, "30s", "stopped", "completed_after_cut")
}

func TestAFencedAPIRefusesARequestThatWasHeldOnItsWay(t *testing.T) {
	t.Parallel()
	w := &world{deployment: &deployment{t: t, dir: t.TempDir()}}
	w.write("proviso.yaml", "version: 1\n")
	fence := must(verify.NewFence("bank", w.ok("key", "show", "fence")))
	var paid atomic.Bool
	arrived := make(chan struct{})
	held, release := context.WithCancel(t.Context())
	defer release()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost {
			close(arrived)
			<-held.Done()
		}
		if err := fence.Accept(r, body, func(verify.Permit) error { paid.CompareAndSwap(false, r.Method == http.MethodPost); return nil }); err != nil {
			verify.Refuse(w, err)
		} else if !paid.Load() {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(api.Close)
	w.write("policy.yaml", sinkPolicy)
	w.write("proviso.yaml", strings.NewReplacer("    idempotent:", "    fence: true\n    idempotent:", "applied: status", "rejected: status == 404, applied: status").
		Replace(fmt.Sprintf(sinkConfig, api.URL, "10m")))

	m := w.grant()
	w.queue(w.gateway().holder(m), "traceable", "rent", "", atOnce)
	receive(t, arrived)
	w.stop(m.ID, "1m", "stopped", "completed_after_cut")
	release()
	eventually(t, "the refusal is recorded", func() bool { return len(w.entries(ledger.Late)) == 1 })
	same(t, "paid", paid.Load(), false)
}

func TestAFencedBankPaysOnlyWithAPermit(t *testing.T) {
	w, url := fencedBank(t)
	m, g := w.grant(), w.gateway()
	g.agent(m).call("pay", forty, "")
	w.booked(1)

	w.ok("key", "replace", "fence") // of which the bank has not heard
	g.agent(m).call("pay", forty, "server_unavailable")
	eventually(t, "the log says why", func() bool { return strings.Contains(g.logged(), "refused the permit as invalid") })
	g.kill()
	check(os.Remove(must(filepath.Glob(filepath.Join(w.dir, ".proviso", "keys", "fence-*")))[0]))
	if out, status := w.run("serve"); status != 2 || !strings.Contains(out, "proviso key replace fence") {
		t.Errorf("without the key, exit status %d: %s", status, out)
	}

	w.write("proviso.yaml", fmt.Sprintf(fencedConfig, url, false))
	w.gateway().agent(m).call("pay", forty, "server_unavailable")
	w.booked(1)
}

func TestALookUpFindsWhatAFencedBankPaid(t *testing.T) {
	w, _ := fencedBank(t)
	m, g := w.grant(), w.node(fault{Kill: broker.Dispatch})
	_, _ = g.holder(m).Propose(t.Context(), client.Proposal{Tool: "bank/pay", Args: []byte(forty)}) // it may die before it answers
	receive(t, g.ended)
	mentions(t, w.ok("stop", m.ID, "--wait", "1m"), "applied, known by a look-up")
	w.booked(1)
}

func TestAStopWaitsForAnEnforcersRelease(t *testing.T) {
	w := newWorld(t, "")
	m, g := w.grant(), w.node(fault{Clock: -time.Hour}) // by any other clock, its leases are long over
	token := w.credential("edge", "enforcer")
	active := func() bool {
		form := strings.NewReader(url.Values{"token": {m.Token}}.Encode())
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, g.config("").URL+"/v1/oauth/introspect", form))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.SetBasicAuth("edge", token)
		response, err := http.DefaultClient.Do(r)
		check(err)
		defer response.Body.Close()
		var answer struct{ Active bool }
		check(json.NewDecoder(response.Body).Decode(&answer))
		return answer.Active
	}
	same(t, "active", active(), true)
	w.no("Leases (1)", "stop", m.ID, "--wait", "0s")
	same(t, "the lease", string(w.report(m.ID).Leases[0].State), "open")
	same(t, "active after the cut", active(), false)

	stopping := w.start(w.command("stop", m.ID, "--wait", "1h"))
	eventually(t, "the stop is under way", func() bool { return len(w.entries(ledger.Incident)) == 2 })
	edge := must(client.NewOperator(g.config(token)))
	for _, lease := range gathered(edge.Unreleased(t.Context())) {
		must(edge.Release(t.Context(), lease.Mandate, "drained"))
	}
	receive(t, stopping.ended)
	mentions(t, w.ok("report", m.ID), "STOPPED", "released by its holder")
}
