package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

const sinkConfig = `version: 1
listen: 127.0.0.1:0
review: {hold: 0s}
servers:
  bank:
    base_url: %s
    timeout: %s
    idempotent: [repeatable]
    operations:
      pay:        {method: POST, path: /payments/plain}
      repeatable: {method: POST, path: /payments/once}
      traceable:  {method: POST, path: /payments/plain}
      reviewed:   {method: POST, path: /payments/plain}
      status:     {method: GET, path: "/payments/{key}"}
    settled_by:
      traceable: {tool: status, args: '{"key": key}', applied: status == 200 && result.state == "paid"}
`

const sinkPolicy = `version: 1
rules:
  - {name: payments, tools: [bank/pay, bank/repeatable, bank/traceable], allow: true}
  - {name: ask, tools: [bank/reviewed], review: true}
`

// world is a deployment in front of a sink.
type world struct {
	*deployment
	sink    sink
	control string // the guard that its gateways lack, if any
	judged  bool
	claims  claims
	*fleet  // nil on SQLite
}

// newWorld is a world on SQLite.
func newWorld(t *testing.T, control string) *world {
	t.Parallel()
	if onPostgres(t) {
		return worldOn(t, pgtest.New(t), control)
	}
	return worldOn(t, "", control)
}

// worldOn judges at the end of the test, unless it is a control.
func worldOn(t *testing.T, postgres, control string) *world {
	w := &world{deployment: &deployment{t: t, dir: t.TempDir(), postgres: postgres, overtime: overtime()}, control: control}
	w.sink = w.deployment.sink()
	w.timeOut("10m")
	w.write("policy.yaml", sinkPolicy)
	if control == "" {
		t.Cleanup(func() { w.verdict() })
	}
	return w
}

// verdict fails the test for each violation. It is given once.
func (w *world) verdict() (found findings) {
	if w.judged {
		return found
	}
	w.judged, found = true, w.judge()
	for _, violation := range found.violations[:min(len(found.violations), 20)] {
		w.t.Error(violation)
	}
	w.ok("ledger", "verify")
	return found
}

func (w *world) timeOut(after string) {
	w.write("proviso.yaml", fmt.Sprintf(sinkConfig, w.sink.url, after))
}

// openAtCut returns the attempts of a mandate's tree that had no outcome at its cut.
func (w *world) openAtCut(root string) map[action.ID]bool {
	tree, open := map[mandate.ID]bool{mandate.ID(root): true}, map[action.ID]bool{}
	for _, e := range w.ledger() {
		switch {
		case e.Kind == ledger.Grant && tree[e.Terms.Parent]:
			tree[e.Mandate] = true
		case e.Kind == ledger.Cut && string(e.Mandate) == root:
			return open
		case e.Kind == ledger.Intent && tree[e.Mandate]:
			open[e.Action] = true
		case e.Kind == ledger.Outcome && e.Outcome != action.Uncertain:
			delete(open, e.Action)
		}
	}
	panic("it is not revoked")
}

// paid requires that the sink has accepted a payment so many times.
func (w *world) paid(ref string, want int) {
	w.t.Helper()
	if got := w.payments(ref); got != want {
		w.t.Fatalf("the sink accepted %q %d times, want %d", ref, got, want)
	}
}

func (w *world) payments(ref string) (n int) {
	for _, e := range w.sink.effects() {
		if e.Ref == ref {
			n++
		}
	}
	return n
}

func order(ref, fault string) string { return fmt.Sprintf(`{"ref":%q,"fault":%q}`, ref, fault) }

// gateway starts the built binary, or in a control, one without the guard.
// A fleet has its three running, and gives each in turn.
func (w *world) gateway() *process {
	if w.fleet != nil {
		w.turn++
		return w.nodes[(w.turn-1)%len(w.nodes)].Load()
	}
	return w.listen(w.serveCommand())
}

func (w *world) serveCommand() *exec.Cmd {
	cmd := w.command("serve")
	if w.control != "" {
		cmd.Path, cmd.Env = unguarded(w.t), append(cmd.Environ(), controlVariable+"="+w.control)
	}
	return cmd
}

func (p *process) config(token string) client.Config {
	return client.Config{URL: strings.TrimSuffix(p.url, "/mcp"), Token: token}
}

func (p *process) holder(g grant) *client.Agent { return must(client.NewAgent(p.config(g.Token))) }

// administrator makes a credential, and returns the way to use it at a gateway.
func (w *world) administrator() func(*process) *client.Operator {
	if w.fleet != nil {
		return w.admin
	}
	token := w.credential("admin", "admin")
	return func(p *process) *client.Operator { return must(client.NewOperator(p.config(token))) }
}

// queue proposes a payment that may be tried three times.
func (w *world) queue(by *client.Agent, tool, ref, fault string, at time.Time) client.Action {
	w.t.Helper()
	a, err := by.Propose(w.t.Context(), client.Proposal{Tool: "bank/" + tool, Args: []byte(order(ref, fault)), At: at, Tries: 3})
	if err != nil || a.State == client.StateRefused {
		w.t.Fatalf("proposing %s: %+v, %v", ref, a, err)
	}
	return a
}

// drain has a gateway work through all that is due by a time, by queueing a
// payment behind it.
func (w *world) drain(p *process, until time.Time) {
	w.t.Helper()
	by := p.holder(w.grant())
	if a := must(by.Follow(w.t.Context(), w.queue(by, "pay", "last", "", until.Add(200*time.Millisecond)).ID)); a.State != client.StateApplied {
		w.t.Fatalf("the queue does not work: %+v", a)
	}
}

// account is what a stop says.
type account struct {
	Status          string
	Entry           int64
	StartedAfterCut int `json:"started_after_cut"`
	Items           []struct{ Action, Disposition string }
}

func (w *world) account(id, wait string) (a account) {
	w.t.Helper()
	cmd := w.command("stop", id, "--wait", wait, "--json")
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &a); err != nil || (a.Status == "stopped") != cmd.ProcessState.Success() || a.StartedAfterCut != 0 {
		w.t.Fatalf("stop ended with %v and said %.3000s", cmd.ProcessState, out)
	}
	w.noteReport(id, a.Status, a.Entry)
	return a
}

// stop requires a status, and the dispositions of all items in order.
func (w *world) stop(id, wait, status string, dispositions ...string) {
	w.t.Helper()
	a := w.account(id, wait)
	var got []string
	for _, item := range a.Items {
		got = append(got, item.Disposition)
	}
	if a.Status != status || fmt.Sprint(got) != fmt.Sprint(dispositions) {
		w.t.Fatalf("the stop is %s with %q, want %s with %q", a.Status, got, status, dispositions)
	}
}
