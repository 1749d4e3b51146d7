package pool

import (
	"context"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// Bindings records which pool holds a session's state on each server. By it, a pool that a
// reload brought in knows that the state is gone. Its zero value is empty.
type Bindings struct {
	mu       sync.Mutex
	sessions map[*core.Session]map[string]*Pool // by server name
}

func (b *Bindings) set(session *core.Session, p *Pool, holds bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sessions == nil {
		b.sessions = map[*core.Session]map[string]*Pool{}
	}
	if b.sessions[session] == nil {
		b.sessions[session] = map[string]*Pool{}
		context.AfterFunc(session.Life, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			delete(b.sessions, session)
		})
	}
	if delete(b.sessions[session], p.Name); holds {
		b.sessions[session][p.Name] = p
	}
}

// elsewhere reports whether the session's state on p's server is in another pool.
func (b *Bindings) elsewhere(session *core.Session, p *Pool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	holder := b.sessions[session][p.Name]
	return holder != nil && holder != p
}

// KeepsState reports whether a session has a connection to a server with state session.
func (b *Bindings) KeepsState(session *core.Session) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.sessions[session] {
		if p.Server.State == config.StateSession {
			return true
		}
	}
	return false
}
