package store

import (
	"context"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Policies returns up to limit entries before an index that put a policy in force,
// the newest first. With a version, it returns only those of that one.
func (s *Store) Policies(ctx context.Context, version string, before int64, limit int) ([]ledger.Entry, error) {
	return s.entries(ctx, `SELECT idx, entry FROM ledger WHERE idx IN (
		SELECT entry FROM policies WHERE entry < $1 AND $2 IN ('', version) ORDER BY entry DESC LIMIT $3) ORDER BY idx DESC`, before, version, limit)
}
