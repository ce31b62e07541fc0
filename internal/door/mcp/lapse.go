package mcp

import (
	"sync"
	"time"
)

// lapses tell waits that the token which began them has expired. A call may outlive
// its request, so nothing can say when one is no longer needed. Requests share
// them instead, by their time.
type lapses struct{ byTime sync.Map }

// at returns a channel that closes at a time, or with stopping if that comes first.
func (l *lapses) at(expires time.Time, stopping <-chan struct{}) <-chan struct{} {
	if expires.IsZero() {
		return stopping
	}
	// So that tokens which last for years do not pile up here.
	if latest := time.Now().Add(25 * time.Hour).Truncate(time.Hour); expires.After(latest) {
		expires = latest
	}
	found, known := l.byTime.LoadOrStore(expires.Unix(), make(chan struct{}))
	lapsed := found.(chan struct{})
	if !known {
		go func() {
			select {
			case <-time.After(time.Until(expires)):
			case <-stopping:
			}
			l.byTime.Delete(expires.Unix())
			close(lapsed)
		}()
	}
	return lapsed
}
