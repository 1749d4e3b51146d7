package bridge

import (
	"context"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/activity"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/events"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/idempotency"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/tasks"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/toolsearch"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

type chains struct {
	// chain is what every front calls.
	chain core.Handler
	// forHosts is what the MCP front calls: the same, behind the tool search if that is on.
	forHosts core.Handler
	// forwarded is what other replicas call. They have counted and audited the request already.
	forwarded core.Handler
}

// byKind sends each request down the chain for its kind.
type byKind struct {
	// calls may run a tool or ask something, and streams last until their caller leaves. Lookups are
	// the bridge's own, which are neither counted nor limited. Lists are the rest.
	calls, keyedCalls, lists, streams, lookups core.Handler
}

func (k *byKind) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch {
	case req.Internal:
		return k.lookups.Handle(ctx, req)
	case idempotency.HasKey(req):
		return k.keyedCalls.Handle(ctx, req)
	case mcp.CanAsk(req.Method):
		return k.calls.Handle(ctx, req)
	case mcp.IsLongLived(req.Method):
		return k.streams.Handle(ctx, req)
	}
	return k.lists.Handle(ctx, req)
}

// buildChains puts the bridge's layers in the order that a request takes. Behind the router each
// server has chains of its own, which package upstream builds.
func (b *Bridge) buildChains(sealer *seal.Sealer) {
	running := activity.New(activity.Options{
		Config: b.config.Load, Calls: b.limits.Table(), Sessions: b.sessions,
		Administers: b.servers.Administers, ServerOf: b.router.ServerOf, Log: b.log,
	})
	routed := tasks.New(sealer, running.AddTask)(b.router)
	keyed, listed := b.keyed.Wrap(routed), running.Wrap(routed)
	resolve := []core.Middleware{b.sessions.Wrap}
	if b.cluster != nil {
		resolve = []core.Middleware{b.cluster.Wrap, b.sessions.Wrap}
	}
	followEvents := events.New(b.limits.BeginPart(core.Chain(resolve, listed)))
	build := func(observe ...core.Middleware) core.Handler {
		chain := func(end core.Handler, begin ...core.Middleware) core.Handler {
			return core.Chain(slices.Concat(observe, begin, resolve), end)
		}
		return &byKind{
			calls:      chain(routed, b.limits.Begin),
			keyedCalls: chain(keyed, b.limits.Begin),
			lists:      chain(listed, b.refuseSessionsOnDrain, b.limits.Begin),
			streams:    chain(listed, b.endOnDrain, b.limits.BeginStream, followEvents),
			lookups:    core.Recovering(b.log)(core.Chain(resolve, routed)),
		}
	}
	b.chain, b.forwarded = build(b.telemetry.Wrap), build()
	b.forHosts = core.Chain(core.If(b.config.Load().ToolSearch, toolsearch.New(b.router.NameOf, b.log)), b.chain)
}

// refuse counts, audits and rate-limits a call that a front has had to refuse itself.
func (b *Bridge) refuse(ctx context.Context, call *core.Request, why error) error {
	end := core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) { return core.Result{}, why })
	_, err := b.telemetry.Wrap(b.limits.Begin(end)).Handle(ctx, call)
	return err
}

func (b *Bridge) refuseSessionsOnDrain(next core.Handler) core.Handler {
	untilDrain := b.endOnDrain(next)
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Method == mcp.CreateSession {
			return untilDrain.Handle(ctx, req)
		}
		return next.Handle(ctx, req)
	})
}

func (b *Bridge) endOnDrain(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if b.serving.Err() != nil {
			return core.Result{}, errShuttingDown
		}
		ctx, cancel := core.WithLifetime(ctx, b.serving)
		defer cancel(nil)
		return next.Handle(ctx, req)
	})
}
