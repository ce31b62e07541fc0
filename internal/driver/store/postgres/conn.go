package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// maxQueued is the most bytes of parameters that wait to be sent.
const maxQueued = 1 << 20

// conn is one session. While it has the head's lock, round trips decide how many
// calls a ledger can take. So a statement that needs no answer is only queued,
// and goes with the next that does; and no question is asked twice.
type conn struct {
	source   *connector
	born     int64 // the source's losses at the time
	pg       *pgconn.PgConn
	prepared map[string]*prepared

	locked  bool
	queue   pgconn.Batch
	queued  int // bytes
	answers answers
	warning string // the server's last
}

func (c *conn) notice(_ *pgconn.PgConn, n *pgconn.Notice) {
	if n.SeverityUnlocalized == "WARNING" {
		c.warning = n.Message
	}
}

// begin runs the statements that take the lock. They change nothing, so they
// may be tried on another connection.
func (c *conn) begin(ctx context.Context, queries []query) error {
	var last *prepared
	var err error
	for _, q := range queries {
		if last, err = c.prepare(ctx, q.text, nil); err != nil {
			return c.retriable(ctx, err)
		}
		c.add(last, nil)
	}
	found, _, err := c.send(ctx, last)
	if err != nil {
		return c.retriable(ctx, err)
	}
	for i, into := range queries[len(queries)-1].into {
		*into = found.values[i].(int64)
	}
	c.locked, c.answers = true, answers{}
	return nil
}

func (c *conn) exec(ctx context.Context, text string, params []driver.NamedValue) error {
	switch {
	case c.locked && text == "COMMIT":
		return c.commit(ctx)
	case c.locked && text == "ROLLBACK":
		c.queue, c.queued = pgconn.Batch{}, 0
		return c.script(ctx, text)
	case len(params) == 0 && !c.locked: // there may be several statements
		return c.script(ctx, text)
	}
	p, values, err := c.bind(ctx, text, params)
	if err != nil {
		return err
	}
	c.answers.forget(p)
	if c.add(p, values); !c.locked || c.queued > maxQueued {
		_, _, err = c.send(ctx, nil)
	}
	return err
}

func (c *conn) commit(ctx context.Context) error {
	c.queue.ExecParams("COMMIT", nil, nil, nil, nil)
	c.warning = ""
	_, tag, err := c.send(ctx, nil)
	switch {
	case err != nil:
		return err
	case tag != "COMMIT":
		return errors.New("the transaction was rolled back")
	// The server calls it a success when its wait for a standby is cancelled.
	case strings.Contains(c.warning, "synchronous replication"):
		return fmt.Errorf("the commit may not outlast a failover: %s", c.warning)
	}
	return nil
}

func (c *conn) query(ctx context.Context, text string, params []driver.NamedValue) (found rows, err error) {
	locked := c.locked
	p, values, err := c.bind(ctx, text, params)
	if err == nil && locked {
		if found, known := c.answers.recall(p, values); known {
			return found, nil
		}
		c.answers.forget(p)
	}
	if err == nil {
		c.add(p, values)
		found, _, err = c.send(ctx, p)
	}
	switch {
	case err == nil && locked:
		c.answers.keep(p, values, found)
	case err != nil && !locked && !changes.MatchString(text):
		err = c.retriable(ctx, err)
	}
	return found, err
}

// retriable lets the caller try again on another connection, if this one turned
// out to have been lost. It is never used for a write.
func (c *conn) retriable(ctx context.Context, err error) error {
	if c.pg.IsClosed() && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", driver.ErrBadConn, err)
	}
	return err
}

func (c *conn) bind(ctx context.Context, text string, params []driver.NamedValue) (*prepared, [][]byte, error) {
	p, err := c.prepare(ctx, text, params)
	if err != nil {
		return nil, nil, err
	}
	values, err := p.encode(params)
	return p, values, err
}

func (c *conn) prepare(ctx context.Context, text string, params []driver.NamedValue) (*prepared, error) {
	if p := c.prepared[text]; p != nil {
		return p, nil
	}
	description, err := c.pg.Prepare(ctx, "s"+strconv.Itoa(len(c.prepared)), text, paramTypes(params))
	if err != nil {
		return nil, c.failed(ctx, err)
	}
	c.prepared[text] = newPrepared(description)
	return c.prepared[text], nil
}

func (c *conn) add(p *prepared, values [][]byte) {
	c.queue.ExecStatement(p.StatementDescription, values, p.paramFormats, p.resultFormats)
	for _, value := range values {
		c.queued += len(value)
	}
}

// send makes one round trip of all that is queued. It returns how the last
// statement ended, and its rows if that statement is given.
func (c *conn) send(ctx context.Context, last *prepared) (found rows, tag string, err error) {
	queue := c.queue
	c.queue, c.queued = pgconn.Batch{}, 0
	results := c.pg.ExecBatch(ctx, &queue)
	var cells [][]byte
	for results.NextResult() {
		result := results.ResultReader()
		for cells = cells[:0]; result.NextRow(); {
			for _, cell := range result.Values() {
				cells = append(cells, slices.Clone(cell))
			}
		}
		ended, _ := result.Close() // the error is the batch's too
		tag = ended.String()
	}
	if err := results.Close(); err != nil {
		return found, tag, c.failed(ctx, err)
	}
	if c.pg.TxStatus() == 'I' {
		c.locked, c.answers = false, nil
	}
	if last != nil {
		found, err = last.decode(cells)
	}
	return found, tag, err
}

// script runs statements that have no parameters.
func (c *conn) script(ctx context.Context, text string) error {
	c.locked, c.answers = false, nil
	if err := c.pg.Exec(ctx, text).Close(); err != nil {
		return c.failed(ctx, err)
	}
	return nil
}

func (c *conn) failed(ctx context.Context, err error) error {
	if c.pg.IsClosed() && !errors.Is(ctx.Err(), context.Canceled) && c.born == c.source.losses.Load() {
		c.source.losses.Add(1)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the database did not answer in time")
	}
	return err
}

// connectError puts on one line a failure to connect, which has one for each
// address and for each way of trying it, most often all alike.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func (e connectError) Error() string {
	lines := strings.Split(e.error.Error(), "\n\t")
	if len(lines) == 1 {
		return lines[0]
	}
	return lines[0] + " " + strings.Join(slices.Compact(lines[1:]), "; ")
}
