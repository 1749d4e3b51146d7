// Package upstream builds each configured server's chain, keeps the set of them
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
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/inprocess"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/hooks"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/lock"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool/polls"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
)

const (
	// slowServerWait is how long readiness waits for slow servers while another is ready.
	slowServerWait = 5 * time.Second
	// idlePoll is how often a wait for calls to finish looks again. Counting them is on
	// the path of every call, and must stay cheaper than signalling would be.
	idlePoll = 10 * time.Millisecond
)

// Servers is the set of running servers.
type Servers struct {
	publish Publish
	limits  func() config.Limits
	memory  *budget.Budget
	calls   *call.Table
	rules   policy.Current
	lock    *lock.Current
	states  *pool.States
	polls   *polls.Table
	marks   *store.Store
	hooks   hooks.Services
	program Program
	sealer  *seal.Sealer
	log     *slog.Logger
	ready   chan struct{}
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// logFrames names the server whose messages are logged.
	logFrames string
	// toolSearch says that calls may come through call_tool.
	toolSearch bool

	mu       sync.Mutex
	servers  map[string]*server
	retiring []*server // oldest first
}

// Publish is told the servers, and which of them a caller may see, whenever that changes.
type Publish func(servers []core.Server, sees func(c *core.Caller, server string) bool)

// Program is what the program that embeds the bridge adds to its config.
type Program struct {
	// Interceptor is its own code around each call, or nil.
	Interceptor hooks.Interceptor
	// Servers are those that run in it, by name.
	Servers map[string]*inprocess.Server
	// Secrets returns those of the config in force.
	Secrets func() []string
	// Tokens and Site are where its sign-ins are stored and made.
	Tokens login.Stores
	Site   *login.Site
}

// New starts the servers of a config that has its defaults, side by side. Limits returns the
// limits now in force.
func New(cfg config.Config, lock *lock.Current, program Program, limits func() config.Limits, memory *budget.Budget, calls *call.Table, publish Publish, sealer *seal.Sealer, log *slog.Logger) *Servers {
	set := &Servers{program: program, publish: publish, lock: lock, limits: limits, memory: memory, calls: calls, sealer: sealer, log: log, ready: make(chan struct{}), servers: map[string]*server{}}
	set.hooks.Queues, set.polls = memory, polls.New(memory)
	set.life, set.end = context.WithCancel(context.Background())
	set.logFrames, set.toolSearch = cfg.Log.Frames, cfg.ToolSearch
	set.marks = store.InDirectory(store.StateDirectory(cfg.StateDir))
	set.states = pool.NewStates(set.marks, ratelog.Warnings(log, time.Hour))
	set.Apply(cfg)
	markReady := sync.OnceFunc(func() { close(set.ready) })
	deadline := time.Now().Add(slowServerWait)
	servers := set.all()
	for _, s := range servers {
		set.workers.Go(func() {
			<-s.pool.Started()
			if s.pool.Status().State != pool.Failed && core.Sleep(set.life, time.Until(deadline)) == nil {
				markReady()
			}
		})
	}
	set.workers.Go(func() {
		for _, s := range servers {
			<-s.pool.Started()
		}
		markReady()
	})
	return set
}

// Ready is closed once each server has started or failed, or a slow one has kept the
// others waiting for five seconds.
func (set *Servers) Ready() <-chan struct{} { return set.ready }

func (set *Servers) all() []*server {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.AppendSeq(slices.Clone(set.retiring), maps.Values(set.servers))
}

// State returns a server's state, or "" if there is no such server.
func (set *Servers) State(name string) string {
	set.mu.Lock()
	s := set.servers[name]
	set.mu.Unlock()
	if s == nil {
		return ""
	}
	return s.status().State
}

// Accounts returns the sign-ins of a server with perUser, or nil.
func (set *Servers) Accounts(name string) *login.Accounts {
	set.mu.Lock()
	defer set.mu.Unlock()
	if s := set.servers[name]; s != nil && s.config.OAuth.PerUser {
		return s.access.Accounts
	}
	return nil
}

// SetAddress says where the bridge listens, so that its next run there can tell callers what they have lost.
func (set *Servers) SetAddress(address string) { set.states.SetAddress(address) }

// KeepsState reports whether a session has a connection to a server with state session.
func (set *Servers) KeepsState(session *core.Session) bool { return set.states.KeepsState(session) }

// Administers reports whether the rules let c list and cancel what others run on a server.
func (set *Servers) Administers(c *core.Caller, server string) bool {
	return set.rules.Load().Administers(c, server)
}

// Stats returns each server's figures.
func (set *Servers) Stats() (stats []core.ServerStats) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for name, s := range set.servers {
		status := s.status()
		stats = append(stats, core.ServerStats{
			Name: name, State: status.State, Restarts: status.Restarts, LogLinesDropped: s.logLinesDropped.Load(),
			Connections: status.Connections, Leases: status.Leases, Sessions: status.Sessions, Parked: s.detached.Parked(),
		})
	}
	return stats
}

// AwaitAnswers detaches no more calls, and waits until those that are detached have delivered their
// outcome and the questions of earlier calls are answered, or ctx ends.
func (set *Servers) AwaitAnswers(ctx context.Context) {
	set.calls.Drain()
	began := time.Now()
	busy := func(s *server) bool { return s.detached.Busy() }
	for (slices.ContainsFunc(set.all(), busy) || set.calls.Asking(began)) && core.Sleep(ctx, idlePoll) == nil {
		continue
	}
}

// AwaitCalls waits until no request is in progress, or ctx ends.
func (set *Servers) AwaitCalls(ctx context.Context) {
	for set.calls.Len() > 0 && core.Sleep(ctx, idlePoll) == nil {
		continue
	}
}

// Close stops every server, and returns when their processes are gone.
func (set *Servers) Close() {
	set.mu.Lock()
	set.end()
	for _, s := range set.servers {
		set.workers.Go(s.close)
	}
	set.mu.Unlock()
	set.workers.Wait()
	set.marks.Close()
	set.polls.Close()
	set.hooks.Update(nil, 0, set.log)
}
