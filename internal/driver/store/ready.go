package store

import "context"

// Found gives an empty ledger its key, if no process has yet. It fails for a
// process that does not have that key.
func (s *Store) Found(ctx context.Context) error {
	if size, err := s.Size(ctx); size > 0 || err != nil {
		return err
	}
	return s.write(func(*tx) error { return nil })
}

// Ready returns why this process can start nothing just now, if so. Once the
// cause is gone it returns nil again, with no call needed to find that out.
func (s *Store) Ready(ctx context.Context) error {
	h, err := s.readHead(ctx)
	if err != nil {
		return err
	}
	// Only a write shows that writes work again, or that a new key is at hand.
	if !s.writer.expects(h.signed) || h.moved != "" {
		return s.write((*tx).mayStart)
	}
	if err := s.checkWhole(&h.standing); err != nil {
		return err
	}
	return s.checkClock()
}

func (s *Store) checkClock() error {
	if err := s.db.CheckClock(); err != nil {
		return unavailable(err)
	}
	return nil
}

// expects reports whether the last transaction went well, and a checkpoint could
// follow from it.
func (w *writer) expects(signed []byte) bool {
	last := w.succeeded.Load()
	if last == nil {
		return false
	}
	c, err := last.key.Open(signed)
	return err == nil && (c == last.Checkpoint || c.Size > last.Size)
}
