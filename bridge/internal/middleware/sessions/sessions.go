// Package sessions creates, finds and expires sessions.
package sessions

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// lifetime bounds a session that is never idle.
const lifetime = 30 * 24 * time.Hour

// Table is the [core.Handler] that holds this replica's sessions.
type Table struct {
	next   core.Handler
	sealer *seal.Sealer
	limits func() config.Limits

	mu       sync.Mutex
	sessions map[string]*session // by sealed id
}

type session struct {
	core.Session
	end       context.CancelCauseFunc
	id        string
	principal string
	// server is the one server that the session is for, or "".
	server  string
	timeout time.Duration

	active   int
	lastUsed time.Time
	expiry   *time.Timer
}

// New returns an empty Table. Limits returns the limits now in force.
func New(sealer *seal.Sealer, limits func() config.Limits) *Table {
	return &Table{sealer: sealer, limits: limits, sessions: map[string]*session{}}
}

// Wrap puts t in front of next.
func (t *Table) Wrap(next core.Handler) core.Handler {
	t.next = next
	return t
}

// Close ends every session.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		t.remove(s, "the bridge has stopped")
	}
}

// Handle implements [core.Handler].
func (t *Table) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch {
	case req.Method == core.CreateSession:
		return t.create(ctx, req)
	case req.Caller.SessionID != "":
		return t.use(ctx, req)
	case req.Method == core.TouchSession, req.Method == core.CloseSession, req.Method == core.WatchSession:
		return core.Result{}, core.Errorf(core.SessionRequired, "name the session: send its id as %s", core.SessionHeader)
	}
	return t.next.Handle(ctx, req)
}

func (t *Table) create(ctx context.Context, req *core.Request) (core.Result, error) {
	limits := t.limits()
	s := &session{principal: req.Caller.Principal, server: req.Server, timeout: limits.SessionIdleTimeout, active: 1}
	s.Session = core.Session{
		Capabilities: req.Capabilities, ClientInfo: req.ClientInfo, Roots: req.Roots,
		Concurrent: req.Params.Get("concurrent").IsTrue(), Renew: req.Params.Get("renew").IsTrue(),
	}
	s.id = t.sealer.Seal(seal.Token{Kind: seal.Session, Principal: s.principal, Held: true, Expires: time.Now().Add(lifetime), Payload: []byte(rand.Text())})

	t.mu.Lock()
	if len(t.sessions) >= limits.MaxSessions {
		t.mu.Unlock()
		full := core.Errorf(core.ServerBusy, "the bridge has %d open sessions (limits.maxSessions)", limits.MaxSessions)
		full.RetryAfter = limits.QueueTimeout
		return core.Result{}, full
	}
	s.Life, s.end = context.WithCancelCause(context.Background())
	s.expiry = time.AfterFunc(s.timeout, func() { t.expire(s) })
	t.sessions[s.id] = s
	t.mu.Unlock()
	defer t.leave(s)

	// Connecting now lets a missing or full server fail the creation, not the first call.
	if req.Server != "" {
		connect := req.Lookup(core.Discover)
		connect.Session = &s.Session
		if _, err := t.next.Handle(ctx, connect); err != nil {
			t.mu.Lock()
			t.remove(s, "the session could not connect")
			t.mu.Unlock()
			return core.Result{}, err
		}
	}
	return core.Result{Body: rawjson.Object{
		rawjson.M("sessionId", rawjson.String(s.id)),
		rawjson.M("idleTimeoutMs", rawjson.Int(s.timeout.Milliseconds())),
	}}, nil
}

func (t *Table) use(ctx context.Context, req *core.Request) (core.Result, error) {
	t.mu.Lock()
	s := t.sessions[req.Caller.SessionID]
	switch {
	case s == nil || s.principal != req.Caller.Principal:
		t.mu.Unlock()
		if _, _, err := t.sealer.Open(seal.Session, req.Caller.Principal, req.Caller.SessionID); err != nil {
			return core.Result{}, core.Errorf(core.SessionNotFound, "the session id %v", err)
		}
		return core.Result{}, core.Errorf(core.SessionNotFound, "the session was closed, was idle for too long, or ended with a restart; create a new one")
	case req.Method == core.CloseSession:
		t.remove(s, "the session was closed")
		t.mu.Unlock()
		return core.Result{}, nil
	case req.Method != core.Listen: // a subscription alone does not keep a session alive
		s.active++
		defer t.leave(s)
	}
	t.mu.Unlock()

	if req.Method == core.TouchSession {
		return core.Result{}, nil
	}
	req = req.Clone()
	switch {
	case req.Server == "" && s.server != "":
		req.Server, req.Merged = s.server, false
	case s.server != "" && req.Server != s.server:
		return core.Result{}, core.Errorf(core.InvalidRequest, "the session is for server %q, not for %q", s.server, req.Server)
	}
	req.Session = &s.Session
	if req.Capabilities.JSON == nil {
		req.Capabilities = s.Capabilities
	}
	if req.ClientInfo == nil {
		req.ClientInfo = s.ClientInfo
	}
	if req.Roots == nil {
		req.Roots = s.Roots
	}
	ctx, cancel := core.WithLifetime(ctx, s.Life)
	defer cancel(nil)
	return t.next.Handle(ctx, req)
}

func (t *Table) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.active--
	s.lastUsed = time.Now()
}

func (t *Table) expire(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch left := s.timeout - time.Since(s.lastUsed); {
	case s.Life.Err() != nil:
	case s.active > 0:
		s.expiry.Reset(s.timeout)
	case left > 0:
		s.expiry.Reset(left)
	default:
		t.remove(s, "the session was idle for "+s.timeout.String())
	}
}

func (t *Table) remove(s *session, why string) {
	delete(t.sessions, s.id)
	s.expiry.Stop()
	s.end(core.Errorf(core.SessionNotFound, "%s", why))
}
