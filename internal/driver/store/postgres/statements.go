package postgres

import (
	"context"
	"database/sql"
	"errors"
)

// Run goes through database/sql, which costs little beside a round trip. Each
// connection prepares a query the first time that it meets it.
func (db *Database) Run(ctx context.Context, held *sql.Conn, query string, params, dest []any, visit func() bool) error {
	exec, ask := db.pool.ExecContext, db.pool.QueryContext
	if held != nil {
		exec, ask = held.ExecContext, held.QueryContext
	}
	if visit == nil {
		_, err := exec(ctx, query, params...)
		return err
	}
	rows, err := ask(ctx, query, params...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // the answer has been read whole, so that cannot fail
	for rows.Next() {
		if err = rows.Scan(dest...); err != nil || !visit() {
			break
		}
	}
	return errors.Join(err, rows.Err())
}
