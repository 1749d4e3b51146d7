package grpcmcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// closeTimeout bounds closing the remote session, and passing on a notification.
const closeTimeout = 2 * time.Second

// conn is one channel to the remote, and one session there if it has an owner here.
type conn struct {
	*dialer
	channel  *backend.Channel
	opts     backend.Options
	identity *outbound.Latest
	info     backend.Info
	// session is the id of the remote session, or "".
	session string
	// takesText marks a remote that has asked for arguments as text. Any other gets a Struct
	// wherever that is exact, since it may never look at the twin.
	takesText atomic.Bool

	life    context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
	closing sync.Once
	// unaryOnly holds the methods whose stream form the remote lacks.
	unaryOnly sync.Map
}

func (c *conn) Info() *backend.Info   { return &c.info }
func (c *conn) Life() context.Context { return c.life }

func (c *conn) Close() {
	c.closing.Do(func() {
		c.end(core.Errorf(core.ServerUnavailable, "the connection to %v was closed", c))
		c.watcher.Wait()
		c.closeSession()
		_ = c.channel.Close() // it fails only when closed twice
	})
}

// Handle implements [core.Handler]. It ignores req.Ask: questions go up as input_required.
func (c *conn) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	if c.life.Err() != nil {
		return core.Result{}, core.Errorf(core.ServerUnavailable, "%v", context.Cause(c.life))
	}
	for _, answer := range req.Answers {
		if !answer.Value.IsObject() {
			return core.Result{}, core.Violated(core.InvalidAnswer, "the request is not valid",
				[]core.Violation{{Field: "inputResponses." + answer.Name, Description: "must be an object"}})
		}
	}
	if mcp.IsLongLived(req.Method) {
		// Other requests end by themselves, or when Close closes the channel.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.life, func() { cancel(core.Errorf(core.ServerDied, "%v", context.Cause(c.life))) })()
	} else {
		c.channel.BeginCall()
		defer c.channel.EndCall()
	}
	body, err := c.serve(ctx, req)
	return core.Result{Body: body}, c.checkSession(err)
}

func (c *conn) serve(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	switch {
	case req.Method == mcp.WatchSession:
		if c.session != "" {
			if body, err := c.typed(ctx, req); !core.Is(err, core.Unsupported) {
				return body, err
			}
		}
		// With no session there, all that belongs to this one is changes to lists.
		req = req.Clone()
		req.Method, req.Params = mcp.Listen, mcp.AllLists.Params()
	case mcp.IsOwn(req.Method):
		return nil, core.Errorf(core.Unsupported, "%v does not offer %s", c, req.Method)
	case req.OneWay, rpcs[req.Method] == nil && c.session != "":
		return c.raw(ctx, req)
	case rpcs[req.Method] == nil:
		return c.rawAlone(ctx, req)
	}
	return c.typed(ctx, req)
}

// unreachable ends a connection with no session. A session may still be there after an outage.
func (c *conn) unreachable() {
	if c.session == "" {
		c.end(core.Errorf(core.ServerUnavailable, "%v cannot be reached", c))
	}
}

func (c *conn) openSession(ctx context.Context) error {
	req := c.own(mcp.CreateSession)
	if c.opts.Session == nil { // the remote sees all of this bridge's callers as one
		c.opts.Session = &core.Session{Renew: true}
	}
	req.Capabilities = c.opts.Session.Capabilities
	if c.opts.Session.Concurrent {
		req.Params = rawjson.Object{rawjson.M("concurrent", rawjson.True)}
	}
	if c.opts.Session.Renew {
		req.Params = req.Params.With("renew", rawjson.True)
	}
	created, err := c.typed(ctx, req)
	if core.Is(err, core.Unsupported) {
		c.sessionless.Store(true)
		return nil
	}
	c.session = created.Get("sessionId").Text()
	return err
}

func (c *conn) closeSession() {
	if c.session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if _, err := c.typed(ctx, &core.Request{Method: mcp.CloseSession}); err != nil && !core.Is(err, core.SessionNotFound) {
		c.log.Debug("the remote session was not closed, and will expire", "error", err)
	}
}

// watchSession keeps the remote session alive for as long as ours is, and learns of its end.
func (c *conn) watchSession() {
	var backoff core.Retries
	for {
		_, err := c.typed(c.life, &core.Request{Method: mcp.WatchSession})
		if core.Is(c.checkSession(err), core.Unsupported) || backoff.Wait(c.life) != nil {
			return
		}
	}
}

// checkSession ends the connection if err says that the remote session is gone.
func (c *conn) checkSession(err error) error {
	e := core.AsError(err)
	switch {
	case e == nil || c.session == "":
	case e.Reason == core.SessionLost && c.opts.Session.Renew: // the remote goes on afresh
	case e.Reason == core.SessionNotFound, e.Reason == core.SessionLost, e.Reason == core.OwnerGone:
		lost := core.Errorf(core.SessionLost, "the session on %v is gone: %s", c, e.Message)
		lost.MayHaveRun = e.MayHaveRun
		c.end(lost)
		return lost
	}
	return err
}
