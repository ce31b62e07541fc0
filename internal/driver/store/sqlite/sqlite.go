// Package sqlite runs the store on a SQLite file that any number of processes
// on one machine may share.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"

	"github.com/proviso-gate/proviso/internal/driver/store/schema"
)

// FileName is the database's name in the state folder.
const FileName = "proviso.db"

// LockTimeout is how long a write waits for other processes before it fails.
const LockTimeout = 5 * time.Second

// Database is the SQLite file in a state folder.
type Database struct {
	dir      string
	pool     *sql.DB
	prepared prepared
	turns    turns

	presence, folder *flock.Flock // held from Enlist until Close
}

// Open opens the database in dir, making or migrating it as needed.
func Open(ctx context.Context, dir string) (*Database, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	db := &Database{dir: dir}
	if err := db.makeLocks(); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	// Made here for its mode, which the journal files then copy.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	if err := db.openTurns(); err != nil {
		return nil, err
	}
	if db.pool, err = driver.Open(source(path), db.prepared.open, db.prepared.close); err != nil {
		return nil, errors.Join(err, db.turns.close())
	}
	connections := 1 + min(max(runtime.GOMAXPROCS(0), 2), 8) // the writer, and readers
	db.pool.SetMaxOpenConns(connections)
	db.pool.SetMaxIdleConns(connections)

	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	_ = os.Chmod(path+"-shm", 0o600) // the one file that the driver makes with a mode of its own
	return db, nil
}

func source(path string) string {
	query := url.Values{"modeof": {path}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", LockTimeout.Milliseconds()),
		"synchronous(full)", // a commit survives a power cut
		"fullfsync(on)",     // on macOS too
		"secure_delete(on)", // an erased payload leaves the file
		"journal_size_limit(67108864)",
	}}
	name := url.URL{Path: filepath.ToSlash(path)}
	// SQLite does not read + as a space.
	return "file:" + name.EscapedPath() + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

func (db *Database) migrate(ctx context.Context) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.pool, schema.Migrations, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version

	// Looking first lets readers in while a writer is stuck. A new file has no
	// such table, and any other error comes up again below.
	var version int64
	_ = db.pool.QueryRowContext(ctx, "SELECT max(version_id) FROM "+goose.DefaultTablename).Scan(&version)
	if version > known {
		return fmt.Errorf("a newer Proviso wrote this state (schema %d; this one knows %d): upgrade Proviso", version, known)
	}
	if version == known {
		return nil
	}
	unlock, err := db.turns.take()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := db.pool.ExecContext(ctx, "PRAGMA journal_mode = wal"); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// Pool returns the connections.
func (db *Database) Pool() *sql.DB { return db.pool }

// Rewrite turns $1 into ?1. This driver would number $N by first appearance,
// and so silently swap the values of "$2, $1".
func (*Database) Rewrite(query string) string { return strings.ReplaceAll(query, "$", "?") }

// Timeout is zero, since a statement waits only for the disk.
func (*Database) Timeout() time.Duration { return 0 }

// Remote is false: all processes have the one folder.
func (*Database) Remote() bool { return false }

// CheckClock never fails: all processes have the one clock.
func (*Database) CheckClock() error { return nil }

// Begin starts the only write transaction on the file.
func (db *Database) Begin(ctx context.Context, conn *sql.Conn) (release func(), err error) {
	unlock, err := db.turns.take()
	if err != nil {
		return nil, err
	}
	if err := db.Run(ctx, conn, "BEGIN IMMEDIATE", nil, nil, nil); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Scrub empties the journal, which holds old copies of deleted rows.
func (db *Database) Scrub(ctx context.Context) error {
	unlock, err := db.turns.take()
	if err != nil {
		return err
	}
	defer unlock()
	var busy bool
	var pages int
	if err := db.pool.QueryRowContext(ctx, "PRAGMA wal_checkpoint(truncate)").Scan(&busy, &pages, &pages); err != nil || !busy {
		return err
	}
	return errors.New("another process is still reading the journal: try again")
}

// Close closes the connections, and tells other processes that this one is gone.
func (db *Database) Close() error {
	err := errors.Join(db.pool.Close(), db.turns.close())
	if db.presence != nil {
		err = errors.Join(err, db.presence.Unlock(), db.folder.Unlock())
		_ = os.Remove(db.presence.Path()) // or else the next Enlist does
	}
	return err
}
