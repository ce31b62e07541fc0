package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (db *Database) lockPath(name string) string { return filepath.Join(db.dir, "locks", name) }

const presencePrefix = "process-"

// Enlist marks this process as alive until Close, by a lock that the system
// drops if it dies. A paused process keeps it, and so still counts.
func (db *Database) Enlist(process string) error {
	// Under the write lock, so that no new file is swept away before it is locked.
	unlock, err := db.turns.take()
	if err != nil {
		return err
	}
	defer unlock()

	files, err := os.ReadDir(db.lockPath(""))
	if err != nil {
		return err
	}
	for _, file := range files {
		if other, ok := strings.CutPrefix(file.Name(), presencePrefix); ok && !db.alive(other) {
			_ = os.Remove(db.lockPath(file.Name())) // only tidying
		}
	}
	db.folder = db.folderLock()
	_ = db.folder.RLock() // Windows locks no folder, but neither does it delete an open file
	db.presence = flock.New(db.lockPath(presencePrefix + process))
	return acquire(db.presence, time.Now().Add(LockTimeout))
}

func (db *Database) folderLock() *flock.Flock { return flock.New(db.dir, flock.SetFlag(os.O_RDONLY)) }

// checkLocks fails if the locks were deleted under a process that still runs, which
// would otherwise pass for gone while it can send. Its lock on the state folder tells.
func (db *Database) checkLocks() error {
	if _, err := os.Stat(db.lockPath("write")); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	probe := db.folderLock()
	defer func() { _ = probe.Unlock() }()
	if free, err := probe.TryLock(); !free && err == nil {
		return fmt.Errorf("%s was deleted while gateway processes run, so nothing tells which they are: end them all, and start them again", db.lockPath(""))
	}
	return nil
}

// makeLocks gives way to another process that is checking a new state at the same moment.
func (db *Database) makeLocks() error {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(5 * time.Millisecond) {
		switch err := db.checkLocks(); {
		case err == nil:
			return os.MkdirAll(db.lockPath(""), 0o700)
		case time.Now().After(deadline):
			return err
		}
	}
}

// Presence never finds a process silent: on one machine, its lock tells.
func (db *Database) Presence(_ context.Context, _ store.Querier, only string) (map[string]store.Presence, error) {
	names := []string{presencePrefix + only}
	if only == "" {
		var err error
		if names, err = fs.Glob(os.DirFS(db.lockPath("")), presencePrefix+"*"); err != nil {
			return nil, err
		}
	}
	found := map[string]store.Presence{}
	for _, name := range names {
		if process := strings.TrimPrefix(name, presencePrefix); db.alive(process) {
			found[process] = store.Present
		}
	}
	err := db.checkLocks() // last, so that it covers all that was looked at
	if err != nil && only != "" {
		return map[string]store.Presence{only: store.Present}, nil // an error would fail the whole batch
	}
	return found, err
}

// Heard is always true, since a process is not present a moment longer than it lives.
func (*Database) Heard(context.Context, store.Querier, string, time.Duration) (bool, error) {
	return true, nil
}

// alive reports false only for a process that has certainly gone.
func (db *Database) alive(process string) bool {
	probe := flock.New(db.lockPath(presencePrefix+process), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	_ = probe.Unlock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// CheckVacant fails if a folder has a database, a part of one, or a process that had.
func CheckVacant(dir string) error {
	if found, err := (&Database{dir: dir}).Presence(context.Background(), nil, ""); err != nil || len(found) > 0 {
		return fmt.Errorf("gateway processes are using %s: stop them first", dir)
	}
	for _, suffix := range []string{"", "-wal", "-journal"} {
		if _, err := os.Lstat(filepath.Join(dir, FileName+suffix)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is not empty, and nothing here overwrites a ledger: move %s* out of it, and leave its folders keys and kept", dir, FileName)
		}
	}
	return nil
}
