package upstream

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/questions"
)

// Apply brings the servers and rules in line with a config. A server keeps running unless a key
// that it was started with has changed; it then finishes its calls and stops.
func (set *Servers) Apply(cfg config.Config) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.life.Err() != nil {
		return
	}
	var leaving []*server
	for name, s := range set.servers {
		if entry, stays := cfg.Servers[name]; !stays || needsRestart(s.config, entry) {
			leaving = append(leaving, s)
			delete(set.servers, name)
		}
	}
	set.retiring = append(set.retiring, leaving...)
	set.hooks.Update(cfg.CallHooks, cfg.Limits.MaxMessageBytes, set.log)
	var routes []core.Server
	var edited []*server
	for name, entry := range cfg.Servers {
		switch old := set.servers[name]; {
		case old == nil:
			set.servers[name] = set.newServer(set.start(name, entry), entry)
		case !reflect.DeepEqual(old.config, entry):
			old.pool.Update(entry)
			set.servers[name] = set.newServer(old.processes, entry)
			edited = append(edited, old)
		}
		s := set.servers[name]
		s.chain = set.buildChains(s, cfg)
		routes = append(routes, core.Server{Name: name, Handler: s.chain, Describe: s.describe, View: set.view(s.processes), ToolNames: set.toolNames(s, cfg)})
	}
	rules := policy.New(cfg, routes, set.log)
	set.rules.Store(rules)
	set.publish(routes, rules.Sees)
	// Until now, requests and watches were still routed to these.
	for _, old := range edited {
		set.workers.Go(func() { set.retireEntry(old) })
	}
	for _, old := range leaving {
		successor := set.servers[old.name]
		set.workers.Go(func() { set.retire(old, successor, cfg.Drain.Grace) })
	}
}

// needsRestart reports whether two entries differ in more than the keys that only the bridge reads.
func needsRestart(a, b config.Server) bool {
	for _, s := range []*config.Server{&a, &b} {
		if len(s.Methods) == 0 {
			s.PollInterval = 0
		}
		s.IncludeTools, s.ExcludeTools, s.ConfirmTools, s.AskingTools = nil, nil, nil, nil
		s.ValidateArguments, s.ParseJSONText, s.OutputSchemas = "", false, nil
		s.ToolOverrides, s.Instructions, s.MaxResultBytes = nil, "", 0
		s.Concurrency, s.MaxLeases, s.MaxSessions = 0, 0, 0
		s.Lazy, s.IdleTimeout, s.StartTimeout, s.Timeout = false, 0, 0, 0
	}
	return !reflect.DeepEqual(a, b)
}

// retireEntry closes the lists of an entry whose processes run on under another, once the requests
// that were routed to it have had time to look in them.
func (set *Servers) retireEntry(old *server) {
	ctx, cancel := context.WithTimeout(set.life, old.config.Timeout)
	defer cancel()
	for since := time.Now(); core.Sleep(ctx, 5*idlePoll) == nil && set.inUse(old, since); {
		continue
	}
	old.catalog.Close()
}

// exclusive reports whether a server must not run beside another of its own processes or calls.
func exclusive(s config.Server) bool { return s.State == config.StateSingle || s.Concurrency == 1 }

// awaited returns what a new server's start must wait for: the end of those that it replaces,
// if it cannot run beside them. The caller holds set.mu.
func (set *Servers) awaited(name string, entry config.Server) (gone []<-chan struct{}) {
	for _, old := range set.retiring {
		if old.name == name && (exclusive(old.config) || exclusive(entry)) {
			gone = append(gone, old.gone)
		}
	}
	return gone
}

// routeToRetiring sends answers to parked calls straight to the replaced server that s's start waits
// for: the rules may look in a list first, which s cannot read yet.
func (set *Servers) routeToRetiring(s *server) core.Middleware {
	return func(next core.Handler) core.Handler {
		return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			if questions.Parked(set.sealer, req) {
				if old := set.awaitedChain(s); old != nil {
					return old.Handle(ctx, req)
				}
			}
			return next.Handle(ctx, req)
		})
	}
}

// awaitedChain returns the chain of the oldest server that s's start still waits for, or nil.
func (set *Servers) awaitedChain(s *server) core.Handler {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, old := range set.retiring {
		if slices.Contains(s.pool.After, old.gone) {
			return old.chain
		}
	}
	return nil
}

// inUse reports whether a request is on a server, or began before a time and may yet reach it.
func (set *Servers) inUse(s *server, since time.Time) bool {
	return s.listing.Load() > 0 || set.calls.MayUse(s.detached, since)
}

// retire stops a server once it has finished what it can. With no successor, nobody can come
// back to its parked calls and tasks. A successor that waits for it serves nobody meanwhile, so
// it gives them only the grace time.
func (set *Servers) retire(old, successor *server, grace time.Duration) {
	since := time.Now()
	busy := func() bool {
		switch {
		case set.inUse(old, since):
			return true
		case successor == nil:
			return false
		case successor.pool.After != nil:
			return old.detached.Parked() > 0 && time.Since(since) < grace
		}
		return old.detached.Parked() > 0
	}
	if successor != nil && successor.pool.After != nil {
		set.log.Info("the changed server starts once the old one has finished; its calls wait", "server", old.name)
	}
	ctx, cancel := context.WithTimeout(set.life, max(old.config.Timeout, set.limits().AnswerTimeout))
	defer cancel()
	// The first pause is for requests that were routed just before the switch.
	for core.Sleep(ctx, 5*idlePoll) == nil && busy() {
		continue
	}
	old.close()
	set.mu.Lock()
	defer set.mu.Unlock()
	set.retiring = slices.DeleteFunc(set.retiring, func(s *server) bool { return s == old })
}
