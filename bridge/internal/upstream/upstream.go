// Package upstream builds each configured server's chain, keeps the router's set of them
// in step with the config, and stops them.
package upstream

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/router"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/telemetry"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool"
)

const (
	// stragglers is how long readiness waits for slow servers while another is ready.
	stragglers = 5 * time.Second
	// settlePoll is how often a wait for calls to finish looks again. Counting them is on
	// the path of every call, and must stay cheaper than signalling would be.
	settlePoll = 10 * time.Millisecond
)

// Fleet is the [core.Handler] for all servers.
type Fleet struct {
	*router.Router
	sealer  *seal.Sealer
	log     *slog.Logger
	ready   chan struct{}
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	servers  map[string]*server
	retiring []*server // oldest first
}

// New starts the servers of a config that has its defaults, side by side.
func New(cfg config.Config, sealer *seal.Sealer, log *slog.Logger) *Fleet {
	f := &Fleet{Router: router.New(), sealer: sealer, log: log, ready: make(chan struct{}), servers: map[string]*server{}}
	f.life, f.end = context.WithCancel(context.Background())
	f.Apply(cfg)
	markReady := sync.OnceFunc(func() { close(f.ready) })
	patience := time.Now().Add(stragglers)
	servers := f.all()
	for _, s := range servers {
		f.workers.Go(func() {
			<-s.pool.Started()
			if s.pool.Status().State != pool.Failed && core.Sleep(f.life, time.Until(patience)) == nil {
				markReady()
			}
		})
	}
	f.workers.Go(func() {
		for _, s := range servers {
			<-s.pool.Started()
		}
		markReady()
	})
	return f
}

// Ready is closed once each server has started or failed, or a slow one has kept the
// others waiting for five seconds.
func (f *Fleet) Ready() <-chan struct{} { return f.ready }

func (f *Fleet) all() []*server {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.AppendSeq(slices.Clone(f.retiring), maps.Values(f.servers))
}

// State returns a server's state, or "" if there is no such server.
func (f *Fleet) State(name string) string {
	f.mu.Lock()
	s := f.servers[name]
	f.mu.Unlock()
	if s == nil {
		return ""
	}
	return s.pool.Status().State
}

// Stats returns each server's figures.
func (f *Fleet) Stats() (stats []telemetry.ServerStats) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, s := range f.servers {
		status := s.pool.Status()
		stats = append(stats, telemetry.ServerStats{
			Name: name, State: status.State, Restarts: status.Restarts,
			Connections: status.Connections, Leases: status.Leases, Sessions: status.Sessions, Parked: s.lot.Parked(),
		})
	}
	return stats
}

// AwaitAnswers parks no more calls, and waits until those that are parked, or may yet be,
// have delivered their outcome, or ctx ends.
func (f *Fleet) AwaitAnswers(ctx context.Context) {
	for _, s := range f.all() {
		s.lot.Drain()
	}
	f.await(ctx, func(s *server) bool { return s.lot.Busy() })
}

// AwaitCalls waits until no request is in progress, or ctx ends.
func (f *Fleet) AwaitCalls(ctx context.Context) {
	f.await(ctx, func(s *server) bool { return s.active.Load() > 0 })
}

func (f *Fleet) await(ctx context.Context, busy func(*server) bool) {
	for slices.ContainsFunc(f.all(), busy) && core.Sleep(ctx, settlePoll) == nil {
		continue
	}
}

// Close stops every server, and returns when their processes are gone.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.end()
	for _, s := range f.servers {
		f.workers.Go(s.close)
	}
	f.mu.Unlock()
	f.workers.Wait()
}
