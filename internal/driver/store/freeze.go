package store

import (
	"context"
	"errors"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Scope is what a freeze covers: a mandate's subtree, a server, or with
// neither, everything.
type Scope struct {
	Mandate mandate.ID `json:"mandate,omitzero"`
	Server  string     `json:"server,omitzero"`
}

// selectFrozen has no IN, for which SQLite would build a table on each call.
const selectFrozen = `SELECT TRUE FROM frozen_servers WHERE server = '' UNION ALL SELECT TRUE FROM frozen_servers WHERE server = $1`

// Freeze pauses a scope, or thaws it. Like a cut, it binds every process once
// it returns; unlike one, it keeps queued work and reviews for the thaw. It
// reports false if the scope was so already.
func (s *Store) Freeze(scope Scope, frozen bool, by, note string) (changed bool, err error) {
	if scope.Mandate != "" && scope.Server != "" {
		return false, errors.New("freeze a mandate or a server, not both at once")
	}
	words := sealNote(note)
	err = s.writeFirst(func(t *tx) (err error) {
		if err := t.mayGive(); err != nil && !frozen {
			return err
		}
		changed, err = t.freeze(scope, frozen, by, words)
		return err
	})
	return changed, err
}

func (t *tx) freeze(scope Scope, frozen bool, by string, words payload) (changed bool, err error) {
	var was bool
	if scope.Mandate == "" {
		t.row(`SELECT TRUE FROM frozen_servers WHERE server = $1`, args{scope.Server}, &was)
	} else if !t.row(`SELECT frozen FROM mandates WHERE id = $1`, args{string(scope.Mandate)}, &was) {
		return false, unknownMandate(scope.Mandate)
	}
	if was == frozen {
		return false, nil
	}
	switch {
	case scope.Mandate != "":
		t.exec(`UPDATE mandates SET frozen = $2 WHERE id = $1`, string(scope.Mandate), frozen)
	case frozen:
		t.exec(`INSERT INTO frozen_servers (server) VALUES ($1)`, scope.Server)
	default:
		t.exec(`DELETE FROM frozen_servers WHERE server = $1`, scope.Server)
	}
	kind := ledger.Freeze
	if !frozen {
		kind = ledger.Thaw
		// What another freeze still covers goes back to waiting at its turn.
		t.exec(`UPDATE actions SET due = $1, code = '' WHERE`+isOpen+`AND expires >= 0 AND code = 'frozen'`, int64(at(t.now)))
	}
	t.append(ledger.Entry{Kind: kind, Mandate: scope.Mandate, Server: scope.Server, By: by}, words)
	return true, nil
}

// Frozen returns the scopes that are frozen.
func (s *Store) Frozen(ctx context.Context) (scopes []Scope, err error) {
	err = s.read(ctx, func(q *session) error {
		var scope Scope
		q.each(`SELECT '', server FROM frozen_servers UNION ALL SELECT id, '' FROM mandates WHERE frozen ORDER BY 1, 2`,
			nil, []any{&scope.Mandate, &scope.Server}, func() { scopes = append(scopes, scope) })
		return nil
	})
	return scopes, err
}
