package store

import (
	"context"
	"crypto"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Keyring holds the ledger's keys.
type Keyring interface {
	// Create makes the first key, unless it exists.
	Create() error
	// Signer returns the key that signed a checkpoint, or the first key if the
	// ledger is empty and so has none.
	Signer(checkpoint []byte) (*ledger.Key, error)
	// Add makes a key, and returns once it is durable.
	Add() (*ledger.Key, error)
	Retire(ledger.PublicKey) error
	Retired() ([]ledger.PublicKey, error)

	// These are for the other keys that all nodes share. Each is named by its public half.
	AddSigning(purpose string) (public string, err error)
	Signing(purpose, public string) (crypto.Signer, error)
	DropSigning(purpose, public string) error
}

// Key returns the key that signs the ledger now, with the checkpoint that it
// last signed. An empty ledger has no checkpoint.
func (s *Store) Key(ctx context.Context) (key *ledger.Key, checkpoint []byte, err error) {
	for range 2 { // a rotation may fall between the two reads
		if checkpoint, err = s.Checkpoint(ctx); err != nil {
			break
		}
		if key, err = s.keys.Signer(checkpoint); err == nil {
			break
		}
	}
	return key, checkpoint, err
}

// Rotate gives the ledger a new key, and destroys the private half of the old
// one. What that signed stays valid. Other processes take up the new key at
// their next write.
func (s *Store) Rotate(by string) (old, next ledger.PublicKey, err error) {
	key, err := s.keys.Add()
	if err != nil {
		return old, next, unavailable(err)
	}
	err = s.write(func(t *tx) error {
		t.append(ledger.Entry{Kind: ledger.Rotation, Key: key.String(), By: by})
		old, t.key = t.key.PublicKey, key
		return nil
	})
	if err != nil {
		return old, next, err
	}
	if err := s.keys.Retire(old); err != nil {
		return old, next, unavailable(fmt.Errorf("the new key is in use, but the old one is still on disk: %w", err))
	}
	return old, key.PublicKey, nil
}

// RetiredKeys returns the keys that signed earlier checkpoints and reports.
func (s *Store) RetiredKeys() ([]ledger.PublicKey, error) { return s.keys.Retired() }
