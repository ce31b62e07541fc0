package gateway

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// State is a deployment's store and the keys of its ledger. It needs no running
// gateway, no policy and none of the servers' secrets, so a mandate can be
// revoked whatever else is broken.
type State struct{ *store.Store }

// OpenState opens the state in dir, and makes it on first use. It does not
// need the private key until something is written or signed.
func OpenState(ctx context.Context, dir string) (*State, error) { return openState(ctx, dir, time.Now) }

func openState(ctx context.Context, dir string, now func() time.Time) (*State, error) {
	ring := keys.Ring(filepath.Join(dir, "keys"))
	// The key comes before the database, so a database without one has lost it.
	if !HasState(dir) {
		if err := ring.Create(); err != nil {
			return nil, fmt.Errorf("cannot open the state: %w", err)
		}
	}
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state: %w", err)
	}
	return &State{store.Open(db, ring, now)}, nil
}

// HasState reports whether dir has been used.
func HasState(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, sqlite.FileName))
	return err == nil
}
