package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
	"github.com/proviso-gate/proviso/internal/driver/store/sqlite"
)

// Move carries the ledger in the folder state over to an unused database, which it
// takes over, and returns its size. The old one is sealed first, so at no time can
// both be written. After an error, calling again is safe.
func Move(ctx context.Context, state string, to *postgres.Database, ring keys.Ring) (entries int64, err error) {
	moved := store.Open(to, ring, to.Now)
	defer func() { err = errors.Join(err, moved.Close()) }()
	from, err := sqlite.Open(ctx, state)
	if err != nil {
		return 0, err
	}
	old := store.Open(from, ring, time.Now)
	defer func() { err = errors.Join(err, old.Close()) }()

	sealed, err := old.Moved(ctx)
	if err != nil {
		return 0, err
	}
	switch err := checkUnused(ctx, to, to.Pool()); {
	case errors.Is(err, ErrUsed) && sealed != "": // an earlier move may have got this far
	case err != nil:
		return 0, fmt.Errorf("%s: %w", to, err)
	case sealed != "" && sealed != to.String(): // the two would have the same tokens and queue, and a cut would bind one
		return 0, fmt.Errorf("the ledger in %s was moved to %s, and may have gone on there: name that database, or back up whichever of the two is whole and restore it here", state, sealed)
	default:
		if _, err := old.Verify(ctx, nil); err != nil {
			return 0, fmt.Errorf("nothing was moved: %w", err)
		}
		if sealed == "" {
			if err := old.Seal(to.String()); err != nil {
				return 0, err
			}
		}
		if err := copyAll(ctx, from, to, from, `UPDATE head SET moved = ''`); err != nil {
			return 0, fmt.Errorf("%w; the old ledger is whole but takes no more writes, so move again", err)
		}
	}
	checkpoint, err := old.Checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	summary, err := moved.Verify(ctx, nil, checkpoint)
	if err != nil {
		return 0, fmt.Errorf("%s does not hold the ledger of %s: %w", to, state, err)
	}
	return summary.Entries, nil
}
