package store

import (
	"context"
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
	token := mandate.NewOperatorToken(secret())
	hash := token.Hash()
	err := s.write(func(t *tx) error {
		if err := t.mayGive(); err != nil {
			return err
		}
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

// RemoveOperator ends a credential, with its sessions and links.
func (s *Store) RemoveOperator(name, by string) error {
	return s.writeFirst(func(t *tx) error {
		if !t.hasOperator(name) {
			return fmt.Errorf("%w: %.80q", ErrNoOperator, name)
		}
		t.append(ledger.Entry{Kind: ledger.Credential, ID: name, By: by})
		t.exec(`DELETE FROM operators WHERE name = $1`, name)
		for _, open := range t.sessions(`name = $1 ORDER BY id`, name) {
			t.endSession(open, by)
		}
		return nil
	})
}

func (q *session) hasOperator(name string) (exists bool) {
	return q.row(`SELECT TRUE FROM operators WHERE name = $1`, args{name}, &exists)
}

// Operator returns whose token it is, or [ErrNoOperator]. For a token that is not a
// session's, there is only a name and a role. It is never cached.
func (s *Store) Operator(ctx context.Context, token mandate.Token) (who mandate.Session, err error) {
	hash := token.Hash()
	err = s.read(ctx, func(q *session) error {
		if q.row(`SELECT name, role FROM operators WHERE token_hash = $1`, args{hash[:]}, &who.Name, &who.Role) {
			return nil
		}
		found := q.sessions(`token_hash = $1 AND started <> 0 AND expires > $2`, hash[:], int64(at(s.now())))
		if found == nil {
			return ErrNoOperator
		}
		who = found[0]
		return nil
	})
	return who, err
}

// Operators returns them all, by name.
func (s *Store) Operators(ctx context.Context) (found []mandate.Operator, err error) {
	err = s.read(ctx, func(q *session) error {
		var o mandate.Operator
		var added instant
		q.each(`SELECT name, role, added FROM operators ORDER BY name`, nil, []any{&o.Name, &o.Role, &added}, func() {
			o.Added = added.time()
			found = append(found, o)
		})
		return nil
	})
	return found, err
}
