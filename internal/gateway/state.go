package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// State is a deployment's store and the key of its ledger. It needs no running
// gateway, no policy and none of the servers' secrets, so a mandate can be
// revoked whatever else is broken.
type State struct {
	*store.Store
	Key ledger.PublicKey
}

// OpenState opens the state in dir, and makes it on first use.
func OpenState(ctx context.Context, dir string) (*State, error) {
	key, err := ledgerKey(dir)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &State{store.Open(db, key, time.Now), key.PublicKey}, nil
}

// ReadState opens state that exists. Given the ledger's public key, it needs no
// private one, and cannot be written.
func ReadState(ctx context.Context, dir, publicKey string) (*State, error) {
	if !hasDatabase(dir) {
		return nil, fmt.Errorf("there is no ledger in %s: nothing has used it yet, or `state` in the configuration is wrong", dir)
	}
	if publicKey == "" {
		return OpenState(ctx, dir)
	}
	key, err := ledger.ParsePublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &State{store.Open(db, nil, time.Now), key}, nil
}

func openDatabase(ctx context.Context, dir string) (store.Database, error) {
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state: %w", err)
	}
	return db, nil
}

func hasDatabase(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, sqlite.FileName))
	return err == nil
}

// ledgerKey makes a key only for new state. The key comes before the database,
// so a database without one has lost it.
func ledgerKey(dir string) (*ledger.Key, error) {
	path, load := filepath.Join(dir, "keys", "ledger.pem"), keys.LoadOrCreate
	existing := hasDatabase(dir)
	if existing {
		load = keys.Load
	}
	private, err := load(path)
	if existing && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the ledger's key %s is missing: restore it from a backup, or move %s away to start afresh", path, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the state: %w", err)
	}
	return ledger.NewKey(private)
}
