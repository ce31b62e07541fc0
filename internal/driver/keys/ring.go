package keys

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/textfile"
	"github.com/proviso-gate/proviso/internal/driver/disk"
)

// Ring is a folder of a ledger's keys: the private one in use, and the public
// halves of those that it replaced. The one in use is whichever signed the
// ledger's head, so a rotation that is cut short at any point loses nothing.
type Ring string

// Create makes the first key, unless it exists.
func (r Ring) Create() error {
	_, err := LoadOrCreate(filepath.Join(string(r), "ledger.pem"))
	return err
}

// Signer returns the private key that signed a checkpoint. An empty ledger has
// no checkpoint, and is signed by the first key.
func (r Ring) Signer(checkpoint []byte) (*ledger.Key, error) {
	private, err := r.private()
	if err != nil {
		return nil, err
	}
	if len(private) == 0 {
		return nil, fmt.Errorf("the ledger's key is missing from %s: copy that folder from another node, restore it from a backup, or if it is lost for good, run `proviso state rekey`", r)
	}
	for path, key := range private {
		if _, err := key.Open(checkpoint); err == nil || len(checkpoint) == 0 && filepath.Base(path) == "ledger.pem" {
			return key, nil
		}
	}
	return nil, &ledger.FlawError{Problem: fmt.Sprintf("the ledger's own checkpoint cannot be trusted: no key in %s signed it; if nodes share the database, copy that folder from one that works", r)}
}

// Add makes a key for a rotation.
func (r Ring) Add() (*ledger.Key, error) {
	private, err := LoadOrCreate(filepath.Join(string(r), "ledger-"+strings.ToLower(rand.Text()[:8])+".pem"))
	if err != nil {
		return nil, err
	}
	return ledger.NewKey(private)
}

// Retire destroys the private half of a key and keeps its public one.
func (r Ring) Retire(old ledger.PublicKey) error {
	private, err := r.private()
	for path, key := range private {
		if key.String() == old.String() {
			if err := disk.Replace(strings.TrimSuffix(path, ".pem")+".pub", []byte(old.String()+"\n"), 0o600); err != nil {
				return err
			}
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) { // processes that share the folder all do this
				return err
			}
			return nil
		}
	}
	if err != nil {
		return err
	}
	retired, err := r.Retired()
	if err != nil || slices.ContainsFunc(retired, func(k ledger.PublicKey) bool { return k.String() == old.String() }) {
		return err
	}
	return disk.Create(filepath.Join(string(r), "ledger-"+filepath.Base(old.Name())+".pub"), []byte(old.String()+"\n"), 0o600)
}

// Find returns the key with a public half, or nil if it is not here.
func (r Ring) Find(public string) (*ledger.Key, error) {
	private, err := r.private()
	for _, key := range private {
		if key.String() == public {
			return key, nil
		}
	}
	return nil, err
}

// Retired returns the keys that signed earlier checkpoints and reports.
func (r Ring) Retired() (retired []ledger.PublicKey, err error) {
	paths, err := r.files(".pub")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		key, err := ledger.ParsePublicKey(strings.TrimSpace(string(textfile.Plain(text))))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		retired = append(retired, key)
	}
	return retired, err
}

func (r Ring) private() (map[string]*ledger.Key, error) {
	paths, err := r.files(".pem")
	byPath := map[string]*ledger.Key{}
	for _, path := range paths {
		private, err := Load(path)
		if errors.Is(err, fs.ErrNotExist) { // retired meanwhile
			continue
		}
		if err == nil {
			byPath[path], err = ledger.NewKey(private)
		}
		if err != nil {
			return nil, err
		}
	}
	return byPath, err
}

func (r Ring) files(extension string) (paths []string, err error) {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "ledger") && filepath.Ext(entry.Name()) == extension {
			paths = append(paths, filepath.Join(string(r), entry.Name()))
		}
	}
	return paths, err
}
