//go:build linux

package soak

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// heapSlack is what caches and pools that are bounded may keep, in bytes.
const heapSlack = 3 << 20

// usage is what the bridge holds.
type usage struct {
	goroutines, descriptors, children, serverProcesses int
	// open is the sum of its gauges of requests, streams, connections, leases, sessions and parked calls.
	open int
	// heap is the bytes in use after a collection.
	heap, resident int
}

// metrics returns each of the bridge's metrics, summed over its labels.
func (s *soak) metrics() map[string]int {
	_, text := s.bridge.Fetch(s.t, http.MethodGet, "/metrics", "")
	sums := map[string]int{}
	for line := range strings.Lines(text) {
		if line[0] != '#' {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sums[line[:strings.IndexAny(line, "{ ")]] += int(value)
		}
	}
	return sums
}

func (s *soak) usage() usage {
	m := s.metrics()
	value := func(name string) int {
		if _, ok := m[name]; !ok {
			s.t.Fatalf("/metrics has no %s", name)
		}
		return m[name]
	}
	u := usage{
		goroutines: value("go_goroutines"), descriptors: value("process_open_fds"),
		heap: value("go_memstats_heap_alloc_bytes"), resident: value("process_resident_memory_bytes"),
	}
	for _, gauge := range []string{"requests_in_flight", "streams_open", "server_connections", "server_leases", "server_sessions", "server_parked_calls"} {
		u.open += value("mcp_grpc_" + gauge)
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/status") // zombies too
	for _, path := range paths {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", s.bridge.Cmd.Process.Pid)) {
			u.children++
		}
	}
	for _, server := range s.servers {
		u.serverProcesses += len(server.processes())
	}
	return u
}

// settle waits until the bridge has stopped every idle server and holds no more than before.
func (s *soak) settle(before *usage) usage {
	web.CloseIdleConnections()
	for limit := time.Now().Add(harness.Patience / 2); ; time.Sleep(100 * time.Millisecond) {
		u := s.usage()
		if u.open+u.children+u.serverProcesses == 0 {
			u.heap = s.liveHeap()
			// The least of several readings leaves out the readings' own connections and garbage.
			for range 5 {
				next := s.usage()
				u.goroutines, u.descriptors = min(u.goroutines, next.goroutines), min(u.descriptors, next.descriptors)
			}
			if before == nil || (u.goroutines <= before.goroutines && u.descriptors <= before.descriptors && u.heap <= before.heap+heapSlack) {
				return u
			}
		}
		if time.Now().After(limit) {
			s.t.Errorf("the bridge does not return to where it began: %+v", u)
			return u
		}
	}
}

// liveHeap reads /metrics until the garbage of doing so has caused three collections,
// which empty the pools too, and returns the smallest heap that it saw.
func (s *soak) liveHeap() int {
	const collections = "go_gc_duration_seconds_count"
	least := math.MaxInt
	for first, m := s.metrics()[collections], s.metrics(); ; m = s.metrics() {
		if least = min(least, m["go_memstats_heap_alloc_bytes"]); m[collections] >= first+3 {
			return least
		}
	}
}
