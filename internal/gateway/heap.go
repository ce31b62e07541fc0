package gateway

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// slack is the least garbage that a serving process makes between collections. Go
// allows as much as is live, which for a gateway is a few megabytes, so under load
// it would collect, and stop every call for that, dozens of times a second.
const slack = 48 << 20

// EaseCollections gives the process that slack from now on, unless GOGC is set.
// A heap that is larger than it is collected as usual.
func EaseCollections() {
	if os.Getenv("GOGC") == "" {
		retune(struct{}{})
	}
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
