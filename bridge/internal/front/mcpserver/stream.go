package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/stack"
)

// watchTimeout is how long a handshake waits for its session's watch to be in place.
const watchTimeout = time.Second

// stream serves one client on a connection that carries messages both ways. The stream
// is a session, and the client may be of either era.
type stream struct {
	front  *Front
	target target
	// write sends one line of text: a message or a batch.
	write func(rawjson.Value) error
	life  context.Context

	inFlight inFlight
	// calls are the requests that end by themselves; others is everything else that runs.
	calls, others sync.WaitGroup
	legacy        *legacyClient
	// revoked says that the caller's credentials no longer count. It can still cancel its calls.
	revoked bool

	opening sync.Mutex
	modern  *session
}

// frame is what a stream's reader got.
type frame struct {
	text []byte
	err  error
}

// serveStream runs until read fails or ctx ends. After the end of input, when the bridge
// drains, or when the caller's credentials no longer count, calls in progress finish first. Read must
// return once the connection is closed.
func (f *Front) serveStream(ctx context.Context, t target, read func() ([]byte, error), write func(rawjson.Value) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &stream{front: f, target: t, life: ctx, write: func(text rawjson.Value) error {
		err := write(text)
		if err != nil {
			cancel(err)
		}
		return err
	}}
	defer s.close()
	defer cancel(nil)
	frames := make(chan frame)
	go func() {
		for {
			text, err := read()
			select {
			case frames <- frame{text, err}:
			case <-ctx.Done():
				return
			}
			if err != nil && !errors.As(err, new(*jsonrpc.TooLargeError)) {
				return
			}
		}
	}()

	var outcome error
	var finished chan struct{}
	finish := func() {
		if finished == nil {
			finished = make(chan struct{})
			s.others.Go(func() { defer close(finished); s.calls.Wait() })
		}
	}
	admitted, stop := t.caller.WhileAdmitted(ctx)
	defer stop()
	draining, revoked := f.Draining.Done(), admitted.Done()
	revoke := func(why error) {
		revoked, outcome, s.revoked = nil, why, true
		if finish(); s.legacy != nil {
			s.legacy.setIdle(nil)
			s.legacy.closeInput()
		}
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-finished:
			cancel(outcome) // so that subscriptions end gracefully in a drain
			return outcome
		case <-draining:
			draining, outcome = nil, cmp.Or[error](outcome, core.Errorf(core.ShuttingDown, "the bridge is shutting down; connect again"))
			finish()
		case <-revoked:
			revoke(context.Cause(admitted))
		case next := <-frames:
			if err := t.caller.Recheck(ctx); err != nil && next.err == nil {
				revoke(err)
			}
			var large *jsonrpc.TooLargeError
			switch {
			case next.err == nil:
				s.take(parse(next.text), outcome)
			case errors.As(next.err, &large):
				var in input
				in.reject(large.Envelope, core.Errorf(core.RequestTooLarge, "%v", large))
				s.take(in, outcome)
			case errors.Is(next.err, io.EOF):
				if finish(); s.legacy != nil {
					s.legacy.closeInput()
				}
			default:
				return next.err
			}
		}
	}
}

// host says how a stream's client is connected.
func (t target) host() string {
	if t.caller == stdioCaller {
		return mcp.HostOnStdio
	}
	return mcp.HostOnStream
}

func (s *stream) send(m *jsonrpc.Message) error { return s.write(m.JSON()) }

func (s *stream) close() {
	s.calls.Wait()
	s.others.Wait()
	if s.legacy != nil {
		s.legacy.close()
	}
	if s.modern != nil {
		s.modern.close()
	}
}

// take handles one line from the client. With refuse set, new requests get that error.
func (s *stream) take(in input, refuse error) {
	messages, replies, batch := in.messages, in.refusals, in.batch
	if batch && (s.legacy == nil || s.legacy.revision > rev20250326) {
		messages, replies, batch = nil, []*jsonrpc.Message{refusal(nil, errNoBatches)}, false
	}
	var jobs []job
	hold := s.front.Budget.Child(s.life) // until the replies are written
	if refuse == nil {
		refuse = hold.Admit(in.size)
	}
	group := &s.calls
	for _, m := range messages {
		switch {
		case m.Method == mcp.NoteCancelled:
			s.inFlight.cancel(m.Params.Get("requestId"))
		case !m.IsRequest() && s.revoked:
		case !m.IsRequest():
			s.notice(m)
		case refuse != nil:
			replies = append(replies, refusal(m.ID, refuse))
		case m.Method == "initialize" && s.legacy == nil && !statesVersion(m):
			s.initialize(m)
		default:
			j, err := s.prepare(hold, m)
			switch {
			case err != nil:
				replies = append(replies, refusal(m.ID, err))
			case m.Method == "logging/setLevel": // it holds for the next line already
				replies = append(replies, j())
			default:
				if jobs = append(jobs, j); mcp.IsLongLived(m.Method) {
					group = &s.others
				}
			}
		}
	}
	respond := func() {
		defer hold.Release()
		if text := joinReplies(append(replies, runJobs(jobs)...), batch); text != nil {
			_ = s.write(text) // a failed write ends the stream
		}
	}
	if len(jobs) == 0 {
		respond()
		return
	}
	group.Go(func() {
		if group == &s.calls {
			stack.Grow()
		}
		respond()
	})
}

func (s *stream) notice(m *jsonrpc.Message) {
	switch {
	case s.legacy != nil:
		_ = s.legacy.receive(s.life, s.legacy.target, m) // a stream has no way to refuse it
	case !m.IsResponse():
		t := s.target
		if s.opening.TryLock() {
			if s.modern != nil {
				t = s.modern.target
			}
			s.opening.Unlock()
		}
		_ = passNotification(s.life, s.front.Handler, t, m)
	}
}

func (s *stream) initialize(m *jsonrpc.Message) {
	c, result, err := s.front.initialize(s.life, s.target, s.target.host(), m)
	if err != nil {
		_ = s.send(refusal(m.ID, err))
		return
	}
	s.legacy = c
	s.keepAlive(c.session)
	_ = s.send(&jsonrpc.Message{ID: m.ID, Result: result})
	c.setIdle(s.send)
	watching := make(chan struct{})
	begun := sync.OnceFunc(func() { close(watching) })
	s.others.Go(func() {
		for {
			_ = c.watch(s.life, c.target, begun) // the server may be down for now
			if begun(); core.Sleep(s.life, time.Second) != nil {
				return
			}
		}
	})
	select {
	case <-watching:
	case <-time.After(watchTimeout):
	}
}

// keepAlive keeps a session from going idle while its stream is open.
func (s *stream) keepAlive(session *session) {
	s.others.Go(func() {
		for core.Sleep(s.life, session.idleTimeout/3) == nil && session.touch(s.life) == nil {
			continue
		}
	})
}

// prepare registers a request before the next line is read, which may cancel it.
func (s *stream) prepare(ctx context.Context, m *jsonrpc.Message) (job, error) {
	if c := s.legacy; c != nil && !statesVersion(m) {
		return s.inFlight.job(ctx, m.ID, func(ctx context.Context) *jsonrpc.Message {
			response, _ := c.serve(ctx, c.target, m, outlet{send: s.send})
			return response
		})
	}
	if m.Method == "ping" && !statesVersion(m) { // which may come before initialize
		return func() *jsonrpc.Message { return &jsonrpc.Message{ID: m.ID} }, nil
	}
	call, err := readModern(s.target, m, "")
	if err != nil {
		return nil, err
	}
	return s.inFlight.job(ctx, m.ID, func(ctx context.Context) *jsonrpc.Message {
		caller, err := s.join(ctx, call.req)
		if err != nil {
			return refusal(m.ID, err)
		}
		call.req.Caller = caller
		response, _ := call.serve(ctx, s.front.Handler, s.send)
		return response
	})
}

// join returns a modern request's caller in the stream's session, which the first one opens.
func (s *stream) join(ctx context.Context, req *core.Request) (*core.Caller, error) {
	if s.target.caller.SessionID != "" {
		return req.Caller, nil // the caller brought its own
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.modern == nil {
		opened, err := openSession(ctx, s.front.Handler, s.target, s.target.host(), false, req.Capabilities, req.ClientInfo)
		if err != nil {
			return nil, err
		}
		s.modern = opened
		s.keepAlive(opened)
	}
	return s.modern.target.caller, nil
}
