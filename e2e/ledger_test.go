package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVerifyNamesATamperedEntry(t *testing.T) {
	d := deploy(t)
	g := d.serve()
	for range 3 {
		g.agent(d.grant()).call("note", `{}`, "")
	}
	g.kill()
	db := d.database()
	must(db.ExecContext(t.Context(), `CREATE TABLE original AS SELECT * FROM ledger`))
	for tamper, words := range map[string]string{
		`UPDATE ledger SET entry = replace(entry, 'note', 'nope') WHERE idx = 5`: "entry 5 was changed",
		`DELETE FROM ledger WHERE idx = 4`:                                       "entry 4 is missing",
		`UPDATE ledger SET (entry, hashes) = (SELECT entry, hashes FROM original o WHERE o.idx = 8 - ledger.idx) WHERE idx IN (2, 6)`: "entry 2 is out of order",
	} {
		must(db.ExecContext(t.Context(), tamper))
		d.no(words, "ledger", "verify")
		must(db.ExecContext(t.Context(), `DELETE FROM ledger; INSERT INTO ledger SELECT * FROM original`))
	}
}

func TestAKeptCheckpointShowsThatTheStateWasPutBack(t *testing.T) {
	t.Parallel()
	d := deployOn(t, "") // it copies the file
	m := d.grant()
	state, backup := filepath.Join(d.dir, ".proviso"), filepath.Join(d.dir, "backup")
	check(os.CopyFS(backup, os.DirFS(state)))
	d.write("old.txt", d.ok("ledger", "checkpoint"))
	d.ok("mandate", "revoke", m.ID)
	d.write("new.txt", "\ufeff"+strings.ReplaceAll(d.ok("ledger", "checkpoint"), "\n", "\r\n"))
	key := strings.TrimSpace(d.ok("ledger", "key"))
	d.ok("ledger", "verify", "--checkpoint", "old.txt", "--checkpoint", "new.txt", "--key", key)

	check(os.RemoveAll(state))
	check(os.Rename(backup, state))
	d.ok("ledger", "verify", "--checkpoint", "old.txt")
	d.no("entry 1 is missing", "ledger", "verify", "--checkpoint", "new.txt")

	check(os.RemoveAll(state))
	d.grant()
	d.no("does not vouch", "ledger", "verify", "--checkpoint", "old.txt")
	d.no("not signed by", "ledger", "verify", "--key", key)
}
