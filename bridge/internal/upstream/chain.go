package upstream

import (
	"context"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/hooks"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/questions"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/run"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/secrets"
)

// chains are one server's layers. Each has only those that the config needs.
type chains struct {
	*processes
	// calls may run a tool or ask something, streams last until their caller leaves, and lists are the rest.
	calls, lists, streams core.Handler
	// tasks are the calls that ask to be run as one.
	tasks core.Handler
	// events are the streams of events, and webhooks the requests about those that a server delivers itself.
	events, webhooks core.Handler
}

// buildChains puts a server's layers in the order that a request takes. The caller holds set.mu.
func (set *Servers) buildChains(s *server, cfg config.Config) core.Handler {
	hasRules, hasHooks := len(cfg.Rules) > 0, len(cfg.CallHooks) > 0
	front := slices.Concat(
		[]core.Middleware{s.secrets.Wrap},
		core.If(s.pool.After != nil, set.routeToRetiring(s)),
		core.If(hasRules, set.rules.Wrap),
		core.If(hasHooks, set.hooks.Streams),
		core.If(s.results != nil, s.results.Wrap),
	)
	guards := hooks.New(s.name, s.config, set.program.Interceptor, &set.hooks, s.log).Around(
		[]core.Middleware{questions.New(set.sealer, set.limits, s.roots), s.runner.Detach}, []core.Middleware{run.ToCompletion})
	lists := core.Chain(slices.Concat(
		[]core.Middleware{s.access.Wrap},
		core.If(set.lock.InForce(), set.lock.Wrap),
		[]core.Middleware{s.overrides.Tools},
	), s.catalog)
	hooked := core.If(hasHooks || set.program.Interceptor != nil || len(s.config.ConfirmTools) > 0, guards)
	calls := s.overrides.Arguments(core.Chain(hooked, lists))
	streams := lists
	if !s.config.OAuth.IsPerUser() { // each host has one open to each server, so its stack is kept shallow
		streams = core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			result, err := s.pool.Handle(ctx, req)
			return result, s.access.Explain(ctx, req.Caller, err)
		})
	}
	return &chains{
		processes: s.processes,
		calls:     core.Chain(front, calls),
		tasks:     core.Chain(front, s.runner.AsTask(calls)),
		events:    set.rules.Recheck(core.Chain(front, calls)),
		webhooks:  core.Chain(slices.Concat(front, hooked), secrets.OfWebhook(s.access.Webhooks(lists))),
		lists:     core.Chain(front, lists),
		streams:   core.Chain(front, streams),
	}
}

// Handle implements [core.Handler].
func (c *chains) Handle(ctx context.Context, req *core.Request) (_ core.Result, err error) {
	defer core.Recover(c.log, &err) // for the router's goroutines
	switch method := req.Method; {
	case method == mcp.StreamEvents:
		return c.events.Handle(ctx, req)
	case mcp.Of(method).Is(mcp.Content):
		if own := call.From(ctx); own != nil && !req.Internal {
			own.Reach(c.detached)
		}
		if method == mcp.SubscribeEvents || method == mcp.UnsubscribeEvents {
			return c.webhooks.Handle(ctx, req)
		}
		if req.Meta.Get(mcp.MetaAsTask) != nil {
			return c.tasks.Handle(ctx, req)
		}
		return c.calls.Handle(ctx, req)
	case method == mcp.Listen, method == mcp.WatchSession:
		return c.streams.Handle(ctx, req)
	case !mcp.IsLongLived(method):
		c.listing.Add(1)
		defer c.listing.Add(-1)
	}
	return c.lists.Handle(ctx, req)
}
