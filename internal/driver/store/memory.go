package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// The limits of what one executor remembers in one mandate tree.
const (
	MaxMemoryKeys  = 10_000
	MaxMemoryBytes = 64 << 20
)

var errNoRunsMandate = errors.New("only an executor has a memory")

// memoryOf returns whose memory a run's mandate reaches.
func (q *session) memoryOf(m *mandate.Mandate) (owner string, _ error) {
	if !q.row(`SELECT tool FROM runs JOIN actions USING (id) WHERE runs.mandate = $1`, args{string(m.ID)}, &owner) {
		return "", errNoRunsMandate
	}
	return string(m.Root) + " " + owner, nil
}

// memoryKey fits an index of PostgreSQL's. No text begins as a hashed key does.
func memoryKey(key string) []byte {
	if len(key) <= 1024 {
		return []byte(key)
	}
	hash := sha256.Sum256([]byte(key))
	return append([]byte{0xff}, hash[:]...)
}

// Remember stores a value for the executor whose run has that mandate, or with
// nil forgets one. Erasing the action that stored it erases it too.
func (s *Store) Remember(m *mandate.Mandate, by action.ID, key string, value []byte) error {
	return s.write(func(t *tx) error {
		owner, err := t.memoryOf(m)
		if err != nil {
			return err
		}
		if value == nil {
			t.exec(`DELETE FROM memory WHERE owner = $1 AND key = $2`, owner, memoryKey(key))
			return nil
		}
		var keys, size int
		t.row(`SELECT count(*), coalesce(sum(length(value)), 0) FROM memory WHERE owner = $1 AND key <> $2`, args{owner, memoryKey(key)}, &keys, &size)
		if keys >= MaxMemoryKeys || size+len(value) > MaxMemoryBytes {
			return fmt.Errorf("the memory is full, at %d keys or %d MiB: forget something first", MaxMemoryKeys, MaxMemoryBytes>>20)
		}
		t.exec(`INSERT INTO memory (owner, key, action, value) VALUES ($1, $2, $3, $4) ON CONFLICT (owner, key) DO UPDATE SET action = $3, value = $4`,
			owner, memoryKey(key), string(by), value)
		return nil
	})
}

// Recall returns nil if nothing is stored under the key.
func (s *Store) Recall(ctx context.Context, m *mandate.Mandate, key string) (value []byte, err error) {
	err = s.read(ctx, func(q *session) error {
		owner, err := q.memoryOf(m)
		q.row(`SELECT value FROM memory WHERE owner = $1 AND key = $2`, args{owner, memoryKey(key)}, &value)
		return err
	})
	return value, err
}
