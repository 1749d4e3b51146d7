package upstream

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/router"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/questions"
)

// Apply brings the servers and rules in line with a config. Servers whose entries are as
// they were keep running; the others finish their calls and stop.
func (f *Fleet) Apply(cfg config.Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.life.Err() != nil {
		return
	}
	var leaving []*server
	for name, s := range f.servers {
		if entry, stays := cfg.Servers[name]; !stays || !reflect.DeepEqual(s.config, entry) {
			leaving = append(leaving, s)
			delete(f.servers, name)
		}
	}
	f.retiring = append(f.retiring, leaving...)
	rules := policy.New(cfg.Rules)
	var routes []router.Server
	for name, entry := range cfg.Servers {
		if f.servers[name] == nil {
			f.servers[name] = f.newServer(name, entry, cfg.Limits)
		}
		s := f.servers[name]
		routes = append(routes, router.Server{Name: name, Handler: f.guarded(s, rules), Describe: s.describe})
	}
	f.Set(routes, rules.Sees)
	for _, old := range leaving {
		successor := f.servers[old.name]
		f.workers.Go(func() { f.retire(old, successor, cfg.Drain.Grace) })
	}
}

// exclusive reports whether a server must not run beside another of its own processes or calls.
func exclusive(s config.Server) bool { return s.State == config.StateSingle || s.Concurrency == 1 }

// awaited returns what a new server's start must wait for: the end of those that it replaces,
// if it cannot run beside them. The caller holds f.mu.
func (f *Fleet) awaited(name string, entry config.Server) (gone []<-chan struct{}) {
	for _, old := range f.retiring {
		if old.name == name && (exclusive(old.config) || exclusive(entry)) {
			gone = append(gone, old.gone)
		}
	}
	return gone
}

// guarded returns s behind the rules. While its start waits for an earlier server, answers to
// parked calls go to that one outright: the rules may look in a list first, which s cannot read yet.
func (f *Fleet) guarded(s *server, rules *policy.Policy) core.Handler {
	own := rules.Wrap(s)
	if s.pool.After == nil {
		return own
	}
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if questions.Parked(f.sealer, req) {
			if old := f.predecessor(s, func(old *server) bool { return slices.Contains(s.pool.After, old.gone) }); old != nil {
				return rules.Wrap(old).Handle(ctx, req)
			}
		}
		return own.Handle(ctx, req)
	})
}

// predecessor returns the oldest server of s's name that is still finishing and fits, or nil.
func (f *Fleet) predecessor(s *server, fits func(*server) bool) *server {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, old := range f.retiring {
		if old.name == s.name && fits(old) {
			return old
		}
	}
	return nil
}

// retire stops a server once it has finished what it can. With no successor, nobody can come
// back to its parked calls and tasks. A successor that waits for it serves nobody meanwhile, so
// it gives parked calls only the grace time, and a modern task none: only a caller's asking
// would tell that one has ended.
func (f *Fleet) retire(old, successor *server, grace time.Duration) {
	graceEnds := time.Now().Add(grace)
	busy := func() bool {
		switch {
		case old.active.Load() > 0:
			return true
		case successor == nil:
			return false
		case successor.pool.After != nil:
			return old.lot.Parked() > 0 && time.Now().Before(graceEnds)
		}
		return old.lot.Parked() > 0 || old.pool.HasTasks()
	}
	if successor != nil && successor.pool.After != nil {
		f.log.Info("the changed server starts once the old one has finished; its calls wait", "server", old.name)
	}
	ctx, cancel := context.WithTimeout(f.life, max(old.config.Timeout, old.pool.Limits.AnswerTimeout))
	defer cancel()
	// The first pause is for requests that were routed just before the switch.
	for core.Sleep(ctx, 5*settlePoll) == nil && busy() {
		continue
	}
	old.close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retiring = slices.DeleteFunc(f.retiring, func(s *server) bool { return s == old })
}
