package cluster

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// Wrap returns a handler that forwards what another replica holds, and gives next the rest.
func (c *Cluster) Wrap(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		owner, what := c.ownerOf(req)
		if owner == "" || req.Caller.Forwarded || ctx.Value(tunnelledKey{}) != nil {
			return next.Handle(ctx, req)
		}
		return c.forward(ctx, owner, what, req)
	})
}

// ownerOf returns the other replica that holds what a request names, if one does. A session
// comes first, since its calls and tasks live where it does.
func (c *Cluster) ownerOf(req *core.Request) (owner, what string) {
	switch {
	case req.Method == core.CreateSession:
		return "", ""
	case req.Caller.SessionID != "":
		return c.holder(seal.Session, req.Caller, req.Caller.SessionID), "session"
	case core.NameMember(req.Method) == "taskId":
		return c.holder(seal.Task, req.Caller, req.Name()), "task"
	case req.State != "" && core.CanAsk(req.Method):
		return c.holder(seal.State, req.Caller, req.State), "call"
	}
	return "", ""
}

// holder leaves a token that does not open to the layer that it is meant for, which says why.
func (c *Cluster) holder(kind seal.Kind, who *core.Caller, token string) string {
	_, owner, _ := c.sealer.Open(kind, who.Principal, token)
	return owner
}

func (c *Cluster) forward(ctx context.Context, owner, what string, req *core.Request) (core.Result, error) {
	fail := func(cause error, sent bool) (core.Result, error) {
		err := c.failure(ctx, owner, what, cause)
		// An answer belongs to a call that has begun, whether or not the answer arrived.
		if sent && !core.IsLongLived(req.Method) || req.State != "" {
			err = err.Ran()
		}
		return core.Result{}, err
	}
	p, hangUp, err := c.open(ctx, owner, methodForward, &request{Request: *req, listens: req.Notify != nil})
	if err != nil {
		return fail(err, false)
	}
	defer hangUp()
	for {
		var r reply
		if err := p.receive(&r); err != nil {
			return fail(err, true)
		}
		if r.note != nil {
			if req.Notify != nil {
				req.Notify(*r.note)
			}
			continue
		}
		r.result.Server, r.result.Name = r.server, r.name
		if r.err != nil {
			r.err.Name = r.name
			return r.result, r.err
		}
		return r.result, nil
	}
}

// serveForwarded is the owner's side of forward.
func serveForwarded(ctx context.Context, p *pipe, local core.Handler) error {
	var r request
	if err := p.receive(&r); err != nil {
		return err
	}
	if r.Caller == nil {
		return errMalformed
	}
	r.Caller.Forwarded, r.AllowStale = true, r.Internal
	var result core.Result
	var err error
	if r.listens {
		result, err = core.Stream(ctx, local, &r.Request, func(n core.Notification) error { return p.send(&reply{note: &n}) })
	} else {
		result, err = local.Handle(ctx, &r.Request)
	}
	server, name := core.Resolved(&r.Request, result, core.AsError(err))
	return p.send(&reply{result: result, err: core.AsError(err), server: server, name: name})
}
