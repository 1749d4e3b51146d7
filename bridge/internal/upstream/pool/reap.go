package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// spareIdleTimeout is how long an unused lease, or a shared connection for some callers'
// credentials or capabilities, is kept open.
const spareIdleTimeout = 5 * time.Minute

// maxSweepInterval bounds how long a reloaded limit takes to have effect.
const maxSweepInterval = 10 * time.Second

// reap frees what has been unused for too long.
func (p *Pool) reap() {
	spare := min(cmp.Or(p.Server.IdleTimeout, spareIdleTimeout), spareIdleTimeout)
	for core.Sleep(p.life, max(min(spare/4, p.Limits().SessionIdleTimeout/4, maxSweepInterval), time.Millisecond)) == nil {
		for _, task := range p.sweep(spare) {
			task.release(true)
		}
	}
}

func (p *Pool) sweep(spare time.Duration) (forgotten []*pinnedTask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.idle {
		if time.Since(l.idleSince) > spare {
			l.link.stop()
		}
	}
	p.idle = slices.DeleteFunc(p.idle, func(l *lease) bool { return l.link.life.Err() != nil && closed(l.link.gone) })
	for key, g := range p.shared {
		limit := spare
		if key == (sharedKey{}) {
			limit = p.Server.IdleTimeout
		}
		if s := g.slots[0]; s.users == 0 && time.Since(s.lastUsed) > spare {
			delete(p.watched, key)
		}
		for _, s := range g.slots {
			if limit > 0 && s.users == 0 && s.link.live() && time.Since(s.lastUsed) > limit {
				p.Log.Debug("stopping an idle connection")
				s.link.stop()
			}
		}
	}
	for id, task := range p.tasks {
		if time.Since(task.lastUsed) > p.Limits().SessionIdleTimeout || task.conn.Life().Err() != nil {
			delete(p.tasks, id)
			forgotten = append(forgotten, task)
		}
	}
	return forgotten
}
