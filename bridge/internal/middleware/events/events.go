// Package events makes one stream of a server's events, whether the server streams or can only be
// polled. It keeps to the reader's pace, and goes on from the cursor after a failure.
package events

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	defaultHeartbeat = 30 * time.Second
	// shortestWait bounds each interval that a caller or a server names.
	shortestWait = time.Second
	maxBackoff   = 5 * time.Second
)

// New returns the layer that serves an events/stream whose request is paced. It sends
// its polls to polls, and everything else to the next handler.
func New(polls core.Handler) core.Middleware {
	return func(next core.Handler) core.Handler {
		return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			if !req.Paced {
				return next.Handle(ctx, req)
			}
			f := &follower{
				req: req, streams: next, polls: polls, start: time.Now(), batch: maxBatch,
				heartbeat: interval(req.Params.Get("heartbeatMs"), defaultHeartbeat),
				cursor:    cursorOf(req.Params),
			}
			e := core.AsError(f.run(ctx))
			if e == nil {
				return f.routed, nil
			}
			named := *e
			named.Server, named.Name, named.Decisions = f.routed.Server, f.routed.Name, f.routed.Decisions
			return core.Result{}, &named
		})
	}
}

// follower is one caller's stream.
type follower struct {
	req            *core.Request
	streams, polls core.Handler
	start          time.Time
	heartbeat      time.Duration
	// batch is how many events a poll asks for.
	batch int64

	// routed has what the layers behind have found out about the request, for the audit line.
	routed core.Result
	// cursor is the position after all that has been passed on, or nil.
	cursor rawjson.Value
	// begun says that the caller has been told that the stream is in place, and interrupted that
	// it has been told of a failure since.
	begun, interrupted bool
	// lastSent is when the caller was last sent anything.
	lastSent time.Time
	// failures counts the tries since the stream last got anywhere.
	failures int
}

func (f *follower) run(ctx context.Context) error {
	follow, polling := f.push, false
	var refusal error
	for {
		err := follow(ctx)
		_, terminated := errors.AsType[termination](err)
		switch {
		case ctx.Err() != nil:
			return core.Ended(ctx)
		case errors.Is(err, errPaused):
			err = f.req.Backlog.AwaitRoom(ctx, f.heartbeat)
		case f.req.PushOnly, terminated:
			return err
		case !polling && lacksMode(err), !polling && !f.begun && core.Is(err, core.ServerError):
			// Servers from before the extension was final refuse a mode with other codes.
			follow, polling, refusal, err = f.poll, true, err, nil
		case lacksMode(err) && !f.begun:
			return refusal
		case !f.begun && err == nil:
			return core.Errorf(core.BadServerReply, "the server closed the stream before it began").Ran()
		case f.begun && f.passes(err):
			err = f.interrupt(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

func lacksMode(err error) bool {
	code := core.RPCCode(err)
	return core.Is(err, core.Unsupported) || code == mcp.CodeUnsupported || code == mcp.CodeMethodNotFound
}

// passes reports whether a failure may be over when the stream is tried again. Nil is a stream that the server closed.
func (f *follower) passes(err error) bool {
	if core.Is(err, core.SessionLost) {
		return f.req.Caller.SessionID == "" // a caller with no session gets a new process
	}
	return err == nil || core.MayPass(err)
}

// interrupt tells the caller of a failure, and waits until it is time to try again.
func (f *follower) interrupt(ctx context.Context, cause error) error {
	e := cmp.Or(core.AsError(cause), core.Errorf(core.ServerUnavailable, "the server closed the stream"))
	f.send(mcp.NoteEventsError, rawjson.Object{rawjson.M("error", e.RPCError().JSON())})
	f.interrupted = true
	pause := core.Backoff(f.failures, maxBackoff)
	f.failures++
	// The jitter keeps all of a server's readers from coming back at once.
	return core.Sleep(ctx, max(e.RetryAfter, pause/2+rand.N(pause/2)))
}

// request returns a request to the server for what follows the cursor.
func (f *follower) request(method string) *core.Request {
	req := f.req.WithParam("cursor", orNull(f.cursor))
	req.Method, req.Notify, req.Paced, req.PushOnly = method, nil, false, false
	// The oldest event that the caller wants stays the same, however long the stream lasts.
	if age, isStated := req.Params.Get("maxAgeMs").Int(); isStated && f.begun {
		req.Params = req.Params.With("maxAgeMs", rawjson.Int(max(age, age+time.Since(f.start).Milliseconds())))
	}
	return req
}

// note keeps what the outcome of a request to the server says about it.
func (f *follower) note(result core.Result, err error) {
	if e := core.AsError(err); e != nil {
		result = core.Result{Server: e.Server, Name: e.Name, Decisions: e.Decisions}
	}
	f.routed = core.Result{Server: cmp.Or(result.Server, f.routed.Server), Name: cmp.Or(result.Name, f.routed.Name), Decisions: result.Decisions}
}

func (f *follower) send(method string, params rawjson.Object) {
	f.lastSent = time.Now()
	f.req.Notify(core.Notification{Server: f.routed.Server, Method: method, Params: params})
}

// activate tells the caller that the stream is in place, or has a gap, unless it knows.
func (f *follower) activate(params rawjson.Object) {
	cursor := cursorOf(params)
	// With no cursor to go on from, or with one that the server has no use for, it starts from now.
	restarted := f.interrupted && f.cursor == nil || f.cursor != nil && cursor == nil
	if restarted && !f.req.PushOnly {
		params = params.With("truncated", rawjson.True)
	}
	if !f.begun || f.interrupted || params.Get("truncated").IsTrue() {
		f.send(mcp.NoteEventsActive, params)
	}
	f.cursor, f.begun, f.interrupted = cursor, true, false
}

// advance passes on an event or a heartbeat, and reports whether it has moved the cursor.
func (f *follower) advance(method string, params rawjson.Object) (moved bool) {
	f.send(method, params)
	f.failures = 0
	cursor := cursorOf(params)
	if cursor == nil || string(cursor) == string(f.cursor) {
		return false
	}
	f.cursor = cursor
	return true
}

// cursorOf returns a copy, so that a kept cursor does not keep its whole message.
func cursorOf(params rawjson.Object) rawjson.Value {
	if cursor := params.Get("cursor"); cursor.Stated() {
		return slices.Clone(cursor)
	}
	return nil
}

func orNull(v rawjson.Value) rawjson.Value {
	if v == nil {
		return rawjson.Null
	}
	return v
}

// interval reads a number of milliseconds.
func interval(v rawjson.Value, unstated time.Duration) time.Duration {
	return max(mcp.Interval(v, unstated), shortestWait)
}

func (f *follower) active(cursor rawjson.Value, truncated bool) rawjson.Object {
	return rawjson.Object{
		rawjson.M("cursor", orNull(cursor)),
		rawjson.M("truncated", rawjson.Bool(truncated)),
		rawjson.M("heartbeatMs", rawjson.Int(f.heartbeat.Milliseconds())),
	}
}
