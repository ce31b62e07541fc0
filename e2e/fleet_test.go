package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// fleet is what a world has on PostgreSQL: three gateways, each with a folder of its
// own, and its own way to the database. Commands reach the database directly.
type fleet struct {
	db    *pgtest.Server
	nodes [3]*machine
	admin func(*process) *client.Operator
	turn  int
}

// machine is where a node runs, with the process that it has now.
type machine struct {
	atomic.Pointer[process]
	dir  string
	link *pgtest.Proxy
}

// fleetOptions are how a fleet differs from the usual.
type fleetOptions struct {
	db      *pgtest.Server // by default the shared one
	control string
	timeout string // of a payment
	config  string // further keys
	clocks  bool   // the nodes are of the build whose clock can be stepped
}

// vaultConfig is the same sink again, behind a fence.
const vaultConfig = `  vault:
    base_url: %s
    timeout: %s
    fence: true
    operations:
      fenced: {method: POST, path: /fenced/plain}
      find:   {method: GET, path: "/fenced/{key}"}
    settled_by:
      fenced: {tool: find, args: '{"key": key}', applied: status == 200, rejected: status == 404}
`

func newFleet(t *testing.T, o fleetOptions) *world {
	needPauses(t)
	if o.db == nil {
		o.db = pgtest.Shared(t)
	}
	if o.timeout == "" {
		o.timeout = "10m"
	}
	w := worldOn(t, o.db.New(t), o.control)
	w.write("proviso.yaml", fmt.Sprintf(sinkConfig+vaultConfig, w.sink.url, o.timeout, w.sink.url, o.timeout)+o.config)
	w.write("policy.yaml", sinkPolicy+"  - {name: fenced, tools: [vault/fenced], allow: true}\n")
	w.sink.trust(w.ok("key", "show", "fence"))
	w.fleet = &fleet{db: o.db, admin: w.administrator()}
	for i := range w.nodes {
		m := &machine{dir: filepath.Join(w.dir, fmt.Sprint("node", i)), link: o.db.Proxy(t)}
		check(os.MkdirAll(filepath.Join(m.dir, ".proviso"), 0o700))
		for _, shared := range []string{"policy.yaml", ".proviso/keys"} {
			check(os.Symlink(filepath.Join(w.dir, shared), filepath.Join(m.dir, shared)))
		}
		m.write("proviso.yaml", m.link.Via(w.configuration()))
		cmd := w.serveCommand()
		if o.clocks {
			cmd.Path = unguarded(t)
		}
		w.nodes[i] = m
		w.replace(m, cmd)
	}
	return w
}

func (w *world) configuration() string {
	return string(must(os.ReadFile(filepath.Join(w.dir, "proviso.yaml"))))
}

func (m *machine) write(name, text string) {
	path := filepath.Join(m.dir, name)
	check(os.WriteFile(path+".new", []byte(text), 0o600))
	check(os.Rename(path+".new", path))
}

func (m *machine) agent(g grant) agent { return m.Load().agent(g) }

func (m *machine) stepClock(offset time.Duration) { m.write(clockFile, offset.String()) }

// replace kills a machine's node, if it runs, and starts another.
func (w *world) replace(m *machine, cmd *exec.Cmd) *process {
	if old := m.Load(); old != nil {
		old.kill()
	}
	cmd.Dir = m.dir
	m.Store(w.listen(cmd))
	return m.Load()
}

func (w *world) restart(m *machine) { w.replace(m, w.serveCommand()) }

func (w *world) faulty(m *machine, f fault) *process {
	return w.replace(m, w.play("node", string(must(json.Marshal(f)))))
}

// node starts a gateway with a fault. In a fleet it takes the last one's place.
func (w *world) node(f fault) *process {
	if w.fleet == nil {
		return w.deployment.node(f)
	}
	return w.faulty(w.nodes[len(w.nodes)-1], f)
}

func (w *world) operator(m *machine) *client.Operator { return w.admin(m.Load()) }

var everyTool = []string{"bank/*", "vault/*"}

// mandate grants one through the second node, which the tests leave in good health.
func (w *world) mandate() grant {
	m := must(w.operator(w.nodes[1]).Grant(w.t.Context(), client.Terms{Name: "agent", Tools: everyTool}))
	return grant{m.ID, m.Token}
}

func (w *world) revokeAt(m *machine, g grant) error {
	_, err := w.operator(m).Revoke(w.t.Context(), g.ID, client.Remark{})
	if err == nil {
		w.noteCut(g.ID)
	}
	return err
}

func (w *world) stopAt(m *machine, g grant, wait time.Duration) client.StopReport {
	r := must(w.operator(m).Stop(w.t.Context(), g.ID, client.StopRequest{WaitSeconds: wait.Seconds()}))
	w.noteReport(g.ID, r.Status, r.Entry)
	return r
}

// outline is a report's status, and the dispositions of its items.
func outline(r client.StopReport) string {
	words := []string{r.Status}
	for _, item := range r.Items {
		words = append(words, item.Disposition)
	}
	return strings.Join(words, " ")
}

// recovered waits until each node has found its way back by itself, and pays.
func (w *world) recovered() {
	w.t.Helper()
	for _, m := range w.nodes {
		var g client.Mandate
		eventually(w.t, "a node pays again", func() bool {
			var err error
			g, err = w.operator(m).Grant(w.t.Context(), client.Terms{Name: "probe", Tools: everyTool})
			return err == nil && receive(w.t, m.agent(grant{g.ID, g.Token}).begin(w.t.Context(), "pay", order(g.ID, ""))).code == ""
		})
	}
}

// refusedEverywhere requires that no node pays under a mandate, and that each gives one of the codes.
func (w *world) refusedEverywhere(g grant, codes ...string) {
	w.t.Helper()
	for _, m := range w.nodes {
		w.refusedAt(m, g, codes...)
	}
}

func (w *world) refusedAt(m *machine, g grant, codes ...string) {
	w.t.Helper()
	r := receive(w.t, m.agent(g).begin(w.t.Context(), "pay", order("refused", "")))
	if w.paid("refused", 0); !slices.Contains(codes, r.code) {
		w.t.Fatalf("got the code %q, want one of %q: %.600s", r.code, codes, r.raw)
	}
}

// What a node says when it refuses. One that cannot even read a token answers in HTTP.
const (
	revoked     = client.CodeMandateRevoked
	unavailable = client.CodeStateUnavailable
	unreadable  = "protocol error"
)

// What a node sends to the database.
const (
	anIntent  = `"kind":"intent"`
	anOutcome = `"kind":"outcome"`
	aCut      = `"kind":"cut"`
	itsCommit = "COMMIT"
)
