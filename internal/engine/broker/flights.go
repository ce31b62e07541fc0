package broker

import (
	"context"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// flights are this process's calls between commit and settle.
//
// The store holds back the retry of an uncertain call, but only once that
// outcome is recorded. A client that times out cancels and retries in the same
// instant, and the retry must not slip through the gap.
type flights struct {
	mu     sync.Mutex
	byCall map[call]map[*flight]struct{}
}

// call is equal for identical calls in one mandate tree.
type call struct {
	root mandate.ID
	action.Fingerprint
}

type flight struct {
	all       *flights
	call      call
	abandoned <-chan struct{} // closes when its client leaves
	returned  chan struct{}   // closes when its caller has a reply

	// Guarded by all.mu.
	unrecorded action.ID // set while its outcome is still to be written
}

// takeOff registers a call once every identical one that was abandoned has
// been settled. If one could not be, it returns that action instead.
func (fs *flights) takeOff(ctx context.Context, p *proposal) (f *flight, doubtful action.ID) {
	f = &flight{all: fs, call: call{p.Mandate.Root, p.Fingerprint}, abandoned: ctx.Done(), returned: make(chan struct{})}
	if p.target == nil || p.Idempotent {
		return f, ""
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for {
		earlier := fs.inDoubt(f.call)
		if earlier == nil {
			break
		}
		if earlier.unrecorded != "" {
			return nil, earlier.unrecorded
		}
		fs.mu.Unlock()
		<-earlier.returned // soon: it is cancelled, and a write waits for a bounded time
		fs.mu.Lock()
	}
	if fs.byCall == nil {
		fs.byCall = map[call]map[*flight]struct{}{}
	}
	if fs.byCall[f.call] == nil {
		fs.byCall[f.call] = map[*flight]struct{}{}
	}
	fs.byCall[f.call][f] = struct{}{}
	return f, ""
}

func (fs *flights) inDoubt(c call) *flight {
	for f := range fs.byCall[c] {
		if f.unrecorded != "" || closed(f.abandoned) {
			return f
		}
	}
	return nil
}

// hold keeps the flight registered past land, until release.
func (f *flight) hold(id action.ID) (release func()) {
	f.update(func() { f.unrecorded = id })
	return func() { f.update(f.remove) }
}

func (f *flight) land() {
	f.update(func() {
		if f.unrecorded == "" {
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
