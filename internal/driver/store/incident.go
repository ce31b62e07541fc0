package store

import (
	"context"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// StopRequest is who asks for a stop, and who answers for it.
type StopRequest struct {
	Mandate    mandate.ID
	By, Note   string
	Owner      string
	NextReview time.Time
}

// Check finds what [Store.Incident] would refuse in the request itself.
func (r StopRequest) Check() error { return checkOwner(r.Owner) }

// Incident records a request to stop a revoked mandate, and returns the ID that
// all such requests share. Running gateways then cancel what they can under it,
// and ask again about every action in doubt.
func (s *Store) Incident(request StopRequest) (id string, err error) {
	if err := request.Check(); err != nil {
		return "", err
	}
	words := sealNote(request.Note)
	err = s.writeFirst(func(t *tx) error {
		if t.chain(request.Mandate).Cut() == nil {
			return fmt.Errorf("%s is not revoked, so there is nothing to stop", request.Mandate)
		}
		if !t.row(`SELECT id FROM incidents WHERE mandate = $1`, args{string(request.Mandate)}, &id) {
			id = newID("inc_")
		}
		entry := t.append(ledger.Entry{
			Kind: ledger.Incident, ID: id, Mandate: request.Mandate, By: request.By, Owner: request.Owner, Due: request.NextReview.UTC(),
		}, words)
		t.exec(`INSERT INTO incidents (mandate, id, entry) VALUES ($1, $2, $3) ON CONFLICT (mandate) DO UPDATE SET entry = $3`,
			string(request.Mandate), id, entry)
		for _, r := range t.open(request.Mandate) {
			if !r.state.InDoubt() {
				continue
			}
			if r.set(halted, true); r.state != action.Started && r.due != 0 {
				r.due, r.probes = at(t.now), 0
			}
			t.askPastFence(r)
			t.save(r)
		}
		return nil
	})
	return id, err
}

func checkOwner(owner string) error {
	if !mandate.Plain(owner) {
		return fmt.Errorf("an owner's name has at most %d bytes, and no control characters", mandate.MaxText)
	}
	return nil
}

// LastIncident returns the index of the latest request to stop, or zero.
func (s *Store) LastIncident(ctx context.Context) (entry int64, err error) {
	err = s.read(ctx, func(q *session) error {
		q.row(`SELECT coalesce(max(entry), 0) FROM incidents`, nil, &entry)
		return nil
	})
	return entry, err
}

// Halted returns this process's attempts under way that a stop wants cancelled.
// Being a write, it also records that the process has seen the ledger so far.
func (s *Store) Halted() (ids []action.ID, err error) {
	err = s.writeFirst(func(t *tx) error {
		for _, r := range t.rows(selectOpen+`AND process = $1 AND state = 'started'`, s.process) {
			if r.is(halted) {
				ids = append(ids, r.id)
			}
		}
		return nil
	})
	return ids, err
}
