package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/driver/store/backup"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
)

// Backup writes a deployment's state into a new folder.
func Backup(ctx context.Context, c *Config, dir string, withKeys bool) (*backup.Manifest, error) {
	state, err := OpenUsedState(ctx, c)
	if err != nil {
		return nil, err
	}
	m, err := backup.Write(ctx, state.db, c.ring(), dir, withKeys)
	return m, errors.Join(err, state.Close())
}

// Restore fills a deployment's empty state from a backup. It reports whether the key
// that signed that, or one that has replaced it, is at hand.
func Restore(ctx context.Context, c *Config, dir string) (m *backup.Manifest, hasKey bool, err error) {
	if c.database == nil {
		m, err = backup.Restore(ctx, dir, c.State, nil, c.ring())
	} else {
		var db *postgres.Database
		if db, err = c.connect(ctx); err != nil {
			return nil, false, err
		}
		if m, err = backup.Restore(ctx, dir, c.State, db, c.ring()); errors.Is(err, backup.ErrUsed) {
			err = fmt.Errorf("%s: %w", db, err)
		}
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		return nil, false, err
	}
	key, _ := c.ring().Find(m.Key)
	retired, _ := c.ring().Retired()
	for _, k := range retired {
		hasKey = hasKey || k.String() == m.Key
	}
	return m, hasKey || key != nil, nil
}

// Move carries the ledger in a deployment's SQLite file over to its database.
func Move(ctx context.Context, c *Config) (place string, entries int64, err error) {
	switch {
	case c.database == nil:
		return "", 0, fmt.Errorf("%s names no database to move to: add `database: postgres://…` to it first", c.Path)
	case !c.hasFile():
		return "", 0, fmt.Errorf("%w in SQLite in %s, so there is nothing to move", ErrNoState, c.State)
	}
	db, err := c.connect(ctx)
	if err != nil {
		return "", 0, err
	}
	entries, err = backup.Move(ctx, c.State, db, c.ring())
	return db.String(), entries, err
}

// connect opens the database, and writes no entry there.
func (c *Config) connect(ctx context.Context) (*postgres.Database, error) {
	url, err := c.DatabaseURL()
	if err != nil {
		return nil, err
	}
	return postgres.Open(ctx, url, postgres.Options{})
}
