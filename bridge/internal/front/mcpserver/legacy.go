package mcpserver

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// The legacy revisions that differ in what they can say.
const (
	rev20250326 = "2025-03-26" // added audio; the only one with batches
	rev20250618 = "2025-06-18" // added resource links and structured content
	rev20251125 = "2025-11-25" // added tasks
)

const closeTimeout = 2 * time.Second

// session is a session in the bridge that this front opened.
type session struct {
	h           core.Handler
	target      target // its caller names the session
	idleTimeout time.Duration
	// state is the bridge's side of it.
	state *core.Session
}

// openSession opens a session that renews, since a host cannot be expected to open another.
// Only a legacy client's can be concurrent: a modern one gets each question as one call's result.
func openSession(ctx context.Context, h core.Handler, t target, host string, concurrent bool, capabilities mcp.Capabilities, clientInfo rawjson.Value) (*session, error) {
	t.caller = t.caller.WithSession("")
	create := t.request(mcp.CreateSession, rawjson.M("concurrent", rawjson.Bool(concurrent)), rawjson.M("renew", rawjson.True), rawjson.M("host", rawjson.String(host)))
	create.Capabilities, create.ClientInfo = capabilities, clientInfo
	created, err := h.Handle(ctx, create)
	if err != nil {
		return nil, err
	}
	t.caller = t.caller.WithSession(created.Body.Get("sessionId").Text())
	ms, _ := created.Body.Get("idleTimeoutMs").Int()
	return &session{h, t, time.Duration(max(ms, 1)) * time.Millisecond, created.Session}, nil
}

func (s *session) touch(ctx context.Context) error {
	touch := s.target.request(mcp.TouchSession)
	touch.Internal = true
	_, err := s.h.Handle(ctx, touch)
	return err
}

func (s *session) close() {
	if s.state != nil && s.state.Life.Err() != nil { // its id may have been taken up again since
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, _ = s.h.Handle(ctx, s.target.request(mcp.CloseSession)) // it may have expired
}

// legacyClient is a client that began with initialize. It holds what that client
// stated once, and states it on each request.
type legacyClient struct {
	*session
	revision string
	// offersTasks says that the handshake declared them.
	offersTasks bool
	detached    *call.Group
	life        context.Context
	end         context.CancelCauseFunc
	workers     sync.WaitGroup
	watched     atomic.Bool
	// sessions is nil unless its session can be taken up again.
	sessions Sessions

	mu       sync.Mutex
	logLevel string
	// listed is the [checksum] of the tools that it was last given, or -1.
	listed int64
	// idle takes what belongs to no request. It is nil while the client has no stream for that.
	idle sink
	// open are the streams of its requests in progress.
	open          map[*outlet]struct{}
	subscriptions map[string]context.CancelFunc
	// missed are the subscriptions that were taken up again, until the client is told.
	missed    []string
	lastAsked int64
	asked     map[int64]chan *jsonrpc.Message
	// inputClosed says that the client can send nothing more.
	inputClosed bool
	tasks       map[string]*legacyTask
}

// initialize opens a legacy client's session, and returns the handshake's result.
func (f *Front) initialize(ctx context.Context, t target, host string, m *jsonrpc.Message) (*legacyClient, rawjson.Object, error) {
	wanted := m.Params.Get("protocolVersion")
	if !wanted.IsString() {
		return nil, nil, protocolError(mcp.CodeInvalidParams, "initialize needs a protocolVersion")
	}
	revision := rev20251125
	if slices.Contains(mcp.Revisions[1:], wanted.Text()) {
		revision = wanted.Text()
	}
	declared := m.Params.Get("capabilities")
	if extensions := declared.Get("extensions"); extensions.Get(mcp.ExtensionTasks) != nil { // a modern form of result
		declared = declared.Object().With("extensions", extensions.Object().Without(mcp.ExtensionTasks).OrNil()).JSON()
	}
	s, err := openSession(ctx, f.Handler, t, host, true, mcp.ParseCapabilities(declared.Object().Without("tasks").JSON()), m.Params.Get("clientInfo"))
	if err != nil {
		return nil, nil, err
	}
	discovery, err := f.Handler.Handle(ctx, s.target.request(mcp.Discover))
	if err != nil {
		s.close()
		return nil, nil, err
	}
	c := f.newLegacyClient(s, revision)
	return c, c.handshake(discovery.Body), nil
}

func (f *Front) newLegacyClient(s *session, revision string) *legacyClient {
	c := &legacyClient{
		session: s, revision: revision, listed: -1, detached: f.Calls.NewHostGroup(), open: map[*outlet]struct{}{},
		subscriptions: map[string]context.CancelFunc{}, asked: map[int64]chan *jsonrpc.Message{}, tasks: map[string]*legacyTask{},
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *legacyClient) close() {
	c.mu.Lock()
	c.end(core.Errorf(core.SessionNotFound, "the session was closed"))
	c.mu.Unlock()
	c.detached.Close(context.Cause(c.life))
	c.workers.Wait()
	c.session.close()
}

// spawn runs work that outlives a request, unless the client has been closed. The caller holds c.mu.
func (c *legacyClient) spawn(work func()) error {
	if c.life.Err() != nil {
		return core.Ended(c.life)
	}
	c.workers.Go(work)
	return nil
}

// serve handles a request, and returns its response together with the error in it, if any.
func (c *legacyClient) serve(ctx context.Context, t target, m *jsonrpc.Message, out outlet) (*jsonrpc.Message, error) {
	c.mu.Lock()
	c.open[&out] = struct{}{}
	c.mu.Unlock()
	result, err := c.dispatch(ctx, t, m, out)
	c.mu.Lock()
	delete(c.open, &out)
	c.mu.Unlock()
	if err != nil {
		return &jsonrpc.Message{ID: m.ID, Error: legacyError(m.Method, err).JSON()}, err
	}
	return &jsonrpc.Message{ID: m.ID, Result: result}, nil
}

func (c *legacyClient) dispatch(ctx context.Context, t target, m *jsonrpc.Message, out outlet) (rawjson.Object, error) {
	switch m.Method {
	case "initialize":
		return nil, protocolError(mcp.CodeInvalidRequest, "the session has been initialized already")
	case "ping":
		return nil, c.touch(ctx)
	case "logging/setLevel":
		level := m.Params.Get("level").Text()
		if !mcp.IsLogLevel(level) {
			return nil, protocolError(mcp.CodeInvalidParams, "level is not a log level")
		}
		c.mu.Lock()
		c.logLevel = level
		c.mu.Unlock()
		c.keep(ctx)
		return nil, c.touch(ctx)
	case "resources/subscribe":
		defer c.keep(ctx)
		return nil, c.subscribe(ctx, t, m.Params.Get("uri").Text())
	case "resources/unsubscribe":
		c.unsubscribe(m.Params.Get("uri").Text())
		c.keep(ctx)
		return nil, nil
	case mcp.GetTask, mcp.CancelTask, "tasks/result", "tasks/list":
		return c.serveTask(ctx, m, out)
	case mcp.Discover, mcp.Listen, mcp.UpdateTask:
		return nil, core.Errorf(core.Unsupported, "revision %s has no method %s", c.revision, m.Method)
	case mcp.CallTool:
		if m.Params.Get("task").IsObject() && c.offersTasks {
			return c.startTask(ctx, t, m)
		}
	}
	return c.forward(ctx, t, m, out.send, func(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
		return c.ask(ctx, question, out)
	})
}

// forward passes a request on, and has its questions answered on the way.
func (c *legacyClient) forward(ctx context.Context, t target, m *jsonrpc.Message, out sink, ask core.AskFunc) (rawjson.Object, error) {
	req, token, err := t.translate(m, m.Params.Get("_meta").Object())
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	req.LogLevel = c.logLevel
	c.mu.Unlock()
	if mcp.Of(m.Method).Is(mcp.Subscription) {
		return c.stream(ctx, req, token, out)
	}
	result, err := core.Converse(ctx, c.h, req, func(n core.Notification) error {
		if !cancelledByClient(ctx) {
			_ = out(notification(n, token, nil)) // a legacy client that hangs up has not cancelled
		}
		return nil
	}, ask)
	if err != nil {
		if m.Method == mcp.ListTools {
			c.forgetTools(ctx)
		}
		return nil, err
	}
	if m.Method == mcp.ListTools && result.List != nil {
		c.noteTools(ctx, m, result)
		if c.offersTasks {
			result.List = c.offerTasks(ctx, req, result.List)
		}
	}
	return c.result(m.Method, result), nil
}

// stream serves a subscription as for a modern client. It ends when a notification cannot be sent, since
// going on would skip events.
func (c *legacyClient) stream(ctx context.Context, req *core.Request, token rawjson.Value, out sink) (rawjson.Object, error) {
	response, err := modernCall{req.RPCID, token, req}.serve(ctx, c.h, out)
	return withoutModern(response.Result), err
}

// receive takes a response or a notification from the client.
func (c *legacyClient) receive(ctx context.Context, t target, m *jsonrpc.Message) error {
	if m.IsResponse() {
		c.answered(m)
		return nil
	}
	return passNotification(ctx, c.h, t, m)
}
