package broker

import (
	"context"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// flights are this process's calls between commit and settle.
//
// The store holds back the retry of an uncertain call, but only once that
// outcome is recorded. A client that times out cancels and retries in the same
// instant, and the retry must not slip through the gap.
type flights struct {
	mu     sync.Mutex
	byCall map[store.CallID]map[*flight]struct{}
}

type flight struct {
	all       *flights
	call      store.CallID
	abandoned <-chan struct{} // closes when its client leaves
	returned  chan struct{}   // closes when its caller has a reply

	// Guarded by all.mu.
	action     action.ID
	unrecorded bool // its outcome is still to be written
}

// takeOff registers a call once every identical one that was abandoned has
// been settled. If one could not be, it returns that action instead.
func (fs *flights) takeOff(ctx context.Context, p *proposal) (f *flight, doubtful action.ID) {
	f = &flight{all: fs, call: p.Call, abandoned: ctx.Done(), returned: make(chan struct{})}
	if p.target == nil || p.Idempotent {
		return f, ""
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for {
		earlier := fs.inDoubt(p.Call)
		if earlier == nil {
			break
		}
		if earlier.unrecorded {
			return nil, earlier.action
		}
		fs.mu.Unlock()
		<-earlier.returned // soon: it is cancelled, and a write waits for a bounded time
		fs.mu.Lock()
	}
	if fs.byCall == nil {
		fs.byCall = map[store.CallID]map[*flight]struct{}{}
	}
	if fs.byCall[p.Call] == nil {
		fs.byCall[p.Call] = map[*flight]struct{}{}
	}
	fs.byCall[p.Call][f] = struct{}{}
	return f, ""
}

func (fs *flights) inDoubt(call store.CallID) *flight {
	for f := range fs.byCall[call] {
		if f.unrecorded || closed(f.abandoned) {
			return f
		}
	}
	return nil
}

func (f *flight) sending(id action.ID) { f.update(func() { f.action = id }) }

// hold keeps the flight registered past land, until release.
func (f *flight) hold() (release func()) {
	f.update(func() { f.unrecorded = true })
	return func() { f.update(f.remove) }
}

func (f *flight) land() {
	f.update(func() {
		if !f.unrecorded {
			f.remove()
		}
	})
	close(f.returned)
}

func (f *flight) update(change func()) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	change()
}

func (f *flight) remove() {
	identical := f.all.byCall[f.call]
	if delete(identical, f); len(identical) == 0 {
		delete(f.all.byCall, f.call)
	}
}
