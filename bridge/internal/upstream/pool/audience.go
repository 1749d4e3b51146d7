package pool

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// Audience returns who gets the same lists as a request: all in that session, if any, with that key.
// Later is the key that a caller outside a session will have once it has a process, or "".
func (p *Pool) Audience(req *core.Request) (_ *core.Session, key, later string) {
	r, id := p.request(req)
	s := p.server(p.Info())
	if r.session == nil && (!s.isolates() || r.principal == "") {
		return nil, r.credentials, ""
	}
	r.purpose = listing
	p.mu.Lock()
	now, started := p.keys(r, s)
	p.mu.Unlock()
	switch own := r.principal + "\x00" + r.credentials; {
	case r.session == nil && now.private:
		return nil, own, ""
	case r.session == nil:
		return anyModernHost, "", own
	case now.private && id.Tokens == nil:
		return r.session, "", "" // a session is one caller's, whose token may be renewed
	case now.private:
		return r.session, r.credentials, ""
	case !started.private:
		return nil, r.credentials, ""
	case r.session.Concurrent:
		return anyLegacyHost, r.credentials, ""
	}
	return anyModernHost, r.credentials, ""
}

// keys returns where a request runs now, and where it runs once its owner's process has started. The caller holds p.mu.
func (p *Pool) keys(r request, s server) (now, started key) {
	r.started = p.slotOf(r.holder(), false).running()
	now = place(r, s).key
	r.started = true
	return now, place(r, s).key
}

// These sessions never call. They stand for all who list on a shared connection, so that what is read
// for all of them never comes from the process of the one who asked first.
var (
	anyLegacyHost = &core.Session{Life: context.Background(), Kind: core.HostSession, Concurrent: true, Renew: true}
	anyModernHost = &core.Session{Life: context.Background(), Kind: core.HostSession, Renew: true}
)
