package telemetry

import (
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	// maxTools bounds the tools of one server that have series of their own.
	maxTools = 500
	// maxToolIdle is how long a tool that is not called keeps its series on a server at the bound.
	maxToolIdle = time.Hour

	toolNotFound = "tool_not_found"
)

// Outcomes of a tool's call. The reasons of errors are left to the requests' metric, to spare series.
const (
	calledOK = iota
	calledToolError
	calledError
	calledInputRequired
	calledTask
)

var (
	toolOutcomes = [...]string{"ok", toolError, "error", core.InputRequired, core.TaskCreated}
	toolBuckets  = [...]time.Duration{
		5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
		time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute, 5 * time.Minute,
	}
)

// toolMetrics counts the calls of each tool. A call reads two maps and adds to three numbers.
type toolMetrics struct {
	servers atomic.Pointer[map[string]*serverTools]

	// mu guards the start of a reader, and the end of life.
	mu      sync.Mutex
	life    context.Context
	end     context.CancelFunc
	readers sync.WaitGroup
}

// serverTools has the counts of one server. It lasts through reloads.
type serverTools struct {
	server atomic.Pointer[core.Server]
	// byName is copied to change, under mu.
	byName atomic.Pointer[map[string]*toolCounts]
	mu     sync.Mutex
	other  toolCounts
	// needsList says that the server's list may have tools that are not known yet.
	needsList, listing atomic.Bool
}

type toolCounts struct {
	outcomes [len(toolOutcomes)]atomic.Uint64
	// buckets are not cumulative. The last has no upper bound.
	buckets [len(toolBuckets) + 1]atomic.Uint64
	micros  atomic.Int64

	// seenCalls is the total at the last scrape that found it changed, and seenAt that scrape's time.
	seenCalls uint64
	seenAt    time.Time
}

func newToolMetrics() *toolMetrics {
	m := new(toolMetrics)
	m.life, m.end = context.WithCancel(context.Background())
	m.servers.Store(&map[string]*serverTools{})
	return m
}

// SetServers says which servers are in force. The series of any other server's tools end.
func (t *Telemetry) SetServers(servers []core.Server) {
	before, after := *t.tools.servers.Load(), map[string]*serverTools{}
	for _, server := range servers {
		s := before[server.Name]
		if s == nil {
			s = new(serverTools)
			s.byName.Store(&map[string]*toolCounts{})
		}
		s.server.Store(&server)
		s.needsList.Store(true)
		after[server.Name] = s
	}
	t.tools.servers.Store(&after)
}

func (m *toolMetrics) count(e *ended) {
	s := (*m.servers.Load())[e.server]
	if s == nil {
		return
	}
	counts := (*s.byName.Load())[e.name]
	switch {
	case e.outcome == toolNotFound: // a caller that a rule denies the tool must not make it look broken
		counts = &s.other
	case counts == nil:
		counts = s.countsFor(e.name)
	}
	bucket := 0
	for bucket < len(toolBuckets) && e.took > toolBuckets[bucket] {
		bucket++
	}
	counts.buckets[bucket].Add(1)
	counts.micros.Add(e.took.Microseconds())
	counts.outcomes[toolOutcomeOf(e.outcome)].Add(1)
}

func toolOutcomeOf(outcome string) int {
	switch outcome {
	case "ok":
		return calledOK
	case toolError:
		return calledToolError
	case core.InputRequired:
		return calledInputRequired
	case core.TaskCreated:
		return calledTask
	}
	return calledError
}

// countsFor gives a tool series of its own only if its server has listed it. That a call
// succeeded proves nothing, since a server may answer to any name.
func (s *serverTools) countsFor(name string) *toolCounts {
	if len(*s.byName.Load()) >= maxTools || len(name) > maxNameBytes || name == other {
		return &s.other
	}
	if !s.server.Load().HasListed(name) || !utf8.ValidString(name) {
		if !s.needsList.Load() { // a read is cheaper where many cores come here
			s.needsList.Store(true)
		}
		return &s.other
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := *s.byName.Load()
	if counts := known[name]; counts != nil {
		return counts
	}
	if len(known) >= maxTools {
		return &s.other
	}
	counts, grown := new(toolCounts), maps.Clone(known)
	grown[strings.Clone(name)] = counts // the name may be part of a request's buffer
	s.byName.Store(&grown)
	return counts
}

// dropIdle makes room on a server whose list keeps changing.
func (s *serverTools) dropIdle(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := *s.byName.Load()
	for _, counts := range known {
		var calls uint64
		for i := range counts.outcomes {
			calls += counts.outcomes[i].Load()
		}
		if calls != counts.seenCalls || counts.seenAt.IsZero() {
			counts.seenCalls, counts.seenAt = calls, now
		}
	}
	if len(known) < maxTools {
		return
	}
	kept := maps.Clone(known)
	maps.DeleteFunc(kept, func(_ string, counts *toolCounts) bool { return now.Sub(counts.seenAt) >= maxToolIdle })
	s.byName.Store(&kept)
}
