package main

import (
	"runtime"
	"runtime/debug"
)

// prepareHeap suits the heap to a short run that may meet huge bodies. Keep the result alive.
//
// By default the collector runs when the heap has doubled. That wastes memory beside a huge
// body, and time in a usual run, whose heap is tiny. Here it runs when the heap has grown by
// a quarter, and the ballast makes that at least 16 MB. Pages never touched cost no memory.
func prepareHeap() (ballast []byte) {
	const ballastSize, percent = 64 << 20, 25
	const usualHeap = 22 << 20
	debug.SetGCPercent(-1)
	preferHugePages(make([]byte, usualHeap))
	ballast = make([]byte, ballastSize)
	runtime.GC() // frees the first block, for the heap to grow into
	debug.SetGCPercent(percent)
	return ballast
}
