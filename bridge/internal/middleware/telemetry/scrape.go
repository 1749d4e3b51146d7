package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/httpio"
)

const (
	maxScrapes  = 8
	listTimeout = 30 * time.Second
)

var (
	toolCallsDesc = prometheus.NewDesc("mcp_grpc_tool_calls_total",
		"Calls of a tool that have ended.", []string{"server", "tool", "outcome"}, nil)
	toolDurationDesc = prometheus.NewDesc("mcp_grpc_tool_call_duration_seconds",
		"How long the calls of a tool took.", []string{"server", "tool"}, nil)
)

// Handler serves the metrics in Prometheus's formats. A request's context has its [core.Caller].
func (t *Telemetry) Handler() http.Handler {
	scrapes := new(fair.Semaphore)
	scrapes.Resize(maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := core.CallerFrom(r.Context())
		if !scrapes.TryAcquire(caller.Principal) {
			http.Error(w, fmt.Sprintf("the bridge takes %d scrapes at once, and has no room for more of this caller's", maxScrapes), http.StatusServiceUnavailable)
			return
		}
		defer scrapes.Release(caller.Principal)
		tools := prometheus.NewRegistry()
		tools.MustRegister(toolCollector{t.tools, caller})
		page := promhttp.HandlerFor(prometheus.Gatherers{t.metrics.registry, tools}, promhttp.HandlerOpts{})
		page.ServeHTTP(httpio.Writer{ResponseWriter: w}, r)
		t.tools.readLists(t.metrics.servers.stats())
	})
}

// toolCollector collects the tools whose names one caller may know.
type toolCollector struct {
	*toolMetrics
	caller *core.Caller
}

func (toolCollector) Describe(out chan<- *prometheus.Desc) {
	out <- toolCallsDesc
	out <- toolDurationDesc
}

func (c toolCollector) Collect(out chan<- prometheus.Metric) {
	for name, s := range *c.servers.Load() {
		s.dropIdle(time.Now())
		if !s.server.Load().ShowsTools(c.caller) {
			continue
		}
		s.other.collect(out, name, other)
		for tool, counts := range *s.byName.Load() {
			counts.collect(out, name, tool)
		}
	}
}

func (c *toolCounts) collect(out chan<- prometheus.Metric, server, tool string) {
	var calls uint64
	cumulative := make(map[float64]uint64, len(toolBuckets))
	for i, bound := range toolBuckets {
		calls += c.buckets[i].Load()
		cumulative[bound.Seconds()] = calls
	}
	calls += c.buckets[len(toolBuckets)].Load()
	if calls == 0 {
		return
	}
	out <- prometheus.MustNewConstHistogram(toolDurationDesc, calls, float64(c.micros.Load())/1e6, cumulative, server, tool)
	for i, outcome := range toolOutcomes {
		// With a zero before it, Prometheus sees the first failure as an increase.
		if n := c.outcomes[i].Load(); n > 0 || i <= calledError {
			out <- prometheus.MustNewConstMetric(toolCallsDesc, prometheus.CounterValue, float64(n), server, tool, outcome)
		}
	}
}

// readLists has running servers list their tools, where callers call without listing. It follows
// a scrape, so that no call waits for it, and a bridge that nobody scrapes does without.
func (m *toolMetrics) readLists(stats []core.ServerStats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, stat := range stats {
		s := (*m.servers.Load())[stat.Name]
		if s == nil || stat.State != "ready" || m.life.Err() != nil || s.listing.Load() || !s.needsList.Swap(false) {
			continue
		}
		s.listing.Store(true)
		m.readers.Go(func() {
			defer s.listing.Store(false)
			ctx, cancel := context.WithTimeout(m.life, listTimeout)
			defer cancel()
			s.server.Load().ReadTools(ctx)
		})
	}
}

func (m *toolMetrics) close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.readers.Wait()
}
