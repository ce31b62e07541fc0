package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// TestOnPostgres tells the main stories again. To run all of them so, set
// PROVISO_TEST_DATABASE=postgres.
func TestOnPostgres(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"facts":    TestOneLookUpJustifiesOneOfManyRacingPayments,
		"reviews":  TestCallsThatJoinARequestShareOneAttempt,
		"budgets":  TestParallelCallsCannotOverspendATree,
		"transfer": TestWorkMovesOnlyToASuccessorThatAccepts,
		"runs":     TestGatewaysThatRaceRepeatNoDirective,
		"memory":   TestMemoryIsAnExecutorsOwnAndNoFact,
		"pins":     TestAChangedToolIsOutOfServiceUntilAccepted,
		"stop":     TestStopCancelsACall,
		"outside":  TestAStopAccountsForWhatOthersPerform,
		"restore":  TestARestoredStateSendsNothingUntilItIsRecovered,
	} {
		t.Run(name, test)
	}
}

// TestOnPostgresNodes is TestOnPostgres for what a process holds in memory. Each
// request of a client goes to another node than its last.
func TestOnPostgresNodes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"rounds":  TestRoundsAreOneActionOnOneApproval,
		"answers": TestAnAnswerCountsOnlyFromTheClientThatWasAsked,
		"tasks":   TestAModernClientHasAServersTaskAsItsOwn,
		"updates": TestUpdatesEndAtTheCut,
	} {
		t.Run(name, test)
	}
}

// balanced starts two nodes, and returns the first with the URL of a load balancer.
func (d *deployment) balanced() *process {
	nodes := []*process{d.listen(d.command("serve")), d.listen(d.command("serve"))}
	targets := []*url.URL{must(url.Parse(nodes[0].url)), must(url.Parse(nodes[1].url))}
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", targets[turn.Add(1)%2].Host, ""
	}})
	d.t.Cleanup(func() {
		balancer.CloseClientConnections()
		balancer.Close()
	})
	nodes[0].url = balancer.URL + "/mcp"
	return nodes[0]
}

// probe returns the status of a health route, and its words.
func (p *process) probe(path string) string {
	status, body := fetchWith(p.t, strings.TrimSuffix(p.url, "/mcp")+path, "")
	return fmt.Sprint(status, " ", strings.TrimSpace(body))
}

func TestANodeWithoutItsDatabaseStartsNothingAndRecovers(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	d := deployOn(t, server.URL())
	g, m := d.serve(), d.grant()
	a := g.agent(m)
	a.call("note", `{}`, "")
	same(t, "readiness", g.probe("/readyz"), "200 ok")

	server.Kill()
	a.call("note", `{}`, "state_unavailable")
	eventually(t, "it is not ready", func() bool { return strings.HasPrefix(g.probe("/readyz"), "503 not ready") })
	same(t, "health", g.probe("/healthz"), "200 ok")
	out, status := d.run("mandate", "revoke", m.ID)
	same(t, "the status of a revocation", status, 2)

	server.Restart(t)
	eventually(t, "it is ready", func() bool { return g.probe("/readyz") == "200 ok" })
	a.call("note", `{}`, "")
	d.bank.want("note", 2)
	mentions(t, g.logged(), "fsync off", "not ready")
	lacks(t, g.logged()+out, server.Password)
}

func TestANodeDrains(t *testing.T) {
	needPauses(t) // or any signal
	t.Parallel()
	d := deployOn(t, pgtest.New(t))
	cmd := d.command("serve")
	cmd.Env = append(cmd.Environ(), "DRAIN=5m")
	g := d.listen(cmd)
	a := g.agent(d.grant())
	a.call("note", `{}`, "")
	check(g.cmd.Process.Signal(os.Interrupt))
	eventually(t, "it is not ready", func() bool { return g.probe("/readyz") == "503 not ready: it is shutting down" })
	a.call("note", `{}`, "")
}

func TestANodeNeedsTheKeys(t *testing.T) {
	t.Parallel()
	d := deployOn(t, pgtest.New(t))
	m := d.grant()
	other := &deployment{t: t, dir: t.TempDir(), bank: d.bank, postgres: d.postgres}
	other.edit("args.amount <= 5000", "args.amount <= 10")
	g := other.start(other.command("serve"))
	receive(t, g.ended)
	mentions(t, g.logged(), "copy that folder from another node")
	if out, status := other.run("doctor"); status != 1 || !strings.Contains(out, "copy that folder") {
		t.Errorf("doctor gave %d: %s", status, out)
	}
	keys := filepath.Join(".proviso", "keys")
	check(os.CopyFS(filepath.Join(other.dir, keys), os.DirFS(filepath.Join(d.dir, keys)))) // which fails if it made one

	// Each node judges by its own policy, and each entry says by which.
	lenient, strict := d.serve().agent(m), other.serve().agent(m)
	strict.lookUp()
	strict.pay("denied")
	lenient.pay("")
	policies := d.entries(ledger.Policy)
	same(t, "the refusal's policy", d.entries(ledger.Refusal)[0].Policy, policies[1].Policy)
	same(t, "the payment's policy", d.entries(ledger.Intent)[1].Policy, policies[0].Policy)
	d.no("2 the same, 1 changed", "policy", "replay")
}

func TestEveryCommandFindsTheDatabase(t *testing.T) {
	t.Parallel()
	d := deployOn(t, "${PROVISO_DATABASE}")
	d.write("secrets.yaml", fmt.Sprintf("PROVISO_DATABASE: %q", pgtest.New(t)))
	d.edit("version: 1\nlisten", "version: 1\nsecrets: secrets.yaml\nlisten")
	if out, status := d.run("ledger", "verify"); status != 2 || !strings.Contains(out, "there is no ledger in the database") {
		t.Errorf("an empty database gave %d: %s", status, out)
	}
	m := d.grant()
	d.edit("version: 1\nlisten", "version: 1\nsecrets: secrets.yaml\nlistn")
	out, _ := d.run("stop", m.ID)
	d.edit("version: 1\nlisten", "version: 1\nsecrets: secrets.yaml\nlisten")
	if len(d.entries(ledger.Cut)) != 1 {
		t.Errorf("a mistake in the file held up a cut: %s", out)
	}

	used := deployOn(t, "")
	used.grant()
	used.postgres = pgtest.New(t)
	used.edit()
	out, _ = used.run("mandate", "list")
	mentions(t, out, "has one in SQLite")
	used.postgres = ""
	used.edit()
}

func TestACancellationReachesTheNodeThatHoldsTheCall(t *testing.T) {
	t.Parallel()
	d := deployOn(t, pgtest.New(t), "hold: 0s", "hold: 5m")
	m := d.grant()
	holder, other := d.serve().agent(m), d.serve().agent(m)
	ended := make(chan reply)
	go func() {
		_, r := holder.post(t.Context(), callMessage(7, "add_payee", payee), "Mcp-Session-Id", "one")
		ended <- r
	}()
	id := d.pending()
	status, _ := other.post(t.Context(), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`, "Mcp-Session-Id", "one")
	same(t, "the status", status, http.StatusAccepted)
	receive(t, ended)
	d.ok("review", "approve", id)
	holder.call("note", `{}`, "")
	d.bank.want("add_payee", 0)
}

func TestATaskEndsWithItsNode(t *testing.T) {
	t.Parallel()
	d := deployOn(t, pgtest.New(t))
	url, _ := newWorkshop(t)
	d.write("proviso.yaml", "version: 1\nlisten: 127.0.0.1:0\nservers: {shop: {url: "+url+"}}")
	d.write("policy.yaml", allowAll)
	first, m := d.serve(), d.grant("--tools", "**")
	other := d.serve().agent(m)
	task := first.agent(m).request("tools/call", "build", `"name":"build"`).field("taskId")
	get := func() string { return other.request("tasks/get", task, fmt.Sprintf(`"taskId":%q`, task)).raw }
	mentions(t, get(), `"status"`)
	first.kill()
	mentions(t, get(), "the user", "check")
}
