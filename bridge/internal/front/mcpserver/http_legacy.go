package mcpserver

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// httpClient is a legacy client on Streamable HTTP. Its Mcp-Session-Id is its session's id.
type httpClient struct {
	*legacyClient
	inFlight inFlight
	// unbind stops it from being forgotten when its session ends.
	unbind  func() bool
	closing sync.Once

	// A new GET takes over from the one before, which the client may have lost unnoticed.
	watching     sync.Mutex
	stopWatching atomic.Pointer[context.CancelCauseFunc]
}

func (f *Front) initializeHTTP(reply *responder, r *http.Request, t target, m *jsonrpc.Message) {
	legacy, result, err := f.initialize(r.Context(), t, mcp.HostOnHTTP, m)
	if err != nil {
		reply.finish(statusOf(err), refusal(m.ID, err).JSON(), err)
		return
	}
	if _, err := f.register(legacy); err != nil {
		reply.refuse(m.ID, err)
		return
	}
	legacy.keep(r.Context())
	reply.w.Header().Set(mcpheader.Session, legacy.target.caller.SessionID)
	reply.finish(http.StatusOK, (&jsonrpc.Message{ID: m.ID, Result: result}).JSON(), nil)
}

// register returns the client that serves a session: the given one, unless another request has come first.
func (f *Front) register(legacy *legacyClient) (*httpClient, error) {
	id := legacy.target.caller.SessionID
	f.mu.Lock()
	if f.clients == nil {
		f.mu.Unlock()
		legacy.close()
		return nil, core.Errorf(core.ShuttingDown, "the bridge is shutting down")
	}
	defer f.mu.Unlock()
	if first := f.clients[id]; first != nil && first.state == legacy.state {
		return first, nil
	}
	c := &httpClient{legacyClient: legacy}
	c.sessions, f.clients[id] = f.Sessions, c
	context.AfterFunc(c.life, func() { c.inFlight.close(context.Cause(c.life)) })
	c.unbind = context.AfterFunc(c.state.Life, func() { f.forget(c) })
	return c, nil
}

func (f *Front) forget(c *httpClient) {
	id := c.target.caller.SessionID
	f.mu.Lock()
	if f.clients[id] == c {
		delete(f.clients, id)
	}
	f.mu.Unlock()
	c.shut()
}

// shut closes the client, once.
func (c *httpClient) shut() {
	c.closing.Do(func() {
		c.unbind()
		c.close()
	})
}

// enter finds a request's client, or refuses the request, whose id may be nil.
func (f *Front) enter(reply *responder, r *http.Request, t *target, request rawjson.Value) *httpClient {
	id := r.Header.Get(mcpheader.Session)
	if id == "" {
		reply.refuse(request, protocolError(mcp.CodeInvalidRequest,
			"send initialize first and then its Mcp-Session-Id, or state revision "+mcp.Modern+" in _meta and MCP-Protocol-Version"))
		return nil
	}
	f.mu.Lock()
	c := f.clients[id]
	f.mu.Unlock()
	var err error
	if c == nil {
		c, err = f.resume(r.Context(), *t, id)
	} else if c.target.caller.Principal != t.caller.Principal || c.target.server != t.server {
		err = errUnknownSession
	}
	if err != nil {
		// With the id, the official Go client would take this for the failure of one call, and keep the session.
		reply.refuse(nil, err)
		return nil
	}
	t.caller = t.caller.WithSession(id)
	return c
}

func (f *Front) postLegacy(reply *responder, r *http.Request, t target, in input) {
	c := f.enter(reply, r, &t, in.requestID())
	if c == nil {
		return
	}
	replies, batch := in.refusals, in.batch
	if batch && c.revision > rev20250326 {
		reply.refuse(nil, errNoBatches)
		return
	}
	reply.ending = c.life
	var jobs []job
	var failure error // of the body's one request, or of the first notification that is refused
	for _, m := range in.messages {
		switch {
		case m.Method == mcp.NoteCancelled:
			c.inFlight.cancel(m.Params.Get("requestId"))
		case !m.IsRequest():
			failure = cmp.Or(failure, c.receive(r.Context(), t, m))
		default:
			// The request lives as long as the session: in these revisions a hang-up is no cancel.
			j, err := c.inFlight.job(context.WithoutCancel(r.Context()), m.ID, func(ctx context.Context) *jsonrpc.Message {
				response, err := c.serve(ctx, t, m, outlet{reply.send, reply})
				if !batch {
					failure = err
				}
				return response
			})
			if err != nil {
				replies, failure = append(replies, refusal(m.ID, err)), err
				continue
			}
			jobs = append(jobs, j)
		}
	}
	switch {
	case jobs == nil && replies == nil:
		reply.accept(failure)
		return
	case batch && !slices.ContainsFunc(in.messages, (*jsonrpc.Message).IsRequest):
		reply.finish(http.StatusBadRequest, joinReplies(replies, batch), nil)
		return
	case batch:
		failure = nil // each request has its own outcome
	}
	reply.keepOpen()
	text := joinReplies(append(replies, runJobs(jobs)...), batch)
	if text == nil && reply.stream() == nil { // a cancelled request gets a stream that ends with no response
		reply.accept(nil)
		return
	}
	reply.finish(statusOf(failure), text, failure)
}

func (f *Front) watchHTTP(reply *responder, r *http.Request, t target) {
	c := f.enter(reply, r, &t, nil)
	if c == nil {
		return
	}
	admitted, release := t.caller.WhileAdmitted(r.Context())
	defer release()
	ctx, stop := core.WithLifetime(admitted, c.life)
	defer stop(nil)
	defer context.AfterFunc(f.Draining, func() { stop(context.Cause(f.Draining)) })()
	reply.ending = ctx
	if earlier := c.stopWatching.Swap(&stop); earlier != nil {
		(*earlier)(nil)
	}
	c.watching.Lock()
	defer c.watching.Unlock()
	reply.keepOpen()
	c.setIdle(reply.send)
	defer c.setIdle(nil)
	begin := func() { reply.stream() }
	err := c.watch(ctx, t, begin)
	// Clients open a stream that ends again, but give up on one that is refused.
	var backoff core.Retries
	for core.Is(err, core.ServerUnavailable) {
		begin()
		if err = backoff.Wait(ctx); err == nil {
			err = c.watch(ctx, t, begin)
		}
	}
	if core.Is(err, core.ShuttingDown) {
		begin()
	}
	if reply.settle() == nil { // once it has begun, this stream may carry no response
		reply.refuse(nil, cmp.Or[error](err, errResponded))
	}
}

func (f *Front) deleteHTTP(reply *responder, r *http.Request, t target) {
	erased := func() bool {
		if f.Sessions == nil {
			return true
		}
		err := f.Sessions.AwaitErased(r.Header.Get(mcpheader.Session))
		if err != nil {
			reply.refuse(nil, err)
		}
		return err == nil
	}
	if !erased() { // a 404 would say that an earlier DELETE has succeeded
		return
	}
	if c := f.enter(reply, r, &t, nil); c != nil {
		if f.forget(c); erased() {
			reply.finish(http.StatusNoContent, nil, nil)
		}
	}
}
