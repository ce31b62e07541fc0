package postgres

import (
	"fmt"
	"sync/atomic"
	"time"
)

// MaxSkew is how far a node's clock may be from the database's.
const MaxSkew = 5 * time.Second

const microseconds = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

// clock follows the database's, so that all nodes date by one.
type clock struct {
	own  func() time.Time
	last atomic.Pointer[reading]
}

type reading struct {
	told  time.Time
	heard time.Time // for its monotonic part
}

func (c *clock) set(microseconds int64) {
	c.last.Store(&reading{time.UnixMicro(microseconds), time.Now()})
}

// Now is the time by the database's clock, as read when the lock was last taken
// or at the last heartbeat, plus what has passed since.
func (db *Database) Now() time.Time {
	last := db.clock.last.Load()
	return last.told.Add(time.Since(last.heard))
}

// CheckClock fails while the two clocks disagree. The wrong one may be the
// database's, and would make old facts fresh, or renew budgets early.
func (db *Database) CheckClock() error {
	skew, way := db.clock.own().Sub(db.Now()), "ahead of"
	if skew < 0 {
		way = "behind"
	}
	if skew.Abs() > MaxSkew {
		return fmt.Errorf("this machine's clock is %s %s the database's, and the limit is %s: set both right", skew.Abs().Round(time.Second), way, MaxSkew)
	}
	return nil
}
