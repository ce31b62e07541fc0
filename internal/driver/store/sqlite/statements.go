package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

// Run takes its connection from database/sql, but talks to the driver itself. A
// query through sql.Rows costs more than SQLite's work for it.
func (db *Database) Run(ctx context.Context, held *sql.Conn, query string, params, dest []any, visit func() bool) (err error) {
	if held == nil {
		if held, err = db.pool.Conn(ctx); err != nil {
			return err
		}
		defer func() { _ = held.Close() }() // which only gives it back
	}
	return held.Raw(func(raw any) error {
		conn := raw.(driver.Conn).Raw()
		defer conn.SetInterrupt(conn.SetInterrupt(ctx))
		stmt, err := db.prepared.get(conn, query, db.Rewrite)
		if err != nil {
			return err
		}
		if err = run(stmt, params, dest, visit); err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
		return err
	})
}

func run(stmt *sqlite3.Stmt, params, dest []any, visit func() bool) (err error) {
	defer func() {
		// A statement that was left open would keep its snapshot, and its parameters may be large.
		if closing := errors.Join(stmt.Reset(), stmt.ClearBindings()); err == nil {
			err = closing
		}
	}()
	if len(params) != stmt.BindCount() || visit != nil && len(dest) != stmt.ColumnCount() {
		return fmt.Errorf("a query has %d parameters and %d columns, not %d and %d", stmt.BindCount(), stmt.ColumnCount(), len(params), len(dest))
	}
	for i, param := range params {
		if err := bind(stmt, i+1, param); err != nil {
			return err
		}
	}
	if visit == nil {
		return stmt.Exec()
	}
	for stmt.Step() {
		for column, into := range dest {
			if err := scan(stmt, column, into); err != nil {
				return fmt.Errorf("column %s: %w", stmt.ColumnName(column), err)
			}
		}
		if stmt.Err() != nil || !visit() {
			break
		}
	}
	return stmt.Err()
}

// prepared has each connection's statements, which only its present user touches.
type prepared struct{ byConn sync.Map }

func (p *prepared) open(conn *sqlite3.Conn) error {
	p.byConn.Store(conn, map[string]*sqlite3.Stmt{})
	return nil
}

func (p *prepared) get(conn *sqlite3.Conn, query string, rewrite func(string) string) (stmt *sqlite3.Stmt, err error) {
	found, _ := p.byConn.Load(conn)
	byQuery := found.(map[string]*sqlite3.Stmt)
	if stmt = byQuery[query]; stmt != nil {
		return stmt, nil
	}
	stmt, rest, err := conn.PrepareFlags(rewrite(query), sqlite3.PREPARE_PERSISTENT)
	if err == nil && rest != "" {
		err = errors.Join(fmt.Errorf("a query goes on after its end: %.40q", rest), stmt.Close())
	}
	if err != nil {
		return nil, err
	}
	byQuery[query] = stmt
	return stmt, nil
}

func (p *prepared) close(conn *sqlite3.Conn) error {
	if found, ok := p.byConn.LoadAndDelete(conn); ok {
		for _, stmt := range found.(map[string]*sqlite3.Stmt) {
			_ = stmt.Close() // it repeats the error of its last run
		}
	}
	return nil
}
