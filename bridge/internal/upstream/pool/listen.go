package pool

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

const (
	// moveTimeout is how long an owner's first call waits for its subscriptions to move to its connection.
	moveTimeout = time.Second
	// unwatchedShared is how many of the shared connections no subscription may hold, so that lists can take turns on them.
	unwatchedShared = 2
)

var errMoved = errors.New("its owner has opened a connection of its own")

// sharedWatch is a subscription to lists while it is on a shared connection.
type sharedWatch struct {
	stop context.CancelCauseFunc
	// settled is called when it is in place again, or has ended.
	settled atomic.Pointer[func()]
}

func (w *sharedWatch) settle() {
	if settled := w.settled.Swap(nil); settled != nil {
		(*settled)()
	}
}

// moveWatches sends subscriptions to their owner's new connection, and returns a channel that is
// closed when they are there. The caller holds the pool's lock.
func (p *Pool) moveWatches(s *slot) <-chan struct{} {
	var merged []core.Watch
	if s.key.session != nil {
		merged = s.key.session.Watches.All()
	}
	moved := make(chan struct{})
	var left atomic.Int64
	left.Store(int64(len(s.watches)+len(merged)) + 1)
	settled := func() {
		if left.Add(-1) == 0 {
			close(moved)
		}
	}
	for w := range s.watches {
		w.settle()
		w.settled.Store(&settled)
		w.stop(errMoved)
	}
	clear(s.watches)
	for _, w := range merged {
		w.Move(p.Name, settled)
	}
	settled()
	return moved
}

// Shares reports whether a subscription to lists is served as anyone else's is. For a session that may
// change, and its [core.Watch] is then moved.
func (p *Pool) Shares(req *core.Request) bool {
	if p.perCaller {
		return false
	}
	r, _ := p.request(req)
	r.purpose = listing
	s := p.server(p.Info())
	p.mu.Lock()
	defer p.mu.Unlock()
	now, started := p.keys(r, s)
	if r.session == nil {
		return !started.private
	}
	return !now.private
}

// listen serves a subscription or a session's watch on one connection after another.
// Once it has been acknowledged, only its caller or the loss of its session ends it.
// Each connection acknowledges it again, and the router tells the caller what may have changed.
func (p *Pool) listen(ctx context.Context, req *core.Request) error {
	var acknowledged atomic.Bool
	var watch sharedWatch
	defer watch.settle()
	attempt := req.Clone()
	attempt.Notify = func(n core.Notification) {
		if n.Method == mcp.NoteAcknowledged {
			acknowledged.Store(true)
			defer watch.settle()
		}
		req.Send(n.Method, n.Params)
	}
	var backoff core.Retries
	// Later tries use the connection's latest credentials, since the request's may have expired.
	for try := p.as(ctx, req); ; try = ctx {
		began := time.Now()
		err := p.listenOnce(try, attempt, &watch)
		switch {
		case ctx.Err() != nil:
			return core.Ended(ctx)
		case p.life.Err() != nil:
			return p.stopped()
		case errors.Is(err, errMoved):
			continue
		case req.Passive, err != nil && !acknowledged.Load(), core.Is(err, core.SessionLost), core.Is(err, core.SessionNotFound):
			return err
		case time.Since(began) > stableUptime:
			backoff.Reset()
		}
		// A host that has gone does not take back the connection that it gave up.
		for gone := true; gone; gone = req.Session != nil && req.Session.Gone != nil && req.Session.Gone() {
			if err := backoff.Wait(ctx); err != nil {
				return err
			}
		}
	}
}

func (p *Pool) listenOnce(ctx context.Context, req *core.Request, watch *sharedWatch) (err error) {
	if _, err := p.Discover(ctx, req); err != nil {
		return err
	}
	ctx, req, forget := p.placeWatch(ctx, req, watch)
	defer func() {
		if errors.Is(context.Cause(ctx), errMoved) {
			err = errMoved
		}
		forget()
	}()
	c, err := p.claim(ctx, req, time.Now())
	if err != nil {
		return err
	}
	req = c.req
	// A subscription to lists does not keep another caller from its owner's place.
	if req.Passive || c.key.private && purposeOf(req) == listing {
		p.release(c, false)
	} else {
		defer p.release(c, false)
	}
	if req.Method == mcp.WatchSession || req.Params != nil {
		if _, err = c.link.conn.Handle(ctx, req); err == nil || core.AsError(err).Status().RPC != mcp.CodeMethodNotFound {
			if ctx.Err() == nil {
				p.observe(c.link, core.AsError(err))
			}
			return err
		}
	}
	// Nothing was asked for, or the server has no subscriptions: nothing is agreed to, for as
	// long as it is connected.
	req.Send(mcp.NoteAcknowledged, mcp.Filter{}.Params())
	select {
	case <-c.link.conn.Life().Done():
	case <-ctx.Done():
	}
	return nil
}

// placeWatch returns a subscription as its connection may serve it. If that is a shared one for now, the
// context ends with errMoved when the owner's process starts.
func (p *Pool) placeWatch(ctx context.Context, req *core.Request, watch *sharedWatch) (_ context.Context, _ *core.Request, forget func()) {
	r, _ := p.request(req)
	s := p.server(p.Info())
	p.mu.Lock()
	defer p.mu.Unlock()
	now, started := p.keys(r, s)
	if req.Session != nil && !now.private {
		req = p.sharedListen(req, now)
	}
	if started == now {
		return ctx, req, func() {}
	}
	ctx, stop := context.WithCancelCause(ctx)
	own := p.slotOf(r.holder(), true)
	if own.watches == nil {
		own.watches = map[*sharedWatch]struct{}{}
	}
	watch.stop, own.watches[watch] = stop, struct{}{}
	return ctx, req, func() {
		stop(nil)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(own.watches, watch)
	}
}

// sharedListen returns a session's subscription as a shared connection may serve it. The caller holds p.mu.
func (p *Pool) sharedListen(req *core.Request, k key) *core.Request {
	req = req.Clone()
	if req.Method == mcp.WatchSession { // the process is everyone's, so its idle logs are not this session's
		req.Method, req.Params = mcp.Listen, mcp.AllLists.Params()
	}
	if k.capabilities != "" && !p.watched[k] {
		if len(p.watched) < p.maxShared()-1-unwatchedShared {
			p.watched[k] = true
		} else {
			req.Capabilities = p.server(nil).first().told
		}
	}
	return req
}
