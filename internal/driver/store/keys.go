package store

import (
	"context"
	"crypto"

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
	// Find returns the key with a public half, or nil if it is not here.
	Find(public string) (*ledger.Key, error)
	// Retire keeps the public half of a key, and destroys any private one.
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

// RetiredKeys returns the keys that signed earlier checkpoints and reports.
func (s *Store) RetiredKeys() ([]ledger.PublicKey, error) { return s.keys.Retired() }
