package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// listen serves a subscription or a session's watch on one connection after another.
// Once it has been acknowledged, only its caller or the loss of its session ends it.
func (p *Pool) listen(ctx context.Context, req *waist.Request) error {
	var acknowledged atomic.Bool
	notify := func(n waist.Notification) {
		if n.Method == waist.NoteAcknowledged && acknowledged.Swap(true) {
			waist.FilterOf(n.Params).Announce(req)
		} else {
			req.Send(n.Method, n.Params)
		}
	}
	var backoff waist.Backoff
	for {
		began := time.Now()
		attempt := req.Clone()
		attempt.Notify = notify
		err := p.listenOnce(ctx, attempt)
		switch {
		case ctx.Err() != nil:
			return waist.Ended(ctx)
		case p.life.Err() != nil:
			return p.stopped()
		case req.Aside, err != nil && !acknowledged.Load(), waist.Is(err, waist.SessionLost), waist.Is(err, waist.SessionNotFound):
			return err
		case time.Since(began) > steady:
			backoff.Reset()
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (p *Pool) listenOnce(ctx context.Context, req *waist.Request) error {
	c, err := p.claim(ctx, req)
	if err != nil {
		return err
	}
	if req.Aside {
		c.release(false)
	} else {
		defer c.release(false)
	}
	if req.Method == waist.WatchSession && p.single != nil {
		// The process is everyone's, so its idle logs are not this session's.
		req.Method, req.Params = waist.Listen, waist.AllLists.Params()
	}
	if req.Method == waist.WatchSession || req.Params != nil {
		if _, err = c.conn.Handle(ctx, req); err == nil || waist.AsError(err).Status().RPC != waist.CodeMethodNotFound {
			return err
		}
	}
	// Nothing was asked for, or the server has no subscriptions: nothing is agreed to, for as
	// long as it is connected.
	req.Send(waist.NoteAcknowledged, waist.Filter{}.Params())
	select {
	case <-c.conn.Life().Done():
	case <-ctx.Done():
	}
	return nil
}
