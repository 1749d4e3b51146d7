// Package sessions creates, finds and expires sessions.
package sessions

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// idLifetime is as good as forever: the table says whether a session is open, and other replicas need its id to find it.
	idLifetime = 100 * 365 * 24 * time.Hour
	// A host on HTTP counts as gone when it has had no request or stream open for quietGone or,
	// if it used to keep a stream open, for the time that it gets to open another.
	quietGone     = time.Minute
	reconnectGone = 5 * time.Second
)

// sizeUnit is how much a session may state before it counts twice.
const sizeUnit = 16 << 10

func weightOf(bytes int) int { return 1 + bytes/sizeUnit }

// Options describe a [Table].
type Options struct {
	Sealer *seal.Sealer
	// Limits returns the limits now in force.
	Limits func() config.Limits
	// KeepsState reports whether a session holds state that must not be given up for another's sake.
	KeepsState func(*core.Session) bool
	// Store has the records of hosts' sessions. SharedStore says that it is Valkey.
	Store       *store.Store
	SharedStore bool
	// Address is this replica's, or "" with no cluster.
	Address string
	Log     *slog.Logger
}

// Table holds this replica's sessions.
type Table struct {
	Options
	life     context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup
	resuming singleflight.Group

	mu       sync.Mutex
	sessions map[string]*session // by sealed id
	shares   fair.Shares
	// ending has the sessions whose records are being deleted. Each channel is closed after the first try.
	ending map[string]chan struct{}
	// noRoomUntil spares a principal's next requests a search that has just found nothing.
	noRoomUntil map[string]time.Time
}

type session struct {
	core.Session
	end       context.CancelCauseFunc
	id        string
	principal string
	// server is the one server that the session is for, or "".
	server  string
	timeout time.Duration
	listed  core.Activity
	// weight is how many sessions it counts as.
	weight int
	keeping

	active int
	// watched says that it has had a stream for what belongs to no request.
	watched  bool
	lastUsed time.Time
	// checked is when its record was last looked at.
	checked time.Time
	expiry  *time.Timer
	// goneAt is from when its host counts as gone, or nil while it is active. Pools read it with no lock.
	goneAt atomic.Pointer[time.Time]
}

func (s *session) gone() bool {
	at := s.goneAt.Load()
	return at != nil && !time.Now().Before(*at)
}

// New returns an empty Table.
func New(opts Options) *Table {
	opts.Log = ratelog.Warnings(opts.Log, time.Minute)
	t := &Table{Options: opts, sessions: map[string]*session{}, noRoomUntil: map[string]time.Time{}, ending: map[string]chan struct{}{}}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// Wrap puts t in front of next.
func (t *Table) Wrap(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		switch {
		case req.Method == mcp.CreateSession:
			return t.create(ctx, next, req)
		case req.Caller.SessionID != "":
			return t.use(ctx, next, req)
		case req.Method == mcp.TouchSession, req.Method == mcp.CloseSession, req.Method == mcp.WatchSession:
			return core.Result{}, core.Errorf(core.SessionRequired, "name the session: send its id as %s", core.SessionHeader)
		}
		return next.Handle(ctx, req)
	})
}

// Close ends every session. Those of hosts stay stored, to be taken up again.
func (t *Table) Close() {
	t.mu.Lock()
	t.end()
	for _, s := range t.sessions {
		t.drop(s, "the bridge has stopped")
	}
	t.mu.Unlock()
	t.workers.Wait()
}

func (t *Table) find(id string) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sessions[id]
}

// List returns the open sessions.
func (t *Table) List() (open []core.Activity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		open = append(open, s.listed)
	}
	return open
}

// End closes the session that [Table.List] gave under id, if it is still open.
func (t *Table) End(id, why string) error {
	var sealed string
	t.mu.Lock()
	for _, s := range t.sessions {
		if s.listed.ID == id {
			sealed = s.id
			t.remove(s, why)
		}
	}
	t.mu.Unlock()
	return t.AwaitErased(sealed)
}

// newSession returns the session that a request asks for, with no id yet. It has one request in progress.
func (t *Table) newSession(req *core.Request) *session {
	s := &session{principal: req.Caller.Principal, server: req.Server, timeout: t.Limits().SessionIdleTimeout, active: 1, checked: time.Now()}
	s.Session = core.Session{
		Principal: s.principal, Capabilities: req.Capabilities, ClientInfo: bytes.Clone(req.ClientInfo), Roots: bytes.Clone(req.Roots),
		Concurrent: req.Params.Get("concurrent").IsTrue(), Renew: req.Params.Get("renew").IsTrue(),
	}
	s.Capabilities.JSON = bytes.Clone(s.Capabilities.JSON) // so that it does not keep its whole request
	s.weight = weightOf(len(s.Capabilities.JSON) + len(s.ClientInfo) + len(s.Roots))
	s.listed = core.Activity{
		ID: rand.Text(), Kind: core.ActivitySession, Principal: s.principal, Server: s.server,
		Name: req.ClientInfo.Get("name").Text(), RequestID: req.Caller.RequestID, Started: time.Now(),
	}
	host := req.Params.Get("host")
	switch {
	case host.Is(mcp.HostOnStdio):
		s.Kind = core.StdioSession
	case host.Stated(), s.Renew && req.Server == "": // another bridge opens one that renews for each of its callers
		s.Kind = core.HostSession
	}
	if host.Stated() {
		onHTTP := host.Is(mcp.HostOnHTTP)
		s.Gone = func() bool { return onHTTP && s.gone() }
	}
	if host.Is(mcp.HostOnHTTP) {
		s.NoteState = func(ctx context.Context, server string) bool { return t.noteState(ctx, s, server) }
	}
	return s
}

// add opens a session, if there is room for it.
func (t *Table) add(s *session) error {
	limits := t.Limits()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return core.Errorf(core.ShuttingDown, "the bridge is shutting down; connect again")
	}
	if !t.makeRoom(s, limits.MaxSessions) {
		full := core.Errorf(core.ServerBusy, "the bridge takes %d sessions, and has no room for more of this caller's (limits.maxSessions)", limits.MaxSessions)
		full.RetryAfter = limits.QueueTimeout
		return full
	}
	s.Life, s.end = context.WithCancelCause(context.Background())
	s.expiry = time.AfterFunc(s.timeout, func() { t.expire(s) })
	t.sessions[s.id] = s
	t.shares.Add(s.principal, s.weight)
	t.renew(s)
	return nil
}

func (t *Table) create(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	s := t.newSession(req)
	s.id = t.Sealer.Seal(seal.Token{Kind: seal.Session, Principal: s.principal, Held: true, Expires: time.Now().Add(idLifetime), Payload: []byte(rand.Text())})
	if err := t.add(s); err != nil {
		return core.Result{}, err
	}
	defer t.leave(s)

	// Connecting now lets a missing or full server fail the creation, not the first call.
	if req.Server != "" {
		connect := req.Lookup(mcp.Discover)
		connect.Session = &s.Session
		if _, err := next.Handle(ctx, connect); err != nil {
			t.mu.Lock()
			t.remove(s, "the session could not connect")
			t.mu.Unlock()
			return core.Result{}, err
		}
	}
	return core.Result{Body: rawjson.Object{
		rawjson.M("sessionId", rawjson.String(s.id)),
		rawjson.M("idleTimeoutMs", rawjson.Int(s.timeout.Milliseconds())),
	}, Session: &s.Session}, nil
}

func (t *Table) use(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	t.mu.Lock()
	s := t.sessions[req.Caller.SessionID]
	switch {
	case s == nil || s.principal != req.Caller.Principal:
		t.mu.Unlock()
		if len(req.Caller.SessionID) == len(rand.Text()) {
			return core.Result{}, core.Errorf(core.SessionNotFound, "the session id is too short: one from the list of activity only cancels, so use the one that CreateSession gave")
		}
		if _, _, err := t.Sealer.Open(seal.Session, req.Caller.Principal, req.Caller.SessionID); err != nil {
			return core.Result{}, core.Errorf(core.SessionNotFound, "the session id %v", err)
		}
		return core.Result{}, core.Errorf(core.SessionNotFound, "the session was closed, was idle for too long, or ended with a restart; create a new one")
	case req.Method == mcp.CloseSession:
		t.remove(s, "the session was closed")
		t.mu.Unlock()
		return core.Result{}, t.AwaitErased(s.id)
	case req.Method != mcp.Listen: // a subscription alone does not keep a session alive
		s.active++
		s.watched = s.watched || req.Method == mcp.WatchSession
		s.goneAt.Store(nil)
		defer t.leave(s)
	}
	t.mu.Unlock()

	if req.Method == mcp.TouchSession {
		return core.Result{}, nil
	}
	req = call.Own(ctx, req)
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
	if c, ok := ctx.(*call.Call); ok && !req.Internal {
		c.EndWith(s.Life)
		return next.Handle(ctx, req)
	}
	ctx, cancel, release := core.Cancelable(ctx)
	defer release(nil)
	defer context.AfterFunc(s.Life, func() { cancel(context.Cause(s.Life)) })()
	return next.Handle(ctx, req)
}

func (t *Table) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.lastUsed = time.Now()
	if s.active--; s.active == 0 && s.watched {
		s.goneAt.Store(new(s.lastUsed.Add(reconnectGone)))
	} else if s.active == 0 {
		s.goneAt.Store(new(s.lastUsed.Add(quietGone)))
	}
}

// makeRoom reports whether a session fits its principal's share.
func (t *Table) makeRoom(s *session, bound int) bool {
	for !t.shares.Fits(s.principal, s.weight, bound) {
		if s.weight > 1 || !t.evict(s.principal) {
			return false
		}
	}
	return true
}

// evict ends the session whose host has been gone longest, of those that principal may displace, and reports whether there was one.
func (t *Table) evict(principal string) bool {
	began := time.Now()
	if began.Before(t.noRoomUntil[principal]) {
		return false
	}
	var oldest *session
	for _, s := range t.sessions {
		if s.Gone == nil || !t.shares.MayDisplace(principal, s.principal) {
			continue
		}
		if s.Gone() && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) && !t.KeepsState(&s.Session) {
			oldest = s
		}
	}
	if oldest != nil {
		t.remove(oldest, "the session's host had left, and another needed the room")
		return true
	}
	// The search holds up every session's calls, so one who keeps asking gets a tenth of the time.
	now := time.Now()
	maps.DeleteFunc(t.noRoomUntil, func(_ string, until time.Time) bool { return until.Before(now) })
	t.noRoomUntil[principal] = now.Add(9 * now.Sub(began))
	return false
}

func (t *Table) expire(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch left := s.timeout - time.Since(s.lastUsed); {
	case s.Life.Err() != nil:
		return
	case s.active > 0:
		s.expiry.Reset(s.timeout)
	case left > 0:
		s.expiry.Reset(left)
	default:
		t.remove(s, "the session was idle for "+s.timeout.String())
		return
	}
	t.renew(s)
}

// renew has a session's record written again, before that expires. The caller holds t.mu.
func (t *Table) renew(s *session) {
	if s.kept.Load() {
		t.workers.Go(func() {
			s.writing.Lock()
			defer s.writing.Unlock()
			t.save(t.life, s)
		})
	}
}

// remove ends a session for good. The caller holds t.mu.
func (t *Table) remove(s *session, why string) {
	if t.drop(s, why) && s.kept.Load() {
		tried := make(chan struct{})
		t.ending[s.id] = tried
		t.workers.Go(func() { t.erase(s, tried) })
	}
}

// drop ends a session on this replica, and reports whether it was open. The caller holds t.mu.
func (t *Table) drop(s *session, why string) bool {
	if t.sessions[s.id] != s {
		return false
	}
	delete(t.sessions, s.id)
	t.shares.Add(s.principal, -s.weight)
	s.expiry.Stop()
	s.end(core.Errorf(core.SessionNotFound, "%s", why))
	return true
}
