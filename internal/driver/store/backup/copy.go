// Package backup copies a store whole: into a backup, out of one, or from SQLite to
// PostgreSQL.
//
// A backup is itself a SQLite database. So one copy serves all three, and the
// migrations bring an old backup up to date as they would any state.
package backup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// fetchRows is how many rows are in memory at once. The largest have about a megabyte.
const fetchRows = 64

type table struct {
	name           string
	columns, types []string
}

// tables asks the schema, so that a migration needs no word here.
func tables(ctx context.Context, db *sqlite.Database) (all []table, err error) {
	rows, err := db.Pool().QueryContext(ctx, `SELECT t.name, c.name, c.type FROM sqlite_schema t JOIN pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name <> 'goose_db_version' ORDER BY t.name, c.cid`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var name, column, kind string
		if err := rows.Scan(&name, &column, &kind); err != nil {
			return nil, err
		}
		if len(all) == 0 || all[len(all)-1].name != name {
			all = append(all, table{name: name})
		}
		t := &all[len(all)-1]
		t.columns, t.types = append(t.columns, column), append(t.types, kind)
	}
	return all, rows.Err()
}

// cell takes a value from one database in the form that the other needs.
type cell struct {
	kind  string
	value any
}

func (c *cell) Scan(value any) (err error) {
	switch c.value = nil; {
	case value == nil:
	case c.kind == "BOOLEAN":
		c.value, err = convert[bool](value)
	case c.kind == "INTEGER" || c.kind == "BIGINT":
		c.value, err = convert[int64](value)
	case c.kind == "TEXT":
		c.value, err = convert[string](value)
	case c.kind == "BLOB":
		var data []byte
		data, err = convert[[]byte](value)
		c.value = append([]byte{}, data...)
	default:
		err = fmt.Errorf("a column of the type %q cannot be copied", c.kind)
	}
	return err
}

func convert[T any](value any) (T, error) {
	var converted sql.Null[T]
	err := converted.Scan(value)
	return converted.V, err
}

// copyAll puts one snapshot of a database into an unused one, followed by a last
// statement, all or nothing. The layout is whichever of the two is SQLite.
func copyAll(ctx context.Context, from, to store.Database, layout *sqlite.Database, last string) error {
	all, err := tables(ctx, layout)
	if err != nil {
		return err
	}
	source, err := from.Pool().Conn(ctx)
	if err != nil {
		return err
	}
	defer end(ctx, source)
	begin := "BEGIN"
	if from.Remote() {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = on"
	}
	if _, err := source.ExecContext(ctx, begin); err != nil {
		return err
	}

	target, err := to.Pool().Conn(ctx)
	if err != nil {
		return err
	}
	release, err := to.Begin(ctx, target)
	if err != nil {
		return errors.Join(err, target.Close())
	}
	defer release()
	defer end(ctx, target)
	if err := checkUnused(ctx, to, target); err != nil {
		return err
	}
	if to.Remote() { // it waits for a disk here
		if _, err := target.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
	}
	for _, t := range all {
		if err := t.copy(ctx, from, source, to, target); err != nil {
			return fmt.Errorf("cannot copy the table %s: %w", t.name, err)
		}
	}
	if _, err := target.ExecContext(ctx, last); err != nil {
		return err
	}
	_, err = target.ExecContext(ctx, "COMMIT")
	return err
}

func end(ctx context.Context, conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgres.Timeout)
	defer cancel()
	_, _ = conn.ExecContext(ctx, "ROLLBACK") // there may be nothing left to undo
	_ = conn.Close()
}

// ErrUsed means that a database which was to be filled has a ledger, or a gateway.
var ErrUsed = errors.New("it is not empty")

func checkUnused(ctx context.Context, db store.Database, on store.Querier) error {
	var size int64
	if err := on.QueryRowContext(ctx, `SELECT size FROM head`).Scan(&size); err != nil {
		return err
	}
	if size > 0 {
		return fmt.Errorf("%w: it holds a ledger of %d entries, which nothing here overwrites; name an empty database or schema", ErrUsed, size)
	}
	processes, err := db.Presence(ctx, on, "")
	for _, presence := range processes {
		if presence == store.Present {
			return fmt.Errorf("%w: a gateway is using it; stop that first", ErrUsed)
		}
	}
	return err
}

// CheckFilled returns [postgres.ErrEmpty] for a database that has tables but no entry.
func CheckFilled(ctx context.Context, db *postgres.Database) error {
	var size int64
	if err := db.Pool().QueryRowContext(ctx, `SELECT size FROM head`).Scan(&size); err != nil || size > 0 {
		return err
	}
	return fmt.Errorf("%s: %w", db, postgres.ErrEmpty)
}

func (t table) copy(ctx context.Context, from store.Database, source *sql.Conn, to store.Database, target *sql.Conn) error {
	if _, err := target.ExecContext(ctx, "DELETE FROM "+t.name); err != nil {
		return err
	}
	cells, places := make([]any, len(t.columns)), make([]string, len(t.columns))
	for i, kind := range t.types {
		cells[i], places[i] = &cell{kind: kind}, fmt.Sprint("$", i+1)
	}
	columns := strings.Join(t.columns, ", ")
	insert, err := target.PrepareContext(ctx, to.Rewrite(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", t.name, columns, strings.Join(places, ", "))))
	if err != nil {
		return err
	}
	defer func() { _ = insert.Close() }() // its work is in the transaction

	query := fmt.Sprintf("SELECT %s FROM %s", columns, t.name)
	if !from.Remote() {
		_, err := transfer(ctx, source, query, cells, insert)
		return err
	}
	// That driver reads an answer whole.
	if _, err := source.ExecContext(ctx, fmt.Sprintf("DECLARE all_%s NO SCROLL CURSOR FOR %s", t.name, query)); err != nil {
		return err
	}
	for n := fetchRows; n == fetchRows && err == nil; {
		n, err = transfer(ctx, source, fmt.Sprintf("FETCH %d FROM all_%s", fetchRows, t.name), cells, insert)
	}
	return err
}

func transfer(ctx context.Context, source *sql.Conn, query string, cells []any, insert *sql.Stmt) (n int, err error) {
	rows, err := source.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	values := make([]any, len(cells))
	for ; rows.Next(); n++ {
		if err := rows.Scan(cells...); err != nil {
			return n, err
		}
		for i := range cells {
			values[i] = cells[i].(*cell).value
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return n, err
		}
	}
	return n, rows.Err()
}
