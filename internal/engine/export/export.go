// Package export writes the ledger, or the part about one action, in the form that
// package evidence checks.
package export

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

// Ledger returns what writes the whole ledger, up to its present checkpoint. It
// needs no private key and judges nothing, so a damaged ledger can be handed over too.
func Ledger(ctx context.Context, s *store.Store, payloads bool) (write func(io.Writer) error, err error) {
	signed, err := s.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	size, ok := ledger.ClaimedSize(signed)
	if !ok {
		return nil, errors.New("the ledger is empty, so there is nothing to export")
	}
	return func(to io.Writer) error {
		w := bufio.NewWriterSize(to, 64<<10)
		_, _ = w.Write(evidence.Header(signed)) // Flush reports it
		return errors.Join(linesTo(s, w, payloads).Entries(ctx, 0, size), w.Flush())
	}, nil
}

// Action is [Ledger] for the entries about one action. Hashes stand for the rest.
func Action(ctx context.Context, s *store.Store, id action.ID, payloads bool) (write func(io.Writer) error, err error) {
	history, err := s.History(ctx, id)
	if err != nil {
		return nil, err
	}
	signed, err := s.Checkpoint(ctx) // only now, so that it covers them all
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
		l, next := linesTo(s, w, payloads), int64(0)
		for _, e := range history {
			if err := errors.Join(l.Skip(ctx, next, e.Index), l.Entries(ctx, e.Index, e.Index+1)); err != nil {
				return err
			}
			next = e.Index + 1
		}
		return errors.Join(l.Skip(ctx, next, size), w.Flush())
	}, nil
}

func linesTo(s *store.Store, w *bufio.Writer, payloads bool) Lines {
	return Lines{s, func([]byte) bool { return payloads }, func(line evidence.Line) error {
		_, err := w.Write(line.Append(w.AvailableBuffer()))
		return err
	}}
}
