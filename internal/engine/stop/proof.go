package stop

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Proof is [Stopper.Export] for the entries about one action. Hashes stand for the rest.
func (s *Stopper) Proof(ctx context.Context, id action.ID, payloads bool) (write func(io.Writer) error, err error) {
	history, err := s.Store.History(ctx, id)
	if err != nil {
		return nil, err
	}
	signed, err := s.Store.Checkpoint(ctx) // only now, so that it covers them all
	if err != nil {
		return nil, err
	}
	size, _ := ledger.ClaimedSize(signed)
	if len(history) == 0 {
		return nil, fmt.Errorf("%w: %.80q", store.ErrNoAction, id)
	}
	return func(to io.Writer) error {
		w := bufio.NewWriter(to)
		_, _ = w.Write(evidence.ActionHeader(signed)) // Flush reports it
		l, next := s.linesTo(ctx, w, payloads), int64(0)
		for _, e := range history {
			if err := errors.Join(l.skip(next, e.Index), l.entries(e.Index, e.Index+1)); err != nil {
				return err
			}
			next = e.Index + 1
		}
		return errors.Join(l.skip(next, size), w.Flush())
	}, nil
}
