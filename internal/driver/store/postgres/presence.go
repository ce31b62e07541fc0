package postgres

import (
	"context"
	"os"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	// SilentAfter is how long a node may miss its heartbeats before others take over.
	SilentAfter = 10 * time.Second
	beatEvery   = time.Second
)

// Enlist begins this process's heartbeats.
func (db *Database) Enlist(process string) error {
	ctx, stop := context.WithCancel(context.Background())
	db.process, db.stopBeats = process, stop
	if err := db.beat(ctx); err != nil {
		return err
	}
	db.beating.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(beatEvery):
				if db.beat(ctx) == nil { // else others will find it silent, as they should
					db.buryNeighbours(ctx)
				}
			}
		}
	})
	return nil
}

func (db *Database) beat(ctx context.Context) error {
	// Not cut short by Close, or it could arrive after the farewell.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), SilentAfter/2)
	defer cancel()
	var now int64
	asked := time.Now()
	err := db.upkeep.QueryRowContext(ctx, `INSERT INTO heartbeats (process, machine, pid, seen) VALUES ($1, $2, $3, `+microseconds+`)
		ON CONFLICT (process) DO UPDATE SET seen = excluded.seen RETURNING seen`, db.process, machine(), os.Getpid()).Scan(&now)
	if err == nil && time.Since(asked) < beatEvery/10 { // a slow answer tells an old time
		db.clock.set(now)
	}
	return err
}

// buryNeighbours tells other machines of the processes that have ended on this one.
func (db *Database) buryNeighbours(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, SilentAfter/2)
	defer cancel()
	found, _ := db.heartbeats(ctx, db.upkeep, `WHERE machine = $1 AND machine <> ''`, machine()) // the next beat tries again
	for process, presence := range found {
		if presence == store.Gone {
			db.bury(ctx, process)
		}
	}
}

// bury may fail unseen: the process then counts as silent, which claims less.
func (db *Database) bury(ctx context.Context, process string) {
	_, _ = db.upkeep.ExecContext(ctx, `DELETE FROM heartbeats WHERE process = $1`, process)
}

func (db *Database) leave() {
	if db.stopBeats == nil {
		return
	}
	db.stopBeats()
	db.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), SilentAfter/2)
	defer cancel()
	db.bury(ctx, db.process)
}

// Presence knows a process to be gone only if it said so itself, or if a process
// on its machine has seen that. A missed heartbeat proves nothing.
func (db *Database) Presence(ctx context.Context, on store.Querier, only string) (map[string]store.Presence, error) {
	if only == "" {
		return db.heartbeats(ctx, on, ``)
	}
	return db.heartbeats(ctx, on, `WHERE process = $1`, only)
}

// Heard allows for a last heartbeat that was still on its way when its process died.
func (*Database) Heard(ctx context.Context, on store.Querier, process string, within time.Duration) (heard bool, err error) {
	err = on.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM heartbeats WHERE process = $1 AND `+microseconds+` - seen BETWEEN 0 AND $2)`,
		process, (within - beatEvery/10).Microseconds()).Scan(&heard)
	return heard, err
}

func (db *Database) heartbeats(ctx context.Context, on store.Querier, where string, params ...any) (map[string]store.Presence, error) {
	rows, err := on.QueryContext(ctx, `SELECT process, machine, pid, `+microseconds+` - seen FROM heartbeats `+where, params...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // they are in memory
	found := map[string]store.Presence{}
	for rows.Next() {
		var process, place string
		var pid int
		var age int64
		switch err := rows.Scan(&process, &place, &pid, &age); {
		case err != nil:
			return nil, err
		case place != "" && place == machine() && ended(pid):
			found[process] = store.Gone
		case (time.Duration(age) * time.Microsecond).Abs() > SilentAfter: // the clock may have been set back
			found[process] = store.Silent
		default:
			found[process] = store.Present
		}
	}
	return found, rows.Err()
}
