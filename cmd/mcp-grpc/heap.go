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

// tuneGC keeps that headroom while the heap is small, and lets garbage grow to half of
// it once it is large. It leaves the collector alone if the user has set GOGC.
func tuneGC() {
	if os.Getenv("GOGC") == "" {
		setGCPercent(100)
	}
}

// setGCPercent runs again after each collection.
func setGCPercent(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallest = 4 << 20 // Go's own floor, which grows with the percentage
	percent := 50 * int(max(1, 2*headroom/max(live[0].Value.Uint64(), smallest)))
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new([32]byte), setGCPercent, percent)
}
