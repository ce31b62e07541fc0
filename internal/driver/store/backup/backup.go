package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/textfile"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

const (
	manifestFile = "backup.json"
	version      = 1
)

// bar goes into the backup itself, so that it binds even a file that is put back by hand.
const bar = `UPDATE head SET found = CASE WHEN barred THEN found ELSE size END, barred = TRUE, moved = ''`

// Manifest says what a backup holds.
type Manifest struct {
	Version    int       `json:"version"`
	Made       time.Time `json:"made"`
	Entries    int64     `json:"entries"`
	Checkpoint string    `json:"checkpoint"`
	Key        string    `json:"key"`    // that signed it
	Keys       bool      `json:"keys"`   // the private keys are in it
	SHA256     string    `json:"sha256"` // of the database's file
}

// Write makes a backup of one moment in a new folder, which appears only once its
// ledger has verified. Gateways may run meanwhile.
func Write(ctx context.Context, from store.Database, ring keys.Ring, dir string, withKeys bool) (*Manifest, error) {
	dir = filepath.Clean(dir)
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, fmt.Errorf("%s is there already, and a backup overwrites nothing: name a new folder", dir))
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".partial-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	m := &Manifest{Version: version, Made: time.Now().UTC().Truncate(time.Second), Keys: withKeys}
	err = using(ctx, draft, ring, func(db *sqlite.Database, s *store.Store) error {
		if err := copyAll(ctx, from, db, db, bar); err != nil {
			return err
		}
		key, checkpoint, err := s.Key(ctx)
		if err != nil {
			return err
		}
		summary, err := s.Verify(ctx, nil)
		m.Entries, m.Checkpoint, m.Key = summary.Entries, string(checkpoint), key.String()
		return err
	})
	if err == nil && withKeys {
		err = ring.CopyTo(keys.Ring(filepath.Join(draft, "keys")))
	}
	if err == nil {
		m.SHA256, err = digest(io.Discard, draft)
	}
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(m, jsontext.WithIndent(" "))
	if err = errors.Join(err, os.RemoveAll(filepath.Join(draft, "locks")), disk.Create(filepath.Join(draft, manifestFile), append(text, '\n'), 0o600)); err != nil {
		return nil, err
	}
	return m, disk.Rename(draft, dir)
}

// using opens the SQLite database in a folder. Afterwards all of it is in its one file.
func using(ctx context.Context, dir string, ring keys.Ring, use func(*sqlite.Database, *store.Store) error) error {
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		return err
	}
	s := store.Open(db, ring, time.Now)
	if err = use(db, s); err == nil {
		err = db.Scrub(ctx)
	}
	return errors.Join(err, s.Close())
}

// digest copies a folder's database to w.
func digest(w io.Writer, dir string) (string, error) {
	file, err := os.Open(filepath.Join(dir, sqlite.FileName))
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(sum, w), file)
	return hex.EncodeToString(sum.Sum(nil)), errors.Join(err, file.Close())
}

func readManifest(dir string) (*Manifest, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not a backup (%w): name a folder that `proviso state backup` made", dir, err)
	}
	m := new(Manifest)
	switch err := json.Unmarshal(textfile.Plain(text), m); {
	case m.Version > version:
		return nil, fmt.Errorf("a newer Proviso made the backup %s: upgrade Proviso", dir)
	case err != nil || m.Version != version:
		return nil, fmt.Errorf("%s is damaged: use another copy of the backup", filepath.Join(dir, manifestFile))
	}
	return m, nil
}

// Restore fills an unused database from a backup, which it only reads: to, or if that
// is nil, the SQLite file in the folder state. The result is barred until a recovery.
func Restore(ctx context.Context, dir, state string, to store.Database, ring keys.Ring) (*Manifest, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	if to == nil {
		err = sqlite.CheckVacant(state)
	} else {
		err = checkUnused(ctx, to, to.Pool())
	}
	if err == nil {
		err = os.MkdirAll(state, 0o700)
	}
	if err != nil {
		return nil, err
	}
	draft, err := os.MkdirTemp(state, "restoring-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	if err := m.unpack(dir, draft); err != nil {
		return nil, err
	}
	err = using(ctx, draft, ring, func(db *sqlite.Database, s *store.Store) error {
		key, err := ledger.ParsePublicKey(m.Key)
		if err == nil {
			_, err = s.Verify(ctx, []ledger.PublicKey{key})
		}
		if err == nil {
			err = keys.Ring(filepath.Join(dir, "keys")).CopyTo(ring)
		}
		switch {
		case err != nil:
		case to == nil:
			_, err = db.Pool().ExecContext(ctx, bar)
		default:
			err = copyAll(ctx, db, to, db, bar)
		}
		return err
	})
	if err == nil && to == nil {
		// A link, since that replaces nothing that has appeared meanwhile.
		err = disk.Link(filepath.Join(draft, sqlite.FileName), filepath.Join(state, sqlite.FileName))
	}
	return m, err
}

func (m *Manifest) unpack(dir, draft string) error {
	file, err := os.OpenFile(filepath.Join(draft, sqlite.FileName), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	sum, err := digest(file, dir)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil && sum != m.SHA256 {
		return fmt.Errorf("%s is not as it was written, so it is damaged or was opened since: use another copy of the backup", filepath.Join(dir, sqlite.FileName))
	}
	return err
}
