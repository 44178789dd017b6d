// Package garbage keeps a process that is mostly idle from holding memory that it does not use.
package garbage

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The process is idle if it allocates less than idleBytes in an idleSpan.
	idleSpan, idleBytes = 5 * time.Second, 4 << 20
	// It may then hold garbage of this share of its live data, which keeps the collector's cost in proportion.
	slackShare = 8
)

// ReturnWhenIdle runs for ever, and gives garbage back to the system whenever the process
// is idle. By itself Go would keep as much of it as there is live data.
func ReturnWhenIdle() {
	var atLastTick, atLastReturn uint64
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for range time.Tick(idleSpan) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if allocated-atLastTick < idleBytes && allocated-atLastReturn > live/slackShare {
			debug.FreeOSMemory()
			atLastReturn = allocated
		}
		atLastTick = allocated
	}
}
