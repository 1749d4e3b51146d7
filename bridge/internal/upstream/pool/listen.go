package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// listen serves a subscription or a session's watch on one connection after another.
// Once it has been acknowledged, only its caller or the loss of its session ends it.
func (p *Pool) listen(ctx context.Context, req *core.Request) error {
	var acknowledged atomic.Bool
	notify := func(n core.Notification) {
		if n.Method == core.NoteAcknowledged && acknowledged.Swap(true) {
			core.FilterOf(n.Params).Announce(req)
		} else {
			req.Send(n.Method, n.Params)
		}
	}
	attempt := req.Clone()
	attempt.Notify = notify
	var backoff core.Retries
	for {
		began := time.Now()
		err := p.listenOnce(ctx, attempt)
		switch {
		case ctx.Err() != nil:
			return core.Ended(ctx)
		case p.life.Err() != nil:
			return p.stopped()
		case req.Passive, err != nil && !acknowledged.Load(), core.Is(err, core.SessionLost), core.Is(err, core.SessionNotFound):
			return err
		case time.Since(began) > stableUptime:
			backoff.Reset()
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (p *Pool) listenOnce(ctx context.Context, req *core.Request) error {
	c, err := p.claim(ctx, req)
	if err != nil {
		return err
	}
	if req.Passive {
		c.release(false)
	} else {
		defer c.release(false)
	}
	if req = c.req; req.Method == core.WatchSession && p.single != nil {
		// The process is everyone's, so its idle logs are not this session's.
		req = req.Clone()
		req.Method, req.Params = core.Listen, core.AllLists.Params()
	}
	if req.Method == core.WatchSession || req.Params != nil {
		if _, err = c.conn.Handle(ctx, req); err == nil || core.AsError(err).Status().RPC != core.CodeMethodNotFound {
			return err
		}
	}
	// Nothing was asked for, or the server has no subscriptions: nothing is agreed to, for as
	// long as it is connected.
	req.Send(core.NoteAcknowledged, core.Filter{}.Params())
	select {
	case <-c.conn.Life().Done():
	case <-ctx.Done():
	}
	return nil
}
