package pool

import "github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"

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

// Status starts nothing and never waits.
func (p *Pool) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{State: Idle, Info: p.info, Connections: p.links, Leases: p.leased, Sessions: len(p.sessions)}
	if !closed(p.started) {
		status.State = Starting
	}
	for key, g := range p.shared {
		for _, s := range g.slots {
			switch p.clearDead(s); {
			case s.link.live():
				status.State, status.Error = Ready, ""
			case status.State == Ready, key.credentials != "": // one caller's refusal is not the server's state
			case s.err != nil:
				status.State, status.Error = Failed, s.err.Message
			case s.link != nil && status.State == Idle:
				status.State = Starting
			}
		}
	}
	if status.State == Idle && p.links > 0 {
		status.State = Ready
	}
	status.Restarts = p.restarts
	return status
}
