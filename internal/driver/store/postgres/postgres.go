// Package postgres runs the store on a PostgreSQL database that any number of
// machines may share.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// Timeout bounds each statement, with its wait for a connection.
	Timeout = 10 * time.Second
	// connectTimeout is for each host of a URL with several, so that a second is tried in time.
	connectTimeout = 4 * time.Second
	readers        = 8
)

// ErrEmpty means that no Proviso has used the database.
var ErrEmpty = errors.New("it holds no ledger")

// Options are what [Open] needs besides the URL.
type Options struct {
	Existing bool             // refuse an empty database with [ErrEmpty], and leave it so
	Clock    func() time.Time // this machine's; nil means the system's
}

// Database is one schema of a PostgreSQL database: the first on the search path.
type Database struct {
	name     string
	pool     *sql.DB
	upkeep   *sql.DB // for heartbeats and the watch on the lock, which no load may delay
	lockID   int64
	warnings []string
	clock    clock

	process   string // set by Enlist
	stopBeats func()
	beating   sync.WaitGroup
}

// Open connects to the primary, and makes or migrates the schema as needed.
// No error of this package holds the password.
func Open(ctx context.Context, url string, options Options) (*Database, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	source := &connector{config: config}
	db := &Database{name: describe(config), pool: source.pool(1 + readers), upkeep: source.pool(2)}
	if db.clock.own = options.Clock; options.Clock == nil {
		db.clock.own = time.Now
	}
	if err = db.inspect(ctx); err == nil {
		err = db.migrate(ctx, options.Existing)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", db.name, err), db.Close())
	}
	return db, nil
}

// CheckURL finds what [Open] would refuse in the form of a URL.
func CheckURL(url string) error {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return errors.New("this is not a PostgreSQL URL; write postgres://USER:PASSWORD@HOST/DATABASE, or leave the key out for SQLite")
	}
	// Else a part of the password would be taken for the host, and be shown as that.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return errors.New("it is unclear where the URL's password ends; within a name or a password write %40 for @, %2F for /, %3F for ? and %23 for #")
	}
	return nil
}

func parse(url string) (*pgconn.Config, error) {
	if err := CheckURL(url); err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(url)
	if problem, ok := errors.AsType[*pgconn.ParseConfigError](err); ok && strings.Contains(problem.Error(), "`: failed to configure TLS") {
		return nil, fmt.Errorf("the database's TLS settings cannot be used: %w", problem.Unwrap())
	}
	if err != nil { // which may quote the password
		return nil, errors.New("the database's URL cannot be read; check its port and its settings, and write %25 for a % in the password")
	}
	elsewhere := func(other *pgconn.FallbackConfig) bool { return other.Host != config.Host || other.Port != config.Port }
	if config.ConnectTimeout == 0 && slices.ContainsFunc(config.Fallbacks, elsewhere) {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "proviso"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ValidateConnect = checkPrimary
	return config, nil
}

// checkPrimary passes over a standby, which may not have seen a cut yet.
func checkPrimary(ctx context.Context, pg *pgconn.PgConn) error {
	if err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, pg); err != nil {
		return fmt.Errorf("it is a standby, or takes no writes, and Proviso uses only the primary: %w", err)
	}
	return nil
}

func describe(config *pgconn.Config) string {
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	return fmt.Sprintf("the database %q at %s", config.Database, address)
}

func (db *Database) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var schema, encoding, fsync, fullPages string
	var now int64
	err := db.pool.QueryRowContext(ctx, `SELECT coalesce(current_schema(), ''), current_setting('server_encoding'),
		current_setting('fsync'), current_setting('full_page_writes'), `+microseconds).Scan(&schema, &encoding, &fsync, &fullPages, &now)
	switch {
	case err != nil:
		return fmt.Errorf("%w; check `database` in the configuration, and that the server runs", err)
	case schema == "":
		return errors.New("no schema on the search path exists and is open to this role; create one, or mend search_path")
	case encoding != "UTF8":
		return fmt.Errorf("its encoding is %s; create the database with ENCODING 'UTF8'", encoding)
	}
	if schema != "public" {
		db.name = fmt.Sprintf("the schema %q of %s", schema, db.name)
	}
	db.clock.set(now)
	db.lockID = int64(crc32.ChecksumIEEE([]byte(schema)) >> 1)
	if fsync != "on" {
		db.warnings = append(db.warnings, "the database runs with fsync off, so a power cut can undo a revocation; turn it on")
	}
	if fullPages != "on" {
		db.warnings = append(db.warnings, "the database runs with full_page_writes off, so a power cut can damage the ledger; turn it on unless its disks write pages whole")
	}
	return nil
}

// String names the database for people.
func (db *Database) String() string { return db.name }

// Warnings are the server's settings that weaken what a commit means.
func (db *Database) Warnings() []string { return db.warnings }

// Pool returns the connections.
func (db *Database) Pool() *sql.DB { return db.pool }

// Rewrite changes nothing.
func (*Database) Rewrite(query string) string { return query }

// Timeout returns [Timeout].
func (*Database) Timeout() time.Duration { return Timeout }

// Remote is true.
func (*Database) Remote() bool { return true }

// Scrub lets the space of erased rows be used again. PostgreSQL does not
// overwrite it, nor its log: how long those last is up to whoever runs it.
func (db *Database) Scrub(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	_, err := db.pool.ExecContext(ctx, `VACUUM (SKIP_LOCKED, TRUNCATE FALSE) payloads, observations, idempotency_keys, memory`)
	return err
}

// Close closes the connections, and tells other processes that this one is gone.
func (db *Database) Close() error {
	db.leave()
	return errors.Join(db.pool.Close(), db.upkeep.Close())
}
