package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsTheLiveHeap(t *testing.T) {
	// settle collects until the percentage is as wanted, since it is set afterwards.
	settle := func(want uint64) {
		t.Helper()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for start := time.Now(); ; time.Sleep(time.Millisecond) {
			runtime.GC()
			if metrics.Read(sample); sample[0].Value.Uint64() == want {
				return
			} else if time.Since(start) > time.Minute {
				t.Fatalf("the GC percentage is %d, want %d", sample[0].Value.Uint64(), want)
			}
		}
	}
	t.Setenv("GOGC", "")
	Pace()
	settle(400)
	large := make([]byte, 2*floor)
	settle(100)
	runtime.KeepAlive(large)
	settle(400)
}
