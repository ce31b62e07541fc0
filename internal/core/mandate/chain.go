package mandate

import (
	"errors"
	"slices"
	"time"
)

// Why a mandate gives no authority.
var (
	ErrUnknown = errors.New("no such mandate")
	ErrRevoked = errors.New("it is revoked")
	ErrExpired = errors.New("it has expired")
	ErrFrozen  = errors.New("it is frozen")
)

// Link is a mandate and whether it is itself revoked or frozen.
type Link struct {
	Mandate
	Cut    *int64 // the index of the ledger entry that revoked it
	Frozen bool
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

// Includes reports whether the mandate is id, or lies below it.
func (c Chain) Includes(id ID) bool {
	return slices.ContainsFunc(c, func(l Link) bool { return l.ID == id })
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
	case slices.ContainsFunc(c, func(l Link) bool { return l.Frozen }):
		return ErrFrozen
	}
	return nil
}
