package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Grant makes a mandate. Its token is returned here and never again.
func (s *Store) Grant(terms mandate.Terms, by string) (mandate.Mandate, mandate.Token, error) {
	var m mandate.Mandate
	var token mandate.Token
	err := s.write(func(t *tx) (err error) {
		if err := t.mayGive(); err != nil {
			return err
		}
		var parent mandate.Chain
		if terms.Parent != "" {
			if parent = t.chain(terms.Parent); parent == nil {
				return unknownMandate(terms.Parent)
			}
		}
		if m, err = mandate.New(newMandateID(), terms, parent, t.now); err == nil {
			err = t.bind(m)
		}
		if err == nil {
			token = t.grant(m, by)
		}
		return err
	})
	if err != nil {
		return mandate.Mandate{}, "", err
	}
	return m, token, nil
}

func newMandateID() mandate.ID {
	var id [8]byte
	rand.Read(id[:])
	return mandate.NewID(id)
}

func (t *tx) grant(m mandate.Mandate, by string) mandate.Token {
	token := mandate.NewToken(secret())
	hash := token.Hash()
	encoded, err := json.Marshal(m, json.Deterministic(true))
	t.fail(err)
	entry := t.append(ledger.Entry{Kind: ledger.Grant, Mandate: m.ID, Terms: &m.Terms, By: by})
	t.exec(`INSERT INTO mandates (id, parent, token_hash, mandate, entry) VALUES ($1, $2, $3, $4, $5)`,
		string(m.ID), null(m.Parent), hash[:], string(encoded), entry)
	return token
}

// Holder returns the mandate that a token was made for, or [mandate.ErrUnknown].
// It may be revoked or expired: only [Store.Commit] can say so in time.
func (s *Store) Holder(ctx context.Context, token mandate.Token) (m *mandate.Mandate, err error) {
	hash := token.Hash()
	if m = s.mandates.get(hash); m != nil {
		return m, nil
	}
	err = s.read(ctx, func(q *session) error {
		var id mandate.ID
		if !q.row(`SELECT id FROM mandates WHERE token_hash = $1`, args{hash[:]}, &id) {
			return mandate.ErrUnknown
		}
		m = q.mandate(id)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.mandates.put(hash, m)
	return m, nil
}

// Chain returns a mandate and its ancestors, or [mandate.ErrUnknown].
func (s *Store) Chain(ctx context.Context, id mandate.ID) (chain mandate.Chain, err error) {
	err = s.read(ctx, func(q *session) error {
		if chain = q.chain(id); chain == nil {
			return unknownMandate(id)
		}
		return nil
	})
	return chain, err
}

// chain reads every cut and freeze afresh. It returns nil if a link is missing.
func (q *session) chain(id mandate.ID) (chain mandate.Chain) {
	for id != "" {
		var link mandate.Link
		if len(chain) > mandate.MaxDepth || !q.row(`SELECT cut, frozen FROM mandates WHERE id = $1`, args{string(id)}, &link.Cut, &link.Frozen) {
			return nil
		}
		link.Mandate = *q.mandate(id)
		chain, id = append(chain, link), link.Parent
	}
	return chain
}

// mandate returns the terms of a mandate that is known to exist.
func (q *session) mandate(id mandate.ID) *mandate.Mandate {
	if m := q.mandates.get(id); m != nil {
		return m
	}
	m := new(mandate.Mandate)
	var encoded []byte
	q.row(`SELECT mandate FROM mandates WHERE id = $1`, args{string(id)}, &encoded)
	if q.fail(json.Unmarshal(encoded, m)); q.err == nil {
		q.mandates.put(id, m)
	}
	return m
}

func unknownMandate(id mandate.ID) error { return fmt.Errorf("%w: %.80q", mandate.ErrUnknown, id) }

// mandateCache finds terms by ID or by token hash. Terms never change, and
// whether they are revoked is never cached.
type mandateCache struct {
	byKey sync.Map
	puts  atomic.Int64
}

func (c *mandateCache) get(key any) *mandate.Mandate {
	value, _ := c.byKey.Load(key)
	m, _ := value.(*mandate.Mandate)
	return m
}

func (c *mandateCache) put(key any, m *mandate.Mandate) {
	const capacity = 20_000
	if c.puts.Add(1)%capacity == 0 {
		c.byKey.Clear()
	}
	c.byKey.Store(key, m)
}
