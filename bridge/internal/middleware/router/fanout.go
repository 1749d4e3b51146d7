package router

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/stack"
)

// A request to all servers waits for each at most listTimeout. One that has missed that
// gets only shortListTimeout for the next slowCooldown, so that it does not slow every list.
const (
	listTimeout      = 3 * time.Second
	shortListTimeout = 250 * time.Millisecond
	slowCooldown     = 30 * time.Second
	// startListTimeout leaves time for the process that a session, or a set of capabilities, needs.
	startListTimeout = 10 * time.Second
)

// withTimeout runs one server's part of a request to all.
func (s *route) withTimeout(ctx context.Context, req *core.Request, part func(context.Context)) {
	limit, slowUntil := listTimeout, s.slowUntilFor(req.Session, false)
	now := time.Now().UnixNano()
	cooling := slowUntil != nil && now < slowUntil.Load() || now < s.slowUntil.Load()
	switch {
	case cooling:
		limit = shortListTimeout
	case req.Session != nil, req.Capabilities.Key != "":
		limit = startListTimeout
	}
	slow := core.Errorf(core.ServerUnavailable, "server %q is starting or slow, and was not waited for", s.Name)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, slow)
	defer cancel()
	part(ctx)
	switch {
	case ctx.Err() == nil && slowUntil != nil:
		slowUntil.Store(0)
	case ctx.Err() != nil && !cooling && core.Ended(ctx) == slow:
		s.slowUntilFor(req.Session, true).Store(time.Now().Add(slowCooldown).UnixNano())
	}
}

// slowUntilFor returns nil for a session that the server has never been slow for, unless add is set.
func (s *route) slowUntilFor(session *core.Session, add bool) *atomic.Int64 {
	if session == nil {
		return &s.slowUntil
	}
	if _, known := s.slowFor.Load(session); !known && !add {
		return nil
	}
	until, known := s.slowFor.LoadOrStore(session, new(atomic.Int64))
	if !known {
		context.AfterFunc(session.Life, func() { s.slowFor.Delete(session) })
	}
	return until.(*atomic.Int64)
}

// outcome is one server's part of a request to all.
type outcome struct {
	core.Result
	err error
}

func (s *route) ask(ctx context.Context, req *core.Request) (o outcome) {
	s.withTimeout(ctx, req, func(ctx context.Context) {
		if o.err = s.checkDeclared(ctx, req); o.err == nil {
			o.Result, o.err = s.serve(ctx, req)
		}
	})
	if req.Method == mcp.ListTools && core.Is(o.err, core.ServerUnavailable) && !req.AllowStale {
		// A slow server's list from a moment ago is better than none.
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		if recent, err := s.serve(ctx, req.Lookup(mcp.ListTools)); err == nil {
			return outcome{Result: recent}
		}
	}
	return o
}

// each runs part for all servers side by side. A panic in one is raised again in the caller, which recovers it.
func each[T any](servers []*route, part func(*route) T) []T {
	if len(servers) == 1 {
		return []T{part(servers[0])}
	}
	results := make([]T, len(servers))
	var group sync.WaitGroup
	var fault atomic.Value
	for i, s := range servers {
		group.Go(func() {
			defer func() {
				if r := recover(); r != nil {
					fault.Store(fmt.Sprint(r, "\n", string(debug.Stack())))
				}
			}()
			stack.Grow()
			results[i] = part(s)
		})
	}
	if group.Wait(); fault.Load() != nil {
		panic(fault.Load())
	}
	return results
}

// unsupported reports whether a server failed only by not having the feature.
func unsupported(err error) bool {
	return err != nil && core.AsError(err).Status().RPC == mcp.CodeMethodNotFound
}
