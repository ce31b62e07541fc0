package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Why a sign-in's credential is of no use.
var (
	ErrNoLink    = errors.New("the link has been used or has expired")
	ErrNoSession = errors.New("no such session")
)

// maxSessions is how many sessions and links one name can have. A further one ends
// the one that would expire first.
const maxSessions = 20

// MakeLink returns a token that [Store.Redeem] takes once. The caller has checked
// that whoever has the name may have the role.
func (s *Store) MakeLink(name string, role mandate.Role) (mandate.Session, mandate.Token, error) {
	link, token := mandate.Session{Name: name, Role: role}, mandate.NewLinkToken(secret())
	err := s.write(func(t *tx) error {
		// A removal may have come since that check, and would miss this link.
		var own mandate.Role
		if t.row(`SELECT role FROM operators WHERE name = $1`, args{name}, &own); !mandate.IsLocal(name) && !own.Includes(role) {
			return fmt.Errorf("%w: %.80q", ErrNoOperator, name)
		}
		link.Expires = t.now.Add(mandate.LinkLife)
		t.addSession(&link, token)
		return nil
	})
	return link, token, err
}

// Link returns what a link's token would sign in to, or [ErrNoLink]. It spends nothing.
func (s *Store) Link(ctx context.Context, token mandate.Token) (link mandate.Session, err error) {
	err = s.read(ctx, func(q *session) (err error) {
		link, err = q.link(token, at(s.now()))
		return err
	})
	return link, err
}

func (q *session) link(token mandate.Token, now instant) (mandate.Session, error) {
	hash := token.Hash()
	if found := q.sessions(`token_hash = $1 AND started = 0 AND expires > $2`, hash[:], int64(now)); found != nil {
		return found[0], nil
	}
	return mandate.Session{}, ErrNoLink
}

// Redeem trades a link for a session, once among all processes.
func (s *Store) Redeem(link mandate.Token) (opened mandate.Session, token mandate.Token, err error) {
	err = s.write(func(t *tx) (err error) {
		if opened, err = t.link(link, at(t.now)); err == nil {
			t.exec(`DELETE FROM sessions WHERE id = $1`, opened.ID)
			token = t.signIn(&opened, mandate.Subject{})
		}
		return err
	})
	return opened, token, err
}

// SignIn opens a session for a person whom an identity provider vouches for. The
// label becomes part of their name at their first sign-in, and that name stays.
func (s *Store) SignIn(who mandate.Subject, label string, role mandate.Role) (opened mandate.Session, token mandate.Token, err error) {
	if err := who.Check(); err != nil {
		return opened, "", err
	}
	err = s.write(func(t *tx) error {
		opened = mandate.Session{Name: t.person(who, label), Role: role}
		token = t.signIn(&opened, who)
		return nil
	})
	return opened, token, err
}

func (t *tx) person(who mandate.Subject, label string) (name string) {
	if t.row(`SELECT name FROM people WHERE issuer = $1 AND subject = $2`, args{who.Issuer, who.ID}, &name) {
		return name
	}
	for _, name = range who.Names(label) {
		if !t.row(`SELECT TRUE FROM people WHERE name = $1`, args{name}, new(bool)) {
			break
		}
	}
	t.exec(`INSERT INTO people (issuer, subject, name) VALUES ($1, $2, $3)`, who.Issuer, who.ID, name)
	return name
}

func (t *tx) signIn(opened *mandate.Session, who mandate.Subject) mandate.Token {
	token := mandate.NewSessionToken(secret())
	opened.Started, opened.Expires = t.now, t.now.Add(mandate.SessionLife)
	t.addSession(opened, token)
	t.append(ledger.Entry{Kind: ledger.SignIn, ID: opened.ID, Role: opened.Role, Expires: opened.Expires, Subject: who, By: opened.Name})
	return token
}

func (t *tx) addSession(s *mandate.Session, token mandate.Token) {
	t.exec(`DELETE FROM sessions WHERE expires <= $1`, int64(at(t.now)))
	if others := t.sessions(`name = $1 ORDER BY expires, id`, s.Name); len(others) >= maxSessions {
		t.endSession(others[0], s.Name)
	}
	var id [8]byte
	rand.Read(id[:])
	s.ID = mandate.NewSessionID(id)
	hash := token.Hash()
	t.exec(`INSERT INTO sessions (id, token_hash, name, role, started, expires) VALUES ($1, $2, $3, $4, $5, $6)`,
		s.ID, hash[:], s.Name, string(s.Role), int64(at(s.Started)), int64(at(s.Expires)))
}

// EndSession ends one by its ID.
func (s *Store) EndSession(id, by string) error {
	unknown := fmt.Errorf("%w: %.80q", ErrNoSession, id)
	if !mandate.Plain(id) {
		return unknown
	}
	return s.writeFirst(func(t *tx) error {
		found := t.sessions(`id = $1 AND started <> 0 AND expires > $2`, id, int64(at(t.now)))
		if found == nil {
			return unknown
		}
		t.endSession(found[0], by)
		return nil
	})
}

func (t *tx) endSession(s mandate.Session, by string) {
	if !s.Started.IsZero() && s.Expires.After(t.now) {
		t.append(ledger.Entry{Kind: ledger.SignOut, ID: s.ID, Owner: s.Name, By: by})
	}
	t.exec(`DELETE FROM sessions WHERE id = $1`, s.ID)
}

// Sessions returns those that are open, in no order.
func (s *Store) Sessions(ctx context.Context) (found []mandate.Session, err error) {
	err = s.read(ctx, func(q *session) error {
		found = q.sessions(`started <> 0 AND expires > $1`, int64(at(s.now())))
		return nil
	})
	return found, err
}

func (q *session) sessions(where string, params ...any) (found []mandate.Session) {
	var s mandate.Session
	var started, expires instant
	q.each(`SELECT id, name, role, started, expires FROM sessions WHERE `+where, params, []any{&s.ID, &s.Name, &s.Role, &started, &expires}, func() {
		s.Started, s.Expires = started.time(), expires.time()
		found = append(found, s)
	})
	return found
}

func secret() (random [32]byte) {
	rand.Read(random[:])
	return random
}
