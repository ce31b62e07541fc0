package store

import (
	"context"
	"crypto"
	"errors"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

const selectSigningKey = `SELECT public_key FROM signing_keys WHERE purpose = $1`

// PublicKey returns the public half of the key that all nodes sign with for a
// purpose. It makes the key only if the ledger has never recorded one.
func (s *Store) PublicKey(ctx context.Context, purpose string) (public string, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(selectSigningKey, args{purpose}, &public)
		return nil
	})
	if err != nil || public != "" {
		return public, err
	}
	return s.addSigningKey(purpose, "", false)
}

// SigningKey returns the private half of [Store.PublicKey], or says how to get
// it. Call it for each use, so that a replacement takes hold on every node.
func (s *Store) SigningKey(ctx context.Context, purpose string) (crypto.Signer, error) {
	public, err := s.PublicKey(ctx, purpose)
	if err != nil {
		return nil, err
	}
	if key, ok := s.signers.Load(public); ok {
		return key.(crypto.Signer), nil
	}
	key, err := s.keys.Signing(purpose, public)
	if err == nil {
		s.signers.Store(public, key)
	}
	return key, err
}

// ReplaceSigningKey gives a purpose a new key, whether or not the old one is at hand.
func (s *Store) ReplaceSigningKey(purpose, by string) (public string, err error) {
	return s.addSigningKey(purpose, by, true)
}

func (s *Store) addSigningKey(purpose, by string, replace bool) (string, error) {
	made, err := s.keys.AddSigning(purpose)
	if err != nil {
		return "", err
	}
	var old string
	err = s.write(func(t *tx) error {
		if !t.row(selectSigningKey, args{purpose}, &old) || replace {
			t.append(ledger.Entry{Kind: ledger.SigningKey, ID: purpose, Key: made, By: by})
			t.exec(`INSERT INTO signing_keys (purpose, public_key) VALUES ($1, $2) ON CONFLICT (purpose) DO UPDATE SET public_key = $2`, purpose, made)
		}
		return nil
	})
	switch {
	case err != nil: // the file stays, since the write may be durable
		return "", err
	case old == "":
		return made, nil
	case !replace: // another process was first
		return old, s.keys.DropSigning(purpose, made)
	}
	if err := s.keys.DropSigning(purpose, old); err != nil {
		return made, unavailable(errors.Join(errors.New("the new key is in use, but the old one is still on disk"), err))
	}
	return made, nil
}
