package mandate

import (
	"errors"
	"time"
)

// Why a mandate gives no authority.
var (
	ErrUnknown = errors.New("no such mandate")
	ErrRevoked = errors.New("it is revoked")
	ErrExpired = errors.New("it has expired")
)

// Link is a mandate and whether it was itself revoked.
type Link struct {
	Mandate
	Cut *int64 // the index of the ledger entry that revoked it
}

// Chain is a mandate followed by its ancestors, up to the root.
type Chain []Link

// Cut returns the first ledger entry that revoked the mandate or an ancestor,
// or nil.
func (c Chain) Cut() *int64 {
	var first *int64
	for _, link := range c {
		if link.Cut != nil && (first == nil || *link.Cut < *first) {
			first = link.Cut
		}
	}
	return first
}

// Active returns nil if the mandate may act at the given time.
func (c Chain) Active(now time.Time) error {
	switch {
	case len(c) == 0:
		return ErrUnknown
	case c.Cut() != nil:
		return ErrRevoked
	case !c[0].Expires.IsZero() && !now.Before(c[0].Expires): // no ancestor expires sooner
		return ErrExpired
	}
	return nil
}
