// Package parallel spreads a loop over goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do for each index below n, on up to width goroutines, and returns
// when all are done. The caller's goroutine is one of them, since waking a thread
// takes as long as a small job.
func Each(n, width int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var group sync.WaitGroup
	for range min(n, width) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
}
