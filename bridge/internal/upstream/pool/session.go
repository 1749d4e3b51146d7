package pool

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// sessionLink is one session's connection to the server.
type sessionLink struct {
	link *link
	// conn is the connection that holds the session's state, once there has been one.
	conn backend.Conn
	// pendingLoss is a loss of that state which no call has reported yet.
	pendingLoss *core.Error
	// turn is held by the call that may be asked something.
	turn *semaphore.Weighted
	// roots are those that the caller gave when it was last asked.
	roots rawjson.Value
	// admitted says that the session holds a place in sessionSlots.
	admitted bool
	// unpin lets the one process of a server with state single go idle again.
	unpin func(bool)
}

// sessionLink returns a session's entry, which lasts as long as the session.
func (p *Pool) sessionLink(session *core.Session) *sessionLink {
	if s := p.sessions[session]; s != nil {
		return s
	}
	s := &sessionLink{turn: semaphore.NewWeighted(1)}
	if p.life.Err() != nil {
		return s
	}
	p.sessions[session] = s
	p.workers.Go(func() {
		select {
		case <-session.Life.Done():
		case <-p.life.Done():
		}
		p.mu.Lock()
		delete(p.sessions, session)
		l, unpin := s.link, s.unpin
		p.mu.Unlock()
		if unpin != nil {
			unpin(false)
		}
		if l != nil {
			l.stop()
			<-l.gone
		}
		if s.admitted {
			p.sessionSlots.Release(1)
		}
	})
	return s
}

var errReplaced = errors.New("a reload changed the server's config")

// bind notes the connection that holds a session's state, or that none does.
func (p *Pool) bind(session *core.Session, s *sessionLink, conn backend.Conn) {
	s.conn = conn
	p.Bindings.set(session, p, conn != nil)
}

// checkSession reports a session's lost state. The loss is final unless the session
// renews: then one of its calls is told, and it goes on with a new connection.
func (p *Pool) checkSession(s *sessionLink, req *core.Request) error {
	if req.Session.Life.Err() != nil {
		return core.Ended(req.Session.Life)
	}
	var cause error
	if p.Bindings.elsewhere(req.Session, p) {
		cause = errReplaced
	} else if s.conn != nil {
		cause = context.Cause(s.conn.Life())
	}
	if cause != nil {
		lost := core.Errorf(core.SessionLost, "the session's state on server %q is gone: %v", p.Name, cause)
		if !req.Session.Renew {
			lost.Message += "; create a new session"
			return lost
		}
		lost.Message += "; the next call starts afresh"
		if p.bind(req.Session, s, nil); p.Server.Command != "" || p.Server.State != config.StateNone {
			s.pendingLoss = lost
		}
	}
	if lost := s.pendingLoss; lost != nil && core.CanAsk(req.Method) && !req.OneWay {
		s.pendingLoss = nil
		return lost
	}
	return nil
}

// lossReported notes that a call has reported the death of a session's connection.
func (p *Pool) lossReported(session *core.Session, conn backend.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[session]; s != nil && session.Renew && conn.Life().Err() != nil {
		if s.pendingLoss = nil; s.conn == conn {
			p.bind(session, s, nil)
		}
	}
}

func (p *Pool) claimSession(ctx context.Context, req *core.Request) (claim, error) {
	s, l, err := p.connectSession(req)
	if err != nil {
		return claim{}, err
	}
	conn, err := l.wait(ctx)
	if err != nil {
		return claim{}, err
	}
	p.mu.Lock()
	if s.conn == nil && s.link == l {
		p.bind(req.Session, s, conn)
	}
	known := s.roots
	p.mu.Unlock()
	req = req.Clone()
	free := claim{conn, req, func(bool) {}}
	if !conn.Info().Handshake {
		return free, nil
	}
	if req.Roots == nil {
		req.Roots = known
	}
	own, err := p.callerRoots(ctx, req)
	if err != nil {
		return claim{}, err
	}
	if req.Roots = own; own != nil {
		p.mu.Lock()
		s.roots = own
		p.mu.Unlock()
	}
	if !core.CanAsk(req.Method) {
		req.Ask = nil
	}
	if !core.CanAsk(req.Method) || req.OneWay || req.Session.Concurrent || !req.Session.Capabilities.Askable() && !req.Capabilities.Askable() {
		return free, nil
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return claim{}, core.Ended(ctx)
	}
	return claim{conn, req, func(abandoned bool) { releaseTurn(s.turn, 1, abandoned && conn.Life().Err() == nil) }}, nil
}

func (p *Pool) connectSession(req *core.Request) (*sessionLink, *link, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	session := req.Session
	s := p.sessionLink(session)
	dead := s.link == nil || s.link.dead() // read first, so that no crash goes unreported
	if err := p.checkSession(s, req); err != nil {
		return nil, nil, err
	}
	if dead {
		header, _ := p.Credentials(req.Caller)
		replaced := afterGone(s.link, 0)
		s.link = p.open(backend.Options{
			Capabilities: session.Capabilities, ClientInfo: session.ClientInfo,
			Roots: p.rootsOr(session.Roots), Header: header, Session: session,
		}, func(ctx context.Context) error {
			if err := replaced(ctx); err != nil || s.admitted {
				return err
			}
			err := p.queue(ctx, p.sessionSlots, "sessions", p.Server.MaxSessions, "maxSessions")
			s.admitted = err == nil // read only after this link has gone
			return err
		})
	}
	return s, s.link, nil
}

// joinSingle ties a session to the one process, so that it learns if that dies.
func (p *Pool) joinSingle(ctx context.Context, req *core.Request, conn backend.Conn) error {
	pin, err := p.claimShared(ctx, req, core.Capabilities{})
	if err != nil {
		return err
	}
	p.mu.Lock()
	s := p.sessionLink(req.Session)
	if err = p.checkSession(s, req); err == nil {
		p.bind(req.Session, s, conn)
		if s.unpin == nil {
			s.unpin, pin.release = pin.release, func(bool) {}
		}
	}
	p.mu.Unlock()
	pin.release(false)
	return err
}

// sessionWants reports whether a client's notification is to go to the server. It
// starts no process, and a change of roots is the bridge's to handle.
func (p *Pool) sessionWants(req *core.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sessions[req.Session]
	if s == nil || s.conn == nil {
		return false
	}
	if req.Method == core.NoteRootsChanged && s.conn.Info().Handshake {
		s.roots = nil
		return false
	}
	return true
}
