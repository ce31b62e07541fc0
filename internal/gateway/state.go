package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/kept"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/backup"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// State is a deployment's store and the keys of its ledger. It needs no running
// gateway, no policy and none of the servers' secrets, so a mandate can be
// revoked whatever else is broken.
type State struct {
	*store.Store
	Place    string   // where it is, for people
	Warnings []string // about the database's settings

	db  store.Database
	now func() time.Time // the clock that dates its entries
}

// ErrNoState means that nothing has used the state yet.
var ErrNoState = errors.New("there is no ledger")

// OpenState opens a deployment's state, and makes it on first use. Once the ledger
// has an entry, it does not need the private key until something is written or signed.
func OpenState(ctx context.Context, c *Config) (*State, error) {
	return c.openState(ctx, nil, false)
}

// OpenUsedState is [OpenState], but returns [ErrNoState] instead of making one.
func OpenUsedState(ctx context.Context, c *Config) (*State, error) {
	return c.openState(ctx, nil, true)
}

func (c *Config) openState(ctx context.Context, clock func() time.Time, existing bool) (*State, error) {
	open := c.openSQLite
	if c.database != nil {
		open = c.openPostgres
	}
	state, err := open(ctx, clock, existing)
	if err != nil && !errors.Is(err, ErrNoState) {
		return nil, fmt.Errorf("cannot open the state: %w", err)
	}
	return state, err
}

func (c *Config) ring() keys.Ring { return keys.Ring(filepath.Join(c.State, "keys")) }

// KeptFolder is where the deployment's processes on this machine keep their checkpoint.
func (c *Config) KeptFolder() kept.Folder {
	return kept.Folder(cmp.Or(c.Kept, filepath.Join(c.State, "kept")))
}

func (c *Config) openStore(db store.Database, clock func() time.Time) *store.Store {
	s := store.Open(db, c.ring(), clock)
	s.Keep(c.KeptFolder())
	return s
}

func (c *Config) hasFile() bool {
	_, err := os.Stat(filepath.Join(c.State, sqlite.FileName))
	return err == nil
}

func (c *Config) openSQLite(ctx context.Context, clock func() time.Time, existing bool) (*State, error) {
	// The key comes before the database, so a database without one has lost it.
	if !c.hasFile() {
		if existing {
			return nil, fmt.Errorf("%w in %s: nothing has used it yet, or `state` in the configuration is wrong", ErrNoState, c.State)
		}
		if err := c.ring().Create(); err != nil {
			return nil, err
		}
	}
	db, err := sqlite.Open(ctx, c.State)
	if err != nil {
		return nil, err
	}
	if clock == nil {
		clock = time.Now
	}
	return &State{Store: c.openStore(db, clock), Place: c.State, db: db, now: clock}, nil
}

func (c *Config) openPostgres(ctx context.Context, clock func() time.Time, existing bool) (*State, error) {
	url, err := c.DatabaseURL()
	if err != nil {
		return nil, err
	}
	db, err := postgres.Open(ctx, url, postgres.Options{Existing: existing || c.hasFile()})
	if err == nil && c.hasFile() { // a move that was cut short leaves the tables and no rows
		if err = backup.CheckFilled(ctx, db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	switch empty := errors.Is(err, postgres.ErrEmpty); {
	case empty && c.hasFile(): // one key would sign two histories, and a revocation would miss the older
		return nil, fmt.Errorf("%w, but %s has one in SQLite; `proviso state move` moves it, or to begin a new ledger, name another folder with `state`", err, c.State)
	case empty:
		return nil, fmt.Errorf("%w in the database: nothing has used it yet, or `database` in the configuration is wrong", ErrNoState)
	case err != nil:
		return nil, err
	}
	if clock == nil {
		clock = db.Now
	}
	state := &State{Store: c.openStore(db, clock), Place: db.String(), Warnings: db.Warnings(), db: db, now: clock}
	if err := state.Found(ctx); err != nil {
		return nil, errors.Join(err, state.Close())
	}
	return state, nil
}

// DatabaseURL returns `database` with its variables read, or nothing for SQLite.
// It may hold a password.
func (c *Config) DatabaseURL() (url string, err error) {
	if c.database == nil {
		return "", nil
	}
	r := c.withSecrets()
	if setting(r, &url, c.database, readDatabase); url != "" {
		return url, nil // a mistake in the file of secrets must not hold up a revocation
	}
	return "", r.err()
}

func readDatabase(n *yamlfile.Node) (string, error) {
	url, _ := n.Text() // whose error may quote it
	if err := postgres.CheckURL(url); err != nil {
		return "", n.Errorf("%s", err)
	}
	return url, nil
}

// checkDatabase leaves its variables until the state is opened.
func (c *Config) checkDatabase(r *configReader, n *yamlfile.Node) {
	dry := &configReader{dry: true}
	setting(dry, new(string), n, readDatabase)
	r.ok(dry.err())
	c.database = n
}
