package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// bareCommits is the least that it takes to make a call durable before it is sent,
// and its outcome after: two transactions of one small row, on the gateway's own
// driver and with its syncs.
type bareCommits struct {
	conn   *sqlite3.Conn
	insert *sqlite3.Stmt
}

func openBareCommits(dir string) (*bareCommits, error) {
	conn, err := sqlite3.Open(filepath.Join(dir, "bare.db"))
	if err != nil {
		return nil, err
	}
	c := &bareCommits{conn: conn}
	err = conn.Exec(`PRAGMA journal_mode = wal; PRAGMA synchronous = full; PRAGMA fullfsync = on; CREATE TABLE IF NOT EXISTS log (entry BLOB)`)
	if err == nil {
		c.insert, _, err = conn.Prepare(`INSERT INTO log VALUES (zeroblob(300))`)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *bareCommits) close() {
	_ = c.insert.Close()
	_ = c.conn.Close()
}

func (c *bareCommits) measure(ctx context.Context, length time.Duration) (turn, error) {
	var times []float64
	for began := time.Now(); times == nil || time.Since(began) < length && ctx.Err() == nil; {
		before := time.Now()
		for range 2 {
			if err := c.insert.Exec(); err != nil {
				return turn{}, err
			}
		}
		times = append(times, micro(time.Since(before)))
	}
	return turn{median: quantile(times, 0.5), p99: quantile(times, 0.99)}, ctx.Err()
}
