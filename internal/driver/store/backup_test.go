package store_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/backup"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

func (w *world) backUp(withKeys bool) (dir string) {
	db := must(w.database())
	defer func() { w.ok(db.Close()) }()
	dir = filepath.Join(w.TempDir(), "backup")
	must(backup.Write(w.Context(), db, w.keys, dir, withKeys))
	return dir
}

func (w *world) restore(dir string) (err error) {
	var to store.Database
	if w.url != "" {
		to = must(w.database())
		defer func() { w.ok(to.Close()) }()
	}
	_, err = backup.Restore(w.Context(), dir, w.dir, to, w.keys)
	return err
}

// contents spells each row alike on both databases. The head says where it is.
func (w *world) contents() map[string][]string {
	all := map[string][]string{}
	for _, name := range slices.DeleteFunc(w.tables(), func(name string) bool { return name == "head" }) {
		rows := must(w.sql().QueryContext(w.Context(), "SELECT * FROM "+name))
		cells := make([]any, len(must(rows.Columns())))
		for i := range cells {
			cells[i] = new(any)
		}
		for all[name] = nil; rows.Next(); {
			w.ok(rows.Scan(cells...))
			line := ""
			for _, cell := range cells {
				line += strings.NewReplacer("true", "1", "false", "0").Replace(fmt.Sprintf("%#v ", *cell.(*any)))
			}
			all[name] = append(all[name], strings.ReplaceAll(line, "[]byte(nil)", "[]byte{}"))
		}
		w.ok(errors.Join(rows.Err(), rows.Close()))
		slices.Sort(all[name])
	}
	return all
}

// fillEveryTable gives a row of awkward values to each that has none.
func (w *world) fillEveryTable() {
	values := map[string]string{"INTEGER": "9007199254740993", "BIGINT": "-1", "TEXT": "'2026-01-01T00:00:00.10Z'", "BLOB": "x''", "BOOLEAN": "TRUE"}
	for name, rows := range w.contents() {
		if rows != nil {
			continue
		}
		var row []string
		columns := must(w.sql().QueryContext(w.Context(), `SELECT name, type FROM pragma_table_info(?)`, name))
		for columns.Next() {
			var column, kind string
			if w.ok(columns.Scan(&column, &kind)); column == "one" {
				row = append(row, "1")
			} else {
				row = append(row, values[kind])
			}
		}
		w.ok(errors.Join(columns.Err(), columns.Close()))
		w.exec(fmt.Sprintf("INSERT INTO %s VALUES (%s)", name, strings.Join(row, ", ")))
	}
}

func TestEveryRowOfEveryTableIsCopied(t *testing.T) {
	first := newSQLiteWorld(t)
	s := first.open()
	m := first.grant(s, "")
	must(pay(s, m, fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 1<<20))))
	for n := range 40 { // more rows than one fetch takes
		first.ok(s.Settle(must(s.Commit(propose(m, action.Allow, fmt.Sprintf(`{"n":%d}`, n)))).Permit, action.Answer{Outcome: action.Accepted, Task: "a\x00\xffb"}, nil))
	}
	first.ok(s.Close())
	first.fillEveryTable()

	second, third := newWorld(t), newSQLiteWorld(t)
	second.ok(second.restore(first.backUp(true)))
	third.ok(third.restore(second.backUp(true)))
	want := first.contents()
	for _, w := range []*world{second, third} {
		got := w.contents()
		for name := range got {
			if len(got[name]) == 0 || len(got) != len(want) || !slices.Equal(got[name], want[name]) {
				t.Errorf("the table %s has %.300q, want %.300q", name, got[name], want[name])
			}
		}
	}
}

func TestABackupIsOneMomentAndComesBackBarred(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	s := w.node(w.keys, folder)
	m, cut := w.grant(s, ""), w.grant(s, "")
	busy, stop := context.WithCancel(t.Context())
	var agent sync.WaitGroup
	agent.Go(func() {
		for busy.Err() == nil {
			must(pay(s, m, `{}`))
		}
	})
	dir := w.backUp(false)
	stop()
	agent.Wait()
	must(s.Revoke(t.Context(), cut.ID, "test", ""))
	w.ok(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if runtime.GOOS != "windows" && must(entry.Info()).Mode().Perm()&0o077 != 0 || strings.HasSuffix(path, ".pem") {
			t.Errorf("%s is open to others, or is a key", path)
		}
		return err
	}))
	if err := w.restore(dir); err == nil {
		t.Fatal("a state in use was overwritten")
	}
	w.ok(s.Close())
	if err := w.restore(dir); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("over a ledger: %v", err)
	}

	restored := newWorld(t)
	restored.keys = w.keys
	restored.ok(restored.restore(dir))
	restored.wantBarred(restored.open(), m) // with no folder to tell
	s = restored.node(w.keys, folder)
	if r := restored.recover(s); !slices.Equal(r.Revoked, []mandate.ID{cut.ID}) || must(pay(s, m, `{"n":1}`)).Permit == nil {
		t.Errorf("the recovery: %+v", r)
	}

	file := filepath.Join(dir, sqlite.FileName)
	w.ok(os.Truncate(file, must(os.Stat(file)).Size()-1))
	if err := newWorld(t).restore(dir); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("from a damaged backup: %v", err)
	}
}

func TestAMoveCarriesAllOnAndSealsTheFile(t *testing.T) {
	if !onPostgres {
		return
	}
	old, w, folder := newSQLiteWorld(t), newWorld(t), t.TempDir()
	w.keys = old.keys
	move := func(ring keys.Ring) error {
		_, err := backup.Move(t.Context(), old.dir, must(w.database()).(*postgres.Database), ring)
		return err
	}
	s, forgotten := old.node(old.keys, folder), old.command(old.keys, folder)
	m := old.grant(s, "")
	queued := must(s.Enqueue(order(old, m, `{}`, 1))).Action
	checkpoint := must(s.Checkpoint(t.Context()))
	if err := move(w.keys); err == nil || !strings.Contains(err.Error(), "stop them") {
		t.Fatalf("while a gateway runs: %v", err)
	}
	w.ok(s.Close())

	w.exec(`CREATE TRIGGER full BEFORE INSERT ON payloads BEGIN SELECT raise(FAIL, 'the disk is full'); END`)
	if err := move(w.keys); err == nil || !strings.Contains(err.Error(), "move again") {
		t.Fatalf("onto a full disk: %v", err)
	}
	w.exec(`DROP TRIGGER full`)
	w.ok(move(w.keys))

	s = w.node(w.keys, folder)
	if string(must(s.Checkpoint(t.Context()))) != string(checkpoint) || w.try(s, queued).Permit == nil {
		t.Error("the ledger or its queue is not as it was")
	}
	w.ok(move(w.keys)) // which must not undo that
	second := must(newWorld(t).database()).(*postgres.Database)
	if _, err := backup.Move(t.Context(), old.dir, second, w.keys); err == nil || !strings.Contains(err.Error(), "was moved to") {
		t.Errorf("to a second database: %v", err)
	}
	_, _, lease := forgotten.Lease(m.ID, "proxy")
	_, revoke := forgotten.Revoke(t.Context(), m.ID, "test", "")
	for _, err := range []error{lease, revoke, forgotten.Ready(t.Context()), old.command(old.keys, folder).Enlist()} {
		if err == nil || !strings.Contains(err.Error(), "has moved to") {
			t.Errorf("on the old file: %v", err)
		}
	}
}
