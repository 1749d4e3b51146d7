package main

import "os"

// ballast is never touched, so it takes no memory. The collector counts it as live, though,
// and so lets that much garbage gather between runs. A bridge's real heap is so small that
// the collector would otherwise run every few hundred calls.
var ballast []byte

const ballastBytes = 16 << 20

// paceCollector leaves the collector alone if the user has tuned it.
func paceCollector() {
	if ballast == nil && os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastBytes)
	}
}
