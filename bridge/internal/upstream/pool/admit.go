package pool

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	// idleHost is how long a host that is still there must have left a server alone, for another
	// session to get its place.
	idleHost = 5 * time.Minute
	// reclaimInterval is how often a session that waits for a place looks for one to take.
	reclaimInterval = 500 * time.Millisecond
)

var errReclaimed = errors.New("it was idle, and another session needed its connection (maxSessions)")

// admit gets a session's link one of the places that maxSessions bounds.
func (p *Pool) admit(l *link) error {
	if info := p.Info(); info != nil && info.Stateless {
		return nil
	}
	if l.admitted = p.sessionSlots.TryAcquire(1); l.admitted {
		return nil
	}
	busy := p.busy(p.Server.MaxSessions, "sessions", "raise maxSessions, or set state: shared if it keeps nothing for a client")
	l.queued.Store(busy)
	defer l.queued.Store(nil)
	waiting, stop := context.WithCancel(l.life)
	defer stop()
	p.workers.Go(func() {
		for waiting.Err() == nil {
			if taken := p.reclaim(); taken != nil {
				<-taken.gone
			}
			_ = core.Sleep(waiting, reclaimInterval) // the loop looks at why it ended
		}
	})
	err := p.queue(l.life, p.sessionSlots, func() *core.Error { return busy })
	l.admitted = err == nil
	return err
}

// reclaim stops the connection that has been unused longest, of those whose host has gone or has
// long been idle. It returns nil if there is none.
func (p *Pool) reclaim() *link {
	if p.Server.State == config.StateSession {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var oldest *sessionLink
	var owner *core.Session
	for session, s := range p.sessions {
		if session.Gone == nil || s.users > 0 || !s.link.live() || oldest != nil && oldest.lastUsed.Before(s.lastUsed) {
			continue
		}
		if session.Gone() || s.subscriptions == 0 && time.Since(s.lastUsed) >= idleHost {
			oldest, owner = s, session
		}
	}
	if oldest == nil {
		return nil
	}
	p.noteLoss(owner, oldest, errReclaimed)
	oldest.link.stop()
	return oldest.link
}
