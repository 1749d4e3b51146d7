package pool

import (
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// States of a server.
const (
	Idle     = "idle"
	Starting = "starting"
	Ready    = "ready"
	Failed   = "failed"
)

// Status is how a server stands at one moment.
type Status struct {
	State string
	// Error says why State is Failed.
	Error string
	// Info is from the newest connection, or nil if there has been none.
	Info                          *backend.Info
	Connections, Leases, Sessions int
	Restarts                      int64
}

func (p *Pool) describe(e *core.Error) string {
	if e.Reason == core.Unauthenticated {
		return e.Message + p.Remedy
	}
	return e.Message
}

// Status starts nothing and never waits.
func (p *Pool) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{State: Idle, Info: p.info, Connections: p.links, Leases: p.leased}
	if !closed(p.started) {
		status.State = Starting
	}
	for key, g := range p.shared {
		for _, s := range g.slots {
			var problem *core.Error
			if p.clearDead(s); s.link != nil {
				problem = s.link.problem.Load()
			}
			switch {
			case s.link.live() && problem == nil:
				status.State, status.Error = Ready, ""
			case status.State == Ready, key.credentials != "": // one caller's refusal is not the server's state
			case problem != nil:
				status.State, status.Error = Failed, problem.Message
			case s.err != nil && p.perCaller && core.IsRefusal(s.err):
			case s.err != nil:
				status.State, status.Error = Failed, p.describe(s.err)
			case s.link != nil && status.State == Idle:
				status.State = Starting
			}
		}
	}
	var problem *core.Error
	healthy := p.links
	for _, s := range p.sessions {
		if s.unpin != nil {
			status.Sessions++
		}
		if s.link.live() {
			status.Sessions++
			if own := s.link.problem.Load(); own != nil {
				problem, healthy = own, healthy-1
			}
		}
	}
	switch {
	case status.State != Idle:
	case healthy > 0:
		status.State = Ready
	case problem != nil:
		status.State, status.Error = Failed, problem.Message
	}
	status.Restarts = p.restarts
	return status
}
