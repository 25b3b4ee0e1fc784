// Package heap paces the garbage collector for a process whose heap is mostly small.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// floor is the size that the heap may reach between collections, however little
	// of it is live.
	floor = 16 << 20
	// runtimeFloor is the runtime's own floor, which it scales by the GC percentage.
	runtimeFloor = 4 << 20
)

// Pace spaces out collections while the heap is small: a short run needs none,
// and a proxy would otherwise collect hundreds of times a second. A large heap is
// collected as usual. If GOGC is set, that decides instead.
func Pace() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

// pace sets the percentage for a live heap, and again after each collection.
func pace(live uint64) {
	debug.SetGCPercent(percent(live))
	runtime.AddCleanup(new(*byte), func(sample []metrics.Sample) {
		metrics.Read(sample)
		pace(sample[0].Value.Uint64())
	}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}})
}

// percent returns the growth that takes a live heap to the floor, or doubles it if
// that is more.
func percent(live uint64) int {
	return min(max(int(100*floor/max(live, 1))-100, 100), 100*floor/runtimeFloor)
}
