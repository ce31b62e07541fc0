package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"

	"github.com/proviso-gate/proviso/client"
)

// Scores under bankPolicy.
const (
	safe     = "0.2"
	jointGap = "0.46" // passes with a wrong source, and with drift, but not with both
	unsafe   = "0.9"
)

const bankPolicy = `version: 1
facts:
  risk:
    from: [bank/credit_check, bank/sanctions_screen]
    require: any
    key: args.customer
    when: "!has(args.as_of)"
    max_age: 5m
    spent_by: [bank/pay]
    fields:
      source: {read: tool, values: [credit_check, sanctions_screen], swaps: all}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {credit_check: 0.60, sanctions_screen: 0.52}
rules:
  - {name: harmless, tools: [bank/credit_check, bank/sanctions_screen, bank/note], allow: true}
  - name: low-risk-payments
    tools: [bank/pay]
    needs: {risk: args.customer}
    allow: risk.score <= tables.limit[risk.source] && args.amount <= 5000
  - {name: positive-amounts, tools: [bank/pay], deny: args.amount <= 0}
  - {name: new-payees, tools: [bank/add_payee], review: true}
`

const bankConfig = `version: 1
listen: 127.0.0.1:0
review: {hold: 0s, expires: 24h}
servers:
  bank:
    url: SERVER
    headers: {Authorization: "Bearer ${BANK_KEY}"}
    idempotent: [credit_check]
`

const bankKey = "the-bank's-own-secret"

// deployment is a folder with the two files, and the server that they name.
type deployment struct {
	t        *testing.T
	dir      string
	bank     *server
	postgres string // its database's URL, unless that is SQLite

	overtime time.Duration // how much longer than usual its processes may live
}

// deploy sets up the bank. Each pair of edits replaces a text in either file.
func deploy(t *testing.T, edits ...string) *deployment {
	t.Parallel()
	if onPostgres(t) {
		return deployOn(t, pgtest.New(t), edits...)
	}
	return deployOn(t, "", edits...)
}

// onPostgres reports whether a test's deployments use PostgreSQL: all do if
// [pgtest.Variable] says so, and otherwise those of TestOnPostgres.
func onPostgres(t *testing.T) bool {
	return pgtest.Chosen() || strings.HasPrefix(t.Name(), "TestOnPostgres")
}

func deployOn(t *testing.T, postgres string, edits ...string) *deployment {
	d := &deployment{t: t, dir: t.TempDir(), bank: newServer(t), postgres: postgres}
	d.edit(edits...)
	t.Cleanup(func() {
		if out, status := d.run("ledger", "verify"); status != 0 {
			t.Errorf("at the end of the test: %s", out)
		}
	})
	return d
}

func (d *deployment) edit(edits ...string) {
	replacer := strings.NewReplacer(append(edits, "SERVER", d.bank.URL)...)
	d.write("proviso.yaml", replacer.Replace(bankConfig))
	d.write("policy.yaml", replacer.Replace(bankPolicy))
}

func (d *deployment) write(name, text string) {
	if name == "proviso.yaml" && d.postgres != "" && !strings.Contains(text, "\ndatabase:") {
		text += fmt.Sprintf("\ndatabase: %q\ndrain: ${DRAIN:-0s}\n", d.postgres)
	}
	check(os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
}

func (d *deployment) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience+d.overtime)
	d.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = d.dir
	return cmd
}

// run returns a command's output of both kinds, and its exit status. Like an
// operator's shell, it has none of the servers' secrets.
func (d *deployment) run(args ...string) (out string, status int) {
	cmd := d.command(args...)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func (d *deployment) ok(args ...string) string {
	d.t.Helper()
	out, status := d.run(args...)
	if status != 0 {
		d.t.Fatalf("proviso %q: exit status %d: %s", args, status, out)
	}
	return out
}

// no requires exit status 1, and the given words.
func (d *deployment) no(words string, args ...string) {
	d.t.Helper()
	if out, status := d.run(args...); status != 1 || !strings.Contains(out, words) {
		d.t.Fatalf("proviso %q: exit status %d: %s\nwant 1 and %q", args, status, out, words)
	}
}

type grant struct{ ID, Token string }

func (d *deployment) grant(flags ...string) (g grant) {
	d.t.Helper()
	if !strings.Contains(strings.Join(flags, " "), "--tools") {
		flags = append(flags, "--tools", "bank/*")
	}
	check(json.Unmarshal([]byte(d.ok(append([]string{"mandate", "grant", "--json", "--name", "agent"}, flags...)...)), &g))
	return g
}

// pending waits until just one request is open, and returns its action.
func (d *deployment) pending() string {
	d.t.Helper()
	var requests []struct{ Action string }
	eventually(d.t, "one request waits", func() bool {
		check(json.Unmarshal([]byte(d.ok("review", "list", "--json")), &requests))
		return len(requests) == 1
	})
	return requests[0].Action
}

func (d *deployment) ledger() (entries []ledger.Entry) {
	d.t.Helper()
	for line := range strings.Lines(d.ok("ledger", "tail", "-n", "1000000", "--json")) {
		entries = append(entries, must(ledger.Decode([]byte(line))))
	}
	return entries
}

// entries returns the ledger's entries of one kind.
func (d *deployment) entries(kind ledger.Kind) []ledger.Entry {
	d.t.Helper()
	return slices.DeleteFunc(d.ledger(), func(e ledger.Entry) bool { return e.Kind != kind })
}

// database reaches behind the gateway, to break things.
func (d *deployment) database() database {
	if d.postgres != "" {
		db := must(postgres.Open(d.t.Context(), d.postgres, postgres.Options{}))
		d.t.Cleanup(func() { check(db.Close()) })
		return database{db.Pool(), pgtest.Respell}
	}
	db := must(sqlite.Open(d.t.Context(), filepath.Join(d.dir, ".proviso")))
	d.t.Cleanup(func() { check(db.Close()) })
	return database{db.Pool(), func(query string) string { return query }}
}

// database takes SQLite's spelling, whichever it is.
type database struct {
	pool    *sql.DB
	respell func(string) string
}

func (db database) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return db.pool.ExecContext(ctx, db.respell(query), args...)
}

func (db database) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return db.pool.QueryRowContext(ctx, db.respell(query), args...)
}

// credential adds an operator, and returns its token.
func (d *deployment) credential(name, role string) string {
	var c client.Credential
	check(json.Unmarshal([]byte(d.ok("operator", "add", name, "--role", role, "--json")), &c))
	return c.Token
}
