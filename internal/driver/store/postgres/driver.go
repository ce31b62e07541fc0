package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file fits [conn] to database/sql. pgx's own adapter would not do: it makes
// a round trip of every statement, and lets a write be tried again.

type connector struct {
	config *pgconn.Config
	// losses counts the connections that broke. The idle ones have then most likely
	// broken too, and to find that out could take a timeout for each.
	losses atomic.Int64
}

func (s *connector) pool(size int) *sql.DB {
	pool := sql.OpenDB(s)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(time.Minute)
	return pool
}

// planner keeps a plan that was made for a young table from reading all of it
// once it has grown. Every everyday statement has an index.
const planner = `SET enable_seqscan = off; SET jit = off`

func (s *connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout) // the pool may ask with no deadline
	defer cancel()
	c := &conn{source: s, born: s.losses.Load(), prepared: map[string]*prepared{}}
	config := s.config.Copy()
	config.OnNotice = c.notice
	var err error
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, connectError{err}
	}
	if err := c.script(ctx, planner); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (s *connector) Driver() driver.Driver { return s }

func (s *connector) Open(string) (driver.Conn, error) { return s.Connect(context.Background()) }

func (c *conn) Prepare(text string) (driver.Stmt, error) { return statement{c, text}, nil }

func (c *conn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

// IsValid keeps a connection out of the pool if it is in a transaction.
func (c *conn) IsValid() bool {
	return !c.pg.IsClosed() && c.pg.TxStatus() == 'I' && c.born == c.source.losses.Load()
}

func (c *conn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // only the farewell can fail
	return nil
}

// statement is prepared on the server when it is first run.
type statement struct {
	conn *conn
	text string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s statement) ExecContext(ctx context.Context, params []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, s.conn.exec(ctx, s.text, params)
}

func (s statement) QueryContext(ctx context.Context, params []driver.NamedValue) (driver.Rows, error) {
	found, err := s.conn.query(ctx, s.text, params)
	return &found, err
}

// rows is a whole answer. None is read by degrees, so that the server never
// waits for whoever goes through it.
type rows struct {
	columns []string
	values  []driver.Value // row after row
}

func (r *rows) Columns() []string { return r.columns }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(dest []driver.Value) error {
	if len(r.values) == 0 {
		return io.EOF
	}
	r.values = r.values[copy(dest, r.values):]
	return nil
}
