package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Binding is the mandate that was last granted to a subject.
type Binding struct {
	// Mandate may be revoked or expired. No other stands in for it until an admin
	// grants the subject another.
	Mandate *mandate.Mandate
	// Revoked is when an earlier mandate of the subject last was, or zero. A token
	// that was issued by then may be the reason, and must not get the new one.
	Revoked time.Time
}

// Binding returns a subject's mandate, or [mandate.ErrUnknown]. It is never cached.
func (s *Store) Binding(ctx context.Context, who mandate.Subject) (b Binding, err error) {
	if who.Check() != nil {
		return b, mandate.ErrUnknown
	}
	err = s.read(ctx, func(q *session) error {
		id, revoked := q.binding(who)
		if id == "" {
			return mandate.ErrUnknown
		}
		b = Binding{q.mandate(id), revoked.time()}
		return nil
	})
	return b, err
}

func (q *session) binding(who mandate.Subject) (id mandate.ID, revoked instant) {
	q.row(`SELECT mandate, revoked FROM subjects WHERE issuer = $1 AND subject = $2`, args{who.Issuer, who.ID}, &id, &revoked)
	return id, revoked
}

// bind gives a new mandate its subject, if it has one.
func (t *tx) bind(m mandate.Mandate) error {
	who := m.Subject
	if who == (mandate.Subject{}) {
		return nil
	}
	last, revoked := t.binding(who)
	if last != "" {
		switch chain := t.chain(last); {
		case chain.Cut() != nil:
			cut, err := t.entry(*chain.Cut())
			if err != nil {
				return err
			}
			revoked = max(revoked, at(cut.Time))
		case !errors.Is(chain.Active(t.now), mandate.ErrExpired):
			return fmt.Errorf("the subject %.80q has the mandate %s already, and can have only one: revoke that one first", who.ID, last)
		}
	}
	t.exec(`INSERT INTO subjects (issuer, subject, mandate, revoked) VALUES ($1, $2, $3, $4)
		ON CONFLICT (issuer, subject) DO UPDATE SET mandate = excluded.mandate, revoked = excluded.revoked`,
		who.Issuer, who.ID, string(m.ID), int64(revoked))
	return nil
}
