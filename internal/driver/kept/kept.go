// Package kept is the folder in which processes keep, outside the database, what a
// rollback of it must not undo: how far the ledger had got, and a copy of each entry
// that took authority away. It holds no secret and no payload.
package kept

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/disk"
)

const (
	markFile    = "checkpoint.json"
	draftFile   = "latest.json" // a later mark, which a power cut may have left in any state
	entriesFile = "withdrawals.jsonl"

	lockPatience = 200 * time.Millisecond
)

// Folder may be shared by any number of processes that use one ledger.
type Folder string

// Mark is a point that the ledger has reached. The zero Mark is the start of any.
type Mark struct {
	ledger.Checkpoint `json:"-"`

	Signed    string `json:"checkpoint"`
	Key       string `json:"key"`
	Recovered int64  `json:"recovered"` // when that ledger last was, which tells one branch from the next
	Copied    int64  `json:"copied"`    // the withdrawals before this index are in the folder
}

// Mark returns the newest that is kept.
func (f Folder) Mark() (Mark, error) {
	mark, err := f.read(markFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Mark{}, nil
	}
	if err != nil {
		return Mark{}, fmt.Errorf("the kept checkpoint %s cannot be read: %w", f.path(markFile), err)
	}
	if draft, err := f.read(draftFile); err == nil && draft.Recovered == mark.Recovered && draft.Size >= mark.Size && draft.Copied >= mark.Copied {
		return draft, nil
	}
	return mark, nil
}

func (f Folder) read(name string) (mark Mark, err error) {
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		return mark, err
	}
	if err := json.Unmarshal(data, &mark); err != nil {
		return mark, errors.New("it is damaged")
	}
	key, err := ledger.ParsePublicKey(mark.Key)
	if err == nil {
		mark.Checkpoint, err = key.Open([]byte(mark.Signed))
	}
	return mark, err
}

// Advance replaces a mark, unless another process has. Without sync it waits for no
// disk, and a power cut may bring back an earlier one.
func (f Folder) Advance(from, to Mark, sync bool) (replaced bool, err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return false, err
	}
	// A paused process must not hold this up. At worst it wakes and keeps an older mark.
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(f.path("lock"))
	_, _ = lock.TryLockContext(ctx, time.Millisecond)
	defer func() { _ = lock.Close() }()

	if now, err := f.Mark(); err != nil || now != from {
		return false, err
	}
	data, err := json.Marshal(to)
	if err != nil {
		return false, err
	}
	if data = append(data, '\n'); !sync && from.Size > 0 && from.Recovered == to.Recovered {
		return true, os.WriteFile(f.path(draftFile), data, 0o600)
	}
	if err := disk.Replace(f.path(markFile), data, 0o600); err != nil {
		return false, err
	}
	_ = os.Remove(f.path(draftFile)) // it is older, or of another branch
	return true, nil
}

// Add returns once some entries are durable.
func (f Folder) Add(entries [][]byte) error {
	if len(entries) == 0 {
		return nil
	}
	path := f.path(entriesFile)
	if _, err := os.Stat(path); err != nil {
		if err := disk.Create(path, nil, 0o600); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	lines := append(bytes.Join(entries, []byte("\n")), '\n')
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, _ = file.ReadAt(last, info.Size()-1); last[0] != '\n' { // a crash cut that line short
			lines = append([]byte("\n"), lines...)
		}
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Sync(), file.Close())
}

// Each visits the entries, among which there may be repeats. It returns how many
// lines were none.
func (f Folder) Each(visit func(e ledger.Entry, encoded []byte) error) (damaged int, err error) {
	file, err := os.Open(f.path(entriesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }() // it was only read
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		switch e, err := ledger.Decode(line); {
		case len(line) == 0:
		case err != nil || e.Kind == "":
			damaged++
		default:
			if err := visit(e, bytes.Clone(line)); err != nil {
				return damaged, err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return damaged, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return damaged, nil
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }
