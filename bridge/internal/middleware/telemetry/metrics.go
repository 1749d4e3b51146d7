package telemetry

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
)

// other stands for every label value that is not in a known set.
const other = "(other)"

var (
	fronts  = []string{"grpc", "connect", "rest", "typed", "transport", "mcp", "stdio"}
	methods = mcp.CallersMethods()
	// buckets reach from a local echo to a call's default timeout, in seconds.
	buckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
)

func oneOf(known []string, value string) string {
	if i := slices.Index(known, value); i >= 0 {
		return known[i]
	}
	return other
}

type metrics struct {
	registry   *prometheus.Registry
	requests   *prometheus.CounterVec
	durations  *prometheus.HistogramVec
	servers    serverCollector
	configured []string

	// series spares each request the vectors' hashing and locks. It is copied to grow.
	series  atomic.Pointer[map[labels]series]
	growing sync.Mutex
}

type labels struct{ front, server, method, outcome string }

type series struct {
	requests prometheus.Counter
	duration prometheus.Observer // nil for streams
}

func newMetrics(cfg config.Config) *metrics {
	m := &metrics{
		registry:   prometheus.NewRegistry(),
		configured: slices.Collect(maps.Keys(cfg.Servers)),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "mcp_grpc_requests_total", Help: "Requests that have ended.",
		}, []string{"front", "server", "method", "outcome"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcp_grpc_request_duration_seconds", Help: "How long requests took, less watches and subscriptions.", Buckets: buckets,
		}, []string{"server", "method"}),
	}
	m.series.Store(&map[labels]series{})
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "mcp_grpc_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	m.registry.MustRegister(m.requests, m.durations, &m.servers, build,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// WatchLoad adds the metrics of what is in progress.
func (t *Telemetry) WatchLoad(calls, streams func() int) {
	gauge := func(name, help string, value func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	t.metrics.registry.MustRegister(
		gauge("mcp_grpc_requests_in_flight", "Requests in progress, less watches and subscriptions.", calls),
		gauge("mcp_grpc_streams_open", "Open watches and subscriptions.", streams))
}

// WatchLog adds the metric of the log's output.
func (t *Telemetry) WatchLog(output *Batcher) {
	t.metrics.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "mcp_grpc_log_lines_dropped_total", Help: "Log lines that standard error did not take.",
	}, func() float64 { return float64(output.Dropped()) }))
}

func (m *metrics) count(e *ended) {
	key := labels{e.caller.Front, e.server, e.method, e.outcome}
	s, ok := (*m.series.Load())[key]
	if !ok {
		s = m.seriesFor(labels{oneOf(fronts, key.front), m.serverLabel(key.server), oneOf(methods, key.method), key.outcome})
	}
	s.requests.Inc()
	if s.duration != nil {
		s.duration.Observe(e.took.Seconds())
	}
}

// serverLabel also asks for the servers of the moment, since a reload may add some.
func (m *metrics) serverLabel(name string) string {
	if name == "" {
		return ""
	}
	if label := oneOf(m.configured, name); label != other {
		return label
	}
	for _, server := range m.servers.stats() {
		if server.Name == name {
			return server.Name
		}
	}
	return other
}

func (m *metrics) seriesFor(key labels) series {
	m.growing.Lock()
	defer m.growing.Unlock()
	known := *m.series.Load()
	s, ok := known[key]
	if ok {
		return s
	}
	s.requests = m.requests.WithLabelValues(key.front, key.server, key.method, key.outcome)
	if !mcp.IsLongLived(key.method) {
		s.duration = m.durations.WithLabelValues(key.server, key.method)
	}
	grown := maps.Clone(known)
	grown[key] = s
	m.series.Store(&grown)
	return s
}
