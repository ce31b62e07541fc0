// Package disk writes files whole.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace writes a file so that any reader, even after a crash, finds the old
// contents or the new. A link stays a link, and a file keeps its owner. Folders
// that it makes are private.
func Replace(path string, data []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return write(path, data, mode, os.Rename)
}

// Create is [Replace] for a file that must not be replaced. Of processes that race
// to make it, the first wins, and the others get no error.
func Create(path string, data []byte, mode fs.FileMode) error {
	err := write(path, data, mode, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func write(path string, data []byte, mode fs.FileMode, place func(draft, path string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".draft-*") // with mode 0600
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.Write(data)
	if err = errors.Join(err, keepOwner(draft, path), draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return placeDurably(draft.Name(), path, place)
}

// Rename is [os.Rename], and returns once that is durable.
func Rename(from, to string) error { return placeDurably(from, to, os.Rename) }

// Link is the same for [os.Link].
func Link(from, to string) error { return placeDurably(from, to, os.Link) }

func placeDurably(draft, path string, place func(draft, path string) error) error {
	if err := place(draft, path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // Windows cannot sync a folder
	}
	return nil
}
