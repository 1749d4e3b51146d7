package grpcmcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// farewellTimeout bounds closing the remote session, and passing on a notification.
const farewellTimeout = 2 * time.Second

// conn is one channel to the remote, and one session there if it has an owner here.
type conn struct {
	*dialer
	channel *grpc.ClientConn
	opts    backend.Options
	info    backend.Info
	// session is the id of the remote session, or "".
	session string
	// takesText marks a remote that has asked for arguments as text. Any other gets a Struct
	// wherever that is exact, since it may never look at the twin.
	takesText atomic.Bool

	life    context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
	closing sync.Once
	// calls counts the requests under way, but for listens and watches.
	calls atomic.Int64
	// unaryOnly holds the methods whose stream form the remote lacks.
	unaryOnly sync.Map
}

func (c *conn) Info() *backend.Info   { return &c.info }
func (c *conn) Life() context.Context { return c.life }

func (c *conn) Close() {
	c.closing.Do(func() {
		c.end(waist.Errorf(waist.ServerUnavailable, "the connection to %v was closed", c))
		c.watcher.Wait()
		c.closeSession()
		_ = c.channel.Close() // it fails only when closed twice
	})
}

// Handle implements [waist.Handler]. It ignores req.Ask: questions go up as input_required.
func (c *conn) Handle(ctx context.Context, req *waist.Request) (waist.Result, error) {
	if c.life.Err() != nil {
		return waist.Result{}, waist.Errorf(waist.ServerUnavailable, "%v", context.Cause(c.life))
	}
	for _, answer := range req.Answers {
		if !answer.Value.IsObject() {
			return waist.Result{}, waist.Violated(waist.InvalidAnswer, "the request is not valid",
				[]waist.Violation{{Field: "inputResponses." + answer.Name, Description: "must be an object"}})
		}
	}
	if waist.IsLongLived(req.Method) {
		// Other requests end by themselves, or when Close closes the channel.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.life, func() { cancel(waist.Errorf(waist.ServerDied, "%v", context.Cause(c.life))) })()
	} else {
		c.calls.Add(1)
		defer c.endIfUnreachable()
		defer c.calls.Add(-1)
	}
	body, err := c.serve(ctx, req)
	return waist.Result{Body: body}, c.checkSession(err)
}

func (c *conn) serve(ctx context.Context, req *waist.Request) (rawjson.Object, error) {
	switch {
	case req.Method == waist.WatchSession:
		if c.session != "" {
			if body, err := c.typed(ctx, req); !waist.Is(err, waist.Unsupported) {
				return body, err
			}
		}
		// With no session there, all that belongs to this one is changes to lists.
		req.Method, req.Params = waist.Listen, waist.AllLists.Params()
	case waist.IsOwn(req.Method):
		return nil, waist.Errorf(waist.Unsupported, "%v does not offer %s", c, req.Method)
	case req.OneWay, rpcs[req.Method] == nil && c.session != "":
		return c.raw(ctx, req)
	case rpcs[req.Method] == nil:
		return c.rawAlone(ctx, req)
	}
	return c.typed(ctx, req)
}

func (c *conn) watchChannel() {
	for {
		state := c.channel.GetState()
		c.endIfUnreachable()
		if !c.channel.WaitForStateChange(c.life, state) {
			return
		}
	}
}

// endIfUnreachable waits for the last call to end, since a remote that is draining
// takes no new connection but still finishes what it has. A session outlasts an
// outage: it may still be there afterwards.
func (c *conn) endIfUnreachable() {
	if c.session == "" && c.calls.Load() == 0 && c.channel.GetState() == connectivity.TransientFailure {
		c.end(waist.Errorf(waist.ServerUnavailable, "%v cannot be reached", c))
	}
}

func (c *conn) openSession(ctx context.Context) error {
	req := c.own(waist.CreateSession)
	if c.opts.Session.Concurrent {
		req.Params = rawjson.Object{rawjson.M("concurrent", rawjson.True)}
	}
	if c.opts.Session.Renew {
		req.Params = req.Params.With("renew", rawjson.True)
	}
	if req.Roots == nil {
		req.Roots = c.opts.Session.Roots
	}
	created, err := c.typed(ctx, req)
	if waist.Is(err, waist.Unsupported) {
		return nil
	}
	c.session = created.Get("sessionId").Text()
	return err
}

func (c *conn) closeSession() {
	if c.session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	if _, err := c.typed(ctx, &waist.Request{Method: waist.CloseSession}); err != nil && !waist.Is(err, waist.SessionNotFound) {
		c.log.Debug("the remote session was not closed, and will expire", "error", err)
	}
}

// watchSession keeps the remote session alive for as long as ours is, and learns of its end.
func (c *conn) watchSession() {
	var backoff waist.Backoff
	for {
		_, err := c.typed(c.life, &waist.Request{Method: waist.WatchSession})
		if waist.Is(c.checkSession(err), waist.Unsupported) || backoff.Wait(c.life) != nil {
			return
		}
	}
}

// checkSession ends the connection if err says that the remote session is gone.
func (c *conn) checkSession(err error) error {
	e := waist.AsError(err)
	switch {
	case e == nil || c.session == "":
	case e.Reason == waist.SessionLost && c.opts.Session.Renew: // the remote goes on afresh
	case e.Reason == waist.SessionNotFound, e.Reason == waist.SessionLost, e.Reason == waist.OwnerGone:
		lost := waist.Errorf(waist.SessionLost, "the session on %v is gone: %s", c, e.Message)
		lost.MayHaveRun = e.MayHaveRun
		c.end(lost)
		return lost
	}
	return err
}
