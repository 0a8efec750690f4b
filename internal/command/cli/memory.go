package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Most crawls keep little alive and make much garbage, so they trade memory for time. One of large
// pages keeps much alive, and may grow by about spareHeap between collections.
const (
	mostGCPercent  = 300
	leastGCPercent = 50
	spareHeap      = 64 << 20
	// containerShare leaves the rest of a container's limit to the plugins and the browser.
	containerShare = 0.75
)

// tuneMemory sets the garbage collector, unless GOGC or GOMEMLIMIT does.
func tuneMemory() {
	// Outside a container there is no limit to heed.
	_, _ = memlimit.Set(memlimit.WithRatio(containerShare))
	if os.Getenv("GOGC") == "" {
		followLiveHeap(struct{}{})
	}
}

// followLiveHeap sets the collector's pace, and has itself called again after the next collection.
func followLiveHeap(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * spareHeap / max(live[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(max(percent, leastGCPercent), mostGCPercent)))
	runtime.AddCleanup(new(*int), followLiveHeap, struct{}{})
}
