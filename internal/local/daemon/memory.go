package daemon

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The process is idle if it allocates less than idleBytes in an idleSpan.
	idleSpan, idleBytes = 10 * time.Second, 8 << 20
	// slackBytes is how much garbage an idle process may hold.
	slackBytes = 24 << 20
)

// returnIdleMemory gives garbage back to the system whenever the process is idle. Go
// would keep as much of it as there is live data, for as long as the laptop is on.
func returnIdleMemory() {
	var atLastTick, atLastReturn uint64
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for range time.Tick(idleSpan) {
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-atLastTick < idleBytes && allocated-atLastReturn > slackBytes {
			debug.FreeOSMemory()
			atLastReturn = allocated
		}
		atLastTick = allocated
	}
}
