package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may always gather between collections. A bridge's live heap
// is so small that the collector would otherwise run every few hundred calls.
const headroom = 20 << 20

// paceCollector keeps that headroom while the heap is small, and Go's default once it is
// large. It leaves the collector alone if the user has set GOGC.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
}

// pace runs again after each collection.
func pace(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallest = 4 << 20 // Go's own floor, which grows with the percentage
	percent := 100 * int(max(1, headroom/max(live[0].Value.Uint64(), smallest)))
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new([32]byte), pace, percent)
}
