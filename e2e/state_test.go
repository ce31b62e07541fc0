package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// loseDatabase leaves the deployment its keys and its kept folder.
func (d *deployment) loseDatabase() {
	for _, file := range must(filepath.Glob(filepath.Join(d.dir, ".proviso", "proviso.db*"))) {
		check(os.Remove(file))
	}
	if d.postgres != "" {
		d.postgres = pgtest.New(d.t)
		d.edit()
	}
}

func TestARestoredStateSendsNothingUntilItIsRecovered(t *testing.T) {
	d := deploy(t)
	g, revoked, live := d.serve(), d.grant(), d.grant()
	g.agent(live).lookUp()
	stopped := d.grant()
	d.ok("stop", stopped.ID)
	d.ok("report", stopped.ID)
	mentions(t, d.ok("state", "backup", "monday"), "keys are NOT in it")
	g.agent(live).pay("")
	d.ok("mandate", "revoke", revoked.ID)
	g.kill()
	d.loseDatabase()
	mentions(t, d.ok("state", "restore", "monday"), "state recover")

	g = d.serve()
	mentions(t, g.probe("/readyz"), "503", "restored")
	g.agent(revoked).call("note", `{}`, "state_unavailable")
	d.no("proviso state recover", "doctor")
	mentions(t, d.ok("state", "recover"), "Revoked again", revoked.ID)
	eventually(t, "it is ready", func() bool { return g.probe("/readyz") == "200 ok" })
	g.agent(live).pay("fact_missing") // the look-up was spent in what is lost
	d.bank.want("note", 0)
	d.bank.want("pay", 1)
	d.no("nothing to recover", "state", "recover")
	d.no("this report is out of date", "report", stopped.ID)

	out, status := d.run("stop", revoked.ID, "--wait", "0s", "--json")
	same(t, "the stop's exit status", status, 1)
	mentions(t, out, `"status":"unknown"`, "restored or rolled back")
	_, name, _ := strings.Cut(out, `begins with \"`)
	name, _, _ = strings.Cut(name, `\"`)
	d.edit("version: 1\nlisten", "version: 1\nexclusions: ['"+name+" the bank has been checked']\nlisten")
	d.ok("stop", revoked.ID, "--out", "report")
	d.ok("verify", "report")
}

func TestAStopOnAnUnrecoveredStateIsNotStopped(t *testing.T) {
	d := deploy(t)
	m := d.grant()
	d.ok("state", "backup", "--keys", "monday")
	d.loseDatabase()
	check(os.RemoveAll(filepath.Join(d.dir, ".proviso")))
	d.ok("state", "restore", "monday")
	mentions(t, d.ok("mandate", "list"), "warning", "state recover")
	d.no("has not been recovered", "stop", m.ID, "--wait", "0s")
}

func TestAMoveToPostgresCarriesOn(t *testing.T) {
	t.Parallel()
	d := deployOn(t, "")
	g, m := d.serve(), d.grant()
	g.agent(m).call("add_payee", `{}`, "review_pending")
	d.ok("review", "approve", d.pending())
	g.kill()
	checkpoint := d.ok("ledger", "checkpoint")
	d.write("old.yaml", string(must(os.ReadFile(filepath.Join(d.dir, "proviso.yaml")))))

	d.postgres = pgtest.New(t)
	d.edit()
	d.ok("state", "move")
	same(t, "the checkpoint", d.ok("ledger", "checkpoint"), checkpoint)
	d.serve().agent(m).call("add_payee", `{}`, "")
	out, status := d.run("-c", "old.yaml", "mandate", "revoke", m.ID)
	same(t, "the status of a cut in the old file", status, 2)
	mentions(t, out, "has moved to")
}
