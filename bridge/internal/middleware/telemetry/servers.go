package telemetry

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// WatchServers says where the servers' metrics come from. It is called at each
// scrape, and for a request that names a server which the first config lacks.
func (t *Telemetry) WatchServers(stats func() []core.ServerStats) {
	t.metrics.servers.source.Store(&stats)
}

func serverDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("mcp_grpc_server_"+name, help, append([]string{"server"}, labels...), nil)
}

var (
	states = []string{"idle", "starting", "ready", "failed"}

	stateDesc       = serverDesc("state", "1 for the state that the server is in, 0 for the others.", "state")
	connectionsDesc = serverDesc("connections", "Open connections to the server; on stdio, processes.")
	leasesDesc      = serverDesc("leases", "Connections lent to calls that may be asked something.")
	sessionsDesc    = serverDesc("sessions", "Sessions that use the server.")
	parkedDesc      = serverDesc("parked_calls", "Calls that wait for a caller's answer.")
	restartsDesc    = serverDesc("restarts_total", "How often the server was started again.")
	droppedDesc     = serverDesc("log_lines_dropped_total", "Log lines about the server that were past its rate limit.")
)

type serverCollector struct {
	source atomic.Pointer[func() []core.ServerStats]
}

func (c *serverCollector) stats() []core.ServerStats {
	if source := c.source.Load(); source != nil {
		return (*source)()
	}
	return nil
}

func (c *serverCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{stateDesc, connectionsDesc, leasesDesc, sessionsDesc, parkedDesc, restartsDesc, droppedDesc} {
		out <- desc
	}
}

func (c *serverCollector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c.stats() {
		for _, state := range states {
			var is float64
			if state == s.State {
				is = 1
			}
			out <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, is, s.Name, state)
		}
		for desc, n := range map[*prometheus.Desc]int{connectionsDesc: s.Connections, leasesDesc: s.Leases, sessionsDesc: s.Sessions, parkedDesc: s.Parked} {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), s.Name)
		}
		out <- prometheus.MustNewConstMetric(restartsDesc, prometheus.CounterValue, float64(s.Restarts), s.Name)
		out <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(s.LogLinesDropped), s.Name)
	}
}
