package policy

import (
	"context"
	"sync/atomic"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Recheck returns next with each stream of events ended once a reload denies it. It stands before
// [Current.Wrap], also while there are no rules: a stream outlasts the chain that it came by.
func (c *Current) Recheck(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		// It starts empty, since the chain behind may be older than the rules in force.
		var checked atomic.Pointer[Policy]
		guarded := req.Clone()
		guarded.Notify = func(n core.Notification) {
			if ctx.Err() != nil {
				return
			}
			if p := c.Load(); checked.Swap(p) == p || p.allowsEvent(req) {
				req.Send(n.Method, n.Params)
				return
			}
			e := core.Errorf(core.PermissionDenied, "the rules no longer allow the event %.200q", req.Name())
			e.RPC = &core.RPCError{Code: mcp.CodeForbidden, Message: e.Message}
			cancel(e) // first, or the caller's answer to the notice would be the cause
			req.Send(mcp.NoteEventsTerminated, rawjson.Object{rawjson.M("error", e.RPC.JSON())})
		}
		return next.Handle(ctx, guarded)
	})
}

func (p *Policy) allowsEvent(req *core.Request) bool {
	if len(p.rules) == 0 || req.Caller.Operator {
		return true
	}
	a := p.access(req.Caller, req.Server)
	return a.sees() && a.decide(events, req.Name()) >= ifListed
}
