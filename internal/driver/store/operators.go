package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// ErrNoOperator means that no operator has that name or token.
var ErrNoOperator = errors.New("no such operator")

// AddOperator makes a named credential. Its token is returned here and never again.
func (s *Store) AddOperator(name string, role mandate.Role, by string) (mandate.Operator, mandate.Token, error) {
	o := mandate.Operator{Name: name, Role: role}
	if err := o.Check(); err != nil {
		return o, "", err
	}
	var secret [32]byte
	rand.Read(secret[:])
	token := mandate.NewOperatorToken(secret)
	hash := token.Hash()
	err := s.write(func(t *tx) error {
		if t.hasOperator(name) {
			return fmt.Errorf("there is an operator named %q already: remove that one first, or choose another name", name)
		}
		o.Added = t.now
		t.append(ledger.Entry{Kind: ledger.Credential, ID: name, Role: role, By: by})
		t.exec(`INSERT INTO operators (name, role, token_hash, added) VALUES ($1, $2, $3, $4)`, name, string(role), hash[:], int64(at(t.now)))
		return nil
	})
	if err != nil {
		return o, "", err
	}
	return o, token, nil
}

// RemoveOperator ends a credential.
func (s *Store) RemoveOperator(name, by string) error {
	return s.writeFirst(func(t *tx) error {
		if !t.hasOperator(name) {
			return fmt.Errorf("%w: %.80q", ErrNoOperator, name)
		}
		t.append(ledger.Entry{Kind: ledger.Credential, ID: name, By: by})
		t.exec(`DELETE FROM operators WHERE name = $1`, name)
		return nil
	})
}

func (q *session) hasOperator(name string) (exists bool) {
	return q.row(`SELECT TRUE FROM operators WHERE name = $1`, args{name}, &exists)
}

// Operator returns whose token it is, or [ErrNoOperator]. It is never cached.
func (s *Store) Operator(ctx context.Context, token mandate.Token) (mandate.Operator, error) {
	hash := token.Hash()
	found, err := s.operators(ctx, `WHERE token_hash = $1`, hash[:])
	if err != nil {
		return mandate.Operator{}, err
	}
	if len(found) == 0 {
		return mandate.Operator{}, ErrNoOperator
	}
	return found[0], nil
}

// Operators returns them all, by name.
func (s *Store) Operators(ctx context.Context) ([]mandate.Operator, error) {
	return s.operators(ctx, `ORDER BY name`)
}

func (s *Store) operators(ctx context.Context, clause string, params ...any) (found []mandate.Operator, err error) {
	err = s.read(ctx, func(q *session) error {
		var o mandate.Operator
		var added instant
		q.each(`SELECT name, role, added FROM operators `+clause, params, []any{&o.Name, &o.Role, &added}, func() {
			o.Added = added.time()
			found = append(found, o)
		})
		return nil
	})
	return found, err
}
