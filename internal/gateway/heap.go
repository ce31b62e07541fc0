package gateway

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// slack is the least garbage that a serving process makes between collections. Go
// allows as much as is live, which for a gateway is a few megabytes, so under load
// it would collect, and stop every call for that, dozens of times a second.
const slack = 48 << 20

// EaseCollections gives the process that slack from now on, unless GOGC is set.
// A heap that is larger than it is collected as usual.
func EaseCollections(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		retune(struct{}{})
		go returnSlack(ctx)
	}
}

// returnSlack hands the garbage back when calls cease. Go would keep it for minutes.
func returnSlack(ctx context.Context) {
	var u usage
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for sleep.For(ctx, 3*time.Second) {
		if metrics.Read(allocated); u.lull(allocated[0].Value.Uint64()) {
			runtime.GC() // pools give up their buffers only to a second collection
			debug.FreeOSMemory()
		}
	}
}

// usage is how many bytes had ever been allocated at the last look, and at the last lull.
type usage struct{ looked, returned uint64 }

// lull reports whether next to nothing was allocated since the last look, with garbage worth returning.
func (u *usage) lull(allocated uint64) bool {
	const little, worthwhile = 1 << 20, 4 << 20
	found := allocated-u.looked < little && allocated-u.returned > worthwhile
	if u.looked = allocated; found {
		u.returned = allocated
	}
	return found
}

// retune runs again after the next collection.
func retune(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	var scanned uint64
	for _, part := range live {
		scanned += part.Value.Uint64()
	}
	debug.SetGCPercent(percentFor(scanned))
	runtime.AddCleanup(new(*byte), retune, struct{}{})
}

func percentFor(scanned uint64) int {
	const least = 4 << 20 // Go counts no heap as smaller
	return int(max(100, 100*slack/max(scanned, least)))
}
